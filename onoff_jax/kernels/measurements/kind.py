"""What a kind of measurement provides."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from onoff_jax.errors import InputError
from onoff_jax.kernels.declaration import Statistic
from onoff_jax.kernels.statistics import posterior
from onoff_jax.kernels.statistics.posterior import Grid


@dataclass(frozen=True)
class Kind:
    """A kind of measurement, with its own version of the plain on/off statistics."""

    wording: str
    """What sets it apart, for the message that refuses a method."""
    versions: Mapping[Statistic, Statistic] | None
    """None for the plain measurement itself."""
    grids: Callable[[int], Grid]

    def version(self, statistic: Statistic) -> Statistic:
        """What stands for a statistic of the plain on/off measurement."""
        if self.versions is None:
            return statistic
        if statistic not in self.versions:
            raise InputError(f"the {statistic.name} has no form for {self.wording}; leave it out")
        return self.versions[statistic]

    def grid(self, points: int) -> Grid:
        """The statistics for a grid of that many points."""
        return self.grids(posterior.check_points(points))
