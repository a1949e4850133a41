"""Flux points and a light curve with errors and limits, from gammapy's datasets in memory.

They are the H.E.S.S. spectra of the Crab and of the flare of PKS 2155-304, from `../shared/real`.
"""

import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from astropy import units as u

import onoff_jax as oj
from benchmarks.timing import Line, once, warm
from onoff_jax.spectra import AssumedModel

REAL = Path(__file__).parents[3] / "shared" / "real"
CASES = {
    "flux points": ("hess_crab", 2.6, [0.9, 1.4, 2.2, 3.5, 5.6, 9, 14, 28, 56]),
    "light curve": ("hess_pks_flare", 3.4, [0.5915, 20]),
}


def measure(quick: bool) -> Iterator[Line]:
    if not REAL.is_dir():
        return
    from gammapy import estimators
    from gammapy.datasets import Datasets, SpectrumDatasetOnOff
    from gammapy.modeling.models import PowerLawSpectralModel, SkyModel

    for work, (folder, index, edges) in CASES.items():
        paths = sorted((REAL / folder).glob("pha_obs?????.fits"))
        datasets = Datasets(list(map(SpectrumDatasetOnOff.read, paths)))
        datasets.models = [SkyModel(PowerLawSpectralModel(index=index), name="source")]
        is_stacked = work == "flux points"
        kind = estimators.FluxPointsEstimator if is_stacked else estimators.LightCurveEstimator
        options = {"energy_edges": edges * u.TeV}
        estimator = kind(**options, source="source", selection_optional=["errn-errp", "ul"])
        ours = warm(partial(run, datasets, index, stack=is_stacked, **options))
        theirs = once(partial(estimator.run, datasets))
        yield Line(work, ours, f"gammapy's {kind.__name__}", theirs, 20, "source", True)


def run(datasets, index, **options):
    with tempfile.TemporaryDirectory() as folder:
        flux = AssumedModel(f"power_law(index={index})")
        oj.run_catalog(datasets, Path(folder, "results.h5"), flux=flux, **options)
