"""The whole analysis of a catalog, as a function from rows to named columns."""

from dataclasses import asdict, dataclass
from typing import Any

from numpy.typing import ArrayLike, NDArray

from onoff_jax.engine import grids, ladders
from onoff_jax.engine.block import Block, together
from onoff_jax.engine.methods import Method, choose
from onoff_jax.engine.repeats import once_each
from onoff_jax.engine.rows import Floats, Rows, check_count, check_level
from onoff_jax.engine.runner import evaluate
from onoff_jax.kernels import regimes

_POSTERIOR = ("mode", "hpd_low", "hpd_high", "upper_limit")
_COLUMNS = ("log_b01", "bayes_z", *_POSTERIOR, "excess", "li_ma")
_GRID = ("grid/signal", "grid/logpdf")


@dataclass(frozen=True)
class Analysis:
    """Settings, checked once; calling them analyses rows without warning of the bad ones."""

    hpd: float = 0.68
    upper_limit: float = 0.99
    prior: str = "jeffreys"
    alpha_sigma: float = 0.0
    grid: int | None = None
    methods: tuple[str, ...] = ()
    device: str = "auto"

    def __post_init__(self) -> None:
        check_level("hpd", self.hpd)
        check_level("upper_limit", self.upper_limit)
        ladders.Model(self.prior, self.alpha_sigma)
        if self.grid is not None:
            check_count("the grid's points", self.grid, *grids.POINTS)
        self._others()

    def _others(self) -> list[Method]:
        return list(choose(self.methods, self.upper_limit).values())

    def __call__(
        self, n_on: ArrayLike, n_off: ArrayLike, alpha: ArrayLike
    ) -> dict[str, NDArray[Any]]:
        """The result columns in order, then the grids."""
        return self.run(Rows(n_on=n_on, n_off=n_off, alpha=alpha))

    def run(self, rows: Rows) -> dict[str, NDArray[Any]]:
        """The same, for arguments that are already broadcast."""
        others = self._others()
        names = [*_COLUMNS, *(name for method in others for name in method.meanings)]
        points = dict.fromkeys(names, 0)
        if self.grid:
            points |= dict.fromkeys(_GRID, self.grid)
        model = ladders.Model(self.prior, self.alpha_sigma)
        levels = self.hpd, self.upper_limit
        summaries = ladders.posterior(regimes.summary, max(levels))

        def work(block: Block, columns: list[Floats], outputs: list[Floats]) -> None:
            out = dict(zip(points, outputs, strict=True))
            n_on, n_off, alpha = columns
            out["excess"][:] = n_on - alpha * n_off
            measurement = model.measurement(block, columns)
            shapes = model.shapes(block, columns)
            significances = [out["log_b01"], out["bayes_z"], out["li_ma"]]
            together(
                block.climb(summaries, shapes, [out[name] for name in _POSTERIOR], *levels),
                block.climb(ladders.SIGNIFICANCES, columns + measurement[1:], significances),
            )
            if self.grid:
                block.solve(grids.ladder(self.grid), shapes, [out[name] for name in _GRID])
            for method in others:
                method.fill(block, measurement, out)

        outputs, status = evaluate(once_each(work), rows, list(points.values()), self.device)
        results: dict[str, NDArray[Any]] = dict(zip(points, outputs, strict=True))
        last = {name: results.pop(name) for name in _GRID if name in results}
        return results | {"status": status} | last

    def settings(self) -> dict[str, Any]:
        """What determines the result, ready for JSON."""
        settings = asdict(self) | {"methods": list(choose(self.methods, self.upper_limit))}
        del settings["device"]
        return settings

    def meanings(self) -> dict[str, str]:
        """Each column in words."""
        interval = f"{100 * self.hpd:.10g}% highest-posterior-density interval"
        prior = f"{self.prior.replace('jeffreys', 'Jeffreys')} prior"
        plain = "; without alpha_sigma" if self.alpha_sigma else ""
        widened = "; with alpha_sigma" if self.alpha_sigma else ""
        others = {name: text for method in self._others() for name, text in method.meanings.items()}
        return {
            "log_b01": "ln of the odds of background alone over a signal (Jeffreys prior)",
            "bayes_z": "sqrt(2) erfinv(1 - B01), and 0 where B01 > 1 (Jeffreys prior)",
            "mode": f"most probable signal, in counts in the on region ({prior})",
            "hpd_low": f"lower end of the {interval} ({prior})",
            "hpd_high": f"upper end of the {interval} ({prior})",
            "upper_limit": f"{100 * self.upper_limit:.10g}% quantile of the signal ({prior})",
            "excess": "n_on - alpha n_off",
            "li_ma": f"significance of Li & Ma (1983), eq. 17, with the sign of the excess{plain}",
            **{name: text + widened for name, text in others.items()},
            "status": "0 for a good row; otherwise why its values are NaN",
        }

    def signal_columns(self) -> tuple[str, ...]:
        """The columns that are measured in signal counts."""
        others = (name for method in self._others() if method.in_counts for name in method.meanings)
        return (*_POSTERIOR, "excess", *others)
