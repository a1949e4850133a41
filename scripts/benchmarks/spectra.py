"""Spectral evidences, beside UltraNest with a vectorised NumPy likelihood.

cd scripts; python -m benchmarks.spectra [FOLDER] [--seeds N]

Run like that, it shows that the two scatter alike: on one simulated spectrum, or on the H.E.S.S.
Crab spectra in FOLDER.
"""

import argparse
import logging
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from scipy.special import logsumexp, xlogy

from benchmarks.timing import Line, once, warm
from onoff_jax import spectra
from onoff_jax.spectra.folding import fold

BATCH = 64
LIVE_POINTS = 600
"""Half of ours are replaced at once, so that they are worth UltraNest's default of 400."""
PRIORS = {
    "amplitude": spectra.LogUniform(1e-7, 1e-4),
    "index": spectra.Uniform(1, 4),
    "curvature": spectra.Uniform(-1, 2),
}


def simulated(size, curvature, observations):
    """Two of these observations have about the channels, bins and counts of H.E.S.S.'s Crab."""
    field = spectra.Source(spectra.mock_source(channels=60).observations * observations)
    truth = {"amplitude": 4.5e-6, "index": 2.4, "curvature": curvature}
    return spectra.simulate(field, spectra.log_parabola(), truth, size=size, seed=0)


def numpy_likelihood(source, kev=1.0):
    """−WSTAT / 2 of a log-parabola, for rows of amplitude, index and curvature."""
    folded = fold(source, "none")
    n_on, n_off, alpha = folded.n_on, folded.n_off, folded.alpha
    log_x, matrix = np.log(folded.energy / kev), folded.matrix.T / kev
    saturated = np.sum(xlogy(n_on, n_on) + xlogy(n_off, n_off) - n_on - n_off)

    def log_likelihood(points):
        amplitude, index, curvature = points.T[..., None]
        signal = amplitude * np.exp(-(index + curvature / np.log(10) * log_x) * log_x) @ matrix
        c = alpha * (n_on + n_off) - (1 + alpha) * signal
        root = np.sqrt(c**2 + 4 * alpha * (1 + alpha) * n_off * signal)
        off = (c + root) / (2 * alpha * (1 + alpha))
        on = signal + alpha * off
        return np.sum(xlogy(n_on, on) + xlogy(n_off, off) - on - off, axis=1) - saturated

    return log_likelihood


def ultranest_log_z(source, priors=PRIORS, kev=1.0):
    from ultranest import ReactiveNestedSampler

    logging.getLogger("ultranest").addHandler(logging.NullHandler())
    maps = [prior.quantiles() for prior in priors.values()]

    def transform(cube):
        return np.column_stack([one.at(u) for one, u in zip(maps, cube.T, strict=True)])

    likelihood = numpy_likelihood(source, kev)
    sampler = ReactiveNestedSampler(list(priors), likelihood, transform, vectorized=True)
    return sampler.run(show_status=False, viz_callback=False)["logz"]


def our_log_z(sources, priors=PRIORS, unit="keV"):
    models = {"curved": spectra.log_parabola(unit=unit)}
    return spectra.fit(sources, models, priors, grouping="none", live_points=LIVE_POINTS).log_z


def measure(quick: bool) -> Iterator[Line]:
    sources = simulated(BATCH, curvature=0.37, observations=2)
    ours = warm(partial(our_log_z, sources), repeats=1 if quick else 3).per(BATCH)
    few = sources[: 2 if quick else 8]
    theirs = once(lambda: [ultranest_log_z(source) for source in few]).per(len(few))
    yield Line(f"ln Z of a log-parabola, {BATCH} spectra", ours, "UltraNest", theirs, 5, "spectrum")


def small_batch() -> str:
    """Fit power laws on JAX's preferred device, and check ln Z against quadrature."""
    sources = simulated(4, curvature=0.0, observations=1)
    fits = spectra.fit(sources, {"plain": spectra.power_law()}, PRIORS, grouping="none")
    middles = (np.arange(120) + 0.5) / 120
    axes = [PRIORS[name].quantile(middles) for name in ("amplitude", "index")]
    grid = np.stack(np.meshgrid(*axes, [0.0]), axis=-1).reshape(-1, 3)
    exact = [logsumexp(numpy_likelihood(source)(grid), b=1 / len(grid)) for source in sources]
    offset, error = np.abs(fits.log_z[:, 0] - exact), fits.error[:, 0]
    report = (
        f"ln Z of {len(sources)} spectra on {fits.attributes['device']}: within "
        f"{offset.max():.2f} of quadrature, with errors up to {error.max():.2f}"
    )
    if not ((offset < 4 * error) & (error < 0.25)).all():
        raise AssertionError(report)
    return report


def main(folder, seeds):
    source, priors, unit, kev = simulated(1, 0.37, 2)[0], PRIORS, "keV", 1.0
    if folder:
        source = spectra.read_source(sorted(folder.glob("pha_*.fits")), energy="0.66:30TeV")
        priors, unit, kev = PRIORS | {"amplitude": spectra.LogUniform(1e-12, 1e-9)}, "TeV", 1e9

    def show(name, sample):
        found = []
        time = once(lambda: found.extend(np.ravel(sample()))).per(len(found))
        scatter = np.std(found, ddof=1)
        print(
            f"{name}: mean ln Z {np.mean(found):.2f}, scatter {scatter:.3f} ± "
            f"{scatter / np.sqrt(2 * len(found) - 2):.3f} in {len(found)} runs; "
            f"{time.wall:.2f} s each, {time.cpu:.2f} s of CPU"
        )

    for name in ("ours, with compilation", "ours"):
        show(name, partial(our_log_z, [source] * BATCH, priors, unit))
    show("UltraNest", lambda: [ultranest_log_z(source, priors, kev) for _ in range(seeds)])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, nargs="?")
    parser.add_argument("--seeds", type=int, default=30, help="UltraNest's runs")
    main(**vars(parser.parse_args()))
