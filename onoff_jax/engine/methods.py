"""The other methods as further columns of an analysis, with all limits at one one-sided level."""

from statistics import NormalDist
from typing import NamedTuple

from onoff_jax.engine import classical
from onoff_jax.engine.block import Block
from onoff_jax.engine.rows import Floats
from onoff_jax.engine.stage import Stage
from onoff_jax.errors import InputError
from onoff_jax.status import MIN_LEVEL


class Method(NamedTuple):
    """A method's stages, their constants, and its columns with their meanings."""

    ladder: tuple[Stage, ...]
    constants: tuple[float, ...]
    meanings: dict[str, str]
    in_counts: bool
    """Whether the columns are signals."""

    def fill(self, block: Block, measurement: list[Floats], out: dict[str, Floats]) -> None:
        """Compute a block's columns."""
        block.solve(
            self.ladder, measurement, [out[name] for name in self.meanings], *self.constants
        )


def choose(names: tuple[str, ...], upper_limit: float) -> dict[str, Method]:
    """The methods of these names, or "all", with their limits one-sided at `upper_limit`."""
    if not len(names):
        return {}
    z = NormalDist().inv_cdf(upper_limit)
    level = f"one-sided {100 * upper_limit:.10g}%"
    rolke = f"of Rolke et al. (2005), unbounded (TRolke's level {2 * upper_limit - 1:.10g})"
    error = "error on the excess, from the profile likelihood at 1 sigma"
    known = {
        "z_bi": Method(
            classical.Z_BI,
            (),
            {"z_bi": "one-sided z of the exact binomial test; -inf for n_on = 0"},
            in_counts=False,
        ),
        "rolke": Method(
            classical.ROLKE[False],
            (z,),
            {
                "rolke_lower_limit": f"{level} lower limit {rolke}",
                "rolke_upper_limit": f"{level} upper limit {rolke}",
            },
            in_counts=True,
        ),
        "profile": Method(
            classical.PROFILE,
            (1.0, z),
            {
                "profile_errn": f"downward {error}",
                "profile_errp": f"upward {error}",
                "profile_upper_limit": f"{level} upper limit of the profile likelihood "
                f"(gammapy's n_sigma = {z:.6g}); it may be negative",
            },
            in_counts=True,
        ),
    }
    if isinstance(names, str):
        raise InputError(f"give the methods as a list of names, such as [{names!r}]")
    names = tuple(each for name in names for each in (known if name == "all" else [name]))
    least = (1 + MIN_LEVEL) / 2
    for name in names:
        if name not in known:
            raise InputError(f"there is no method {name!r}: choose from {', '.join(known)}, all")
        if known[name].in_counts and upper_limit < least:
            raise InputError(f"give upper_limit as {least} or more with the method {name}")
    return {name: known[name] for name in names}
