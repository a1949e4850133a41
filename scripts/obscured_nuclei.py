"""Buchner et al.'s model comparison (A&A 564, A125), on simulated nuclei with uncertain redshifts.

python scripts/obscured_nuclei.py [--truth MODEL] [--sources N] [--live-points N]

It exits with 1 unless the product of Z picks the model that made the data, the 68% intervals
cover, and an OGIP table of the absorbed power law gives the ln Z of its formula.
"""

import argparse
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.stats import binomtest

from onoff_jax import spectra

ABSORBED = spectra.absorption() * spectra.power_law()
MODELS = {
    "plain": spectra.redshift(spectra.power_law()),
    "absorbed": spectra.redshift(ABSORBED),
    "scattered": spectra.redshift(
        (spectra.absorption() + spectra.scattered()) * spectra.power_law()
    ),
}
PRIORS = {
    "amplitude": spectra.LogUniform(3e-5, 1e-3),
    "index": spectra.Normal(1.95, 0.15, 1.2, 2.7),
    "n_h": spectra.LogUniform(1e22, 1e24),
    "fraction": spectra.LogUniform(1e-3, 0.1),
}


def photometric_redshift(rng):
    """A main peak, and for a third of the nuclei a second one elsewhere."""
    z = np.linspace(0.1, 3, 291)
    peaks = rng.uniform(0.4, 2.5, (2, 1))
    weights = [1, 0.4 * (rng.random() < 1 / 3)]
    return spectra.Tabulated(z, weights @ np.exp(-(((z - peaks) / (0.05 * (1 + peaks))) ** 2) / 2))


def absorbed_from_a_file():
    grid = {"index": np.linspace(1.2, 2.7, 31), "n_h": np.geomspace(1e22, 1e24, 101)}
    shape = spectra.absorption() * spectra.power_law(amplitude=1)
    edges = np.geomspace(0.25, 45, 1001)
    table = spectra.tabulate(shape, edges, grid, logarithmic=("n_h",), redshift=True)
    with tempfile.TemporaryDirectory() as folder:
        spectra.write_table_model(path := Path(folder, "absorbed.fits"), table)
        return spectra.table_model(path, norm="amplitude")


def main(truth, sources, live_points, seed):
    rng, field = np.random.default_rng(seed), spectra.mock_source(channels=1000)
    nuclei = []
    for i in range(sources):
        empty = replace(field, name=f"nucleus {i}", priors={"z": photometric_redshift(rng)})
        nuclei += spectra.simulate(empty, MODELS[truth], PRIORS, seed=rng)
    counts = np.quantile([nucleus.observations[0].n_on.sum() for nucleus in nuclei], [0, 0.5, 1])
    print(f"{sources} nuclei from {truth}; least, median and most on counts: {counts}")

    options = {"live_points": live_points, "seed": seed}
    fits = spectra.fit(nuclei, MODELS, PRIORS, **options)
    comparison = fits.compare()
    print(comparison)
    passed = comparison.best == truth

    good = fits.status[:, fits.models.index(truth)] == 0
    for name, samples in fits.samples(truth).items():
        low, high = np.quantile(samples, [0.16, 0.84], axis=1)
        true = np.array([nucleus.truth[name] for nucleus in nuclei])
        inside = int(np.sum((low <= true) & (true <= high)))
        chance = binomtest(inside, good.sum(), 0.68).pvalue
        print(f"68% intervals of {name} cover {inside} of {good.sum()} (p = {chance:.2f})")
        passed &= chance > 0.002
    low_p = np.sum(fits.p_value < 0.05, axis=0).tolist()
    print("Fits with a goodness of fit below 0.05:", dict(zip(MODELS, low_p, strict=True)))

    table = spectra.fit(nuclei, {"table": absorbed_from_a_file()}, PRIORS, **options)
    j = fits.models.index("absorbed")
    difference = table.log_z[:, 0] - fits.log_z[:, j]
    error = np.hypot(table.error[:, 0], fits.error[:, j])
    total, spread = np.nansum(difference), np.sqrt(np.nansum(error**2))
    scatter = np.sqrt(np.nanmean((difference / error) ** 2))
    print(
        f"ln Z of the table − that of its formula: {total:+.1f} ± {spread:.1f} in all, "
        f"and {scatter:.2f} errors for one nucleus (rms)"
    )
    return passed and abs(total) < 3 * spread and scatter < 1 + 3 / np.sqrt(2 * sources)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--truth", choices=MODELS, default="scattered")
    parser.add_argument("--sources", type=int, default=100)
    parser.add_argument("--live-points", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    sys.exit(not main(**vars(parser.parse_args())))
