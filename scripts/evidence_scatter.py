"""Does ln Z scatter over seeds as its error says, and about the value of direct quadrature?

python scripts/evidence_scatter.py [FOLDER] [--seeds N] [--hard]

FOLDER holds the H.E.S.S. Crab spectra. The posterior with two peaks is simulated: two lines, of
which the model has one. It exits with 1 if a scatter or a mean is off by three of its errors.
With --hard it fits only a model of eight parameters, whose components can stand in for each other.
"""

import argparse
import sys
from pathlib import Path

import numpy as np
from compare_crab_models import MODELS, PRIORS
from scipy.special import logsumexp, ndtr, xlogy

from onoff_jax import spectra

CRAB_LOG_Z = -79.95
"""Of either model from 0.66 to 30 TeV, by direct quadrature."""
WIDTH, FLUXES, ENERGIES = 0.05, (1e-8, 1e-4), (1.0, 9.0)


def two_lines():
    """Two lines of about the same significance."""
    field = spectra.mock_source(channels=200).observations[0]
    field = field.with_background(np.full(200, 0.5))
    lines = spectra.gaussian_line(4e-7, 2.0, WIDTH) + spectra.gaussian_line(2e-6, 6.0, WIDTH)
    (source,) = spectra.simulate(spectra.Source([field]), lines, seed=0)
    return source


def by_quadrature(source):
    """ln Z of one line, and the posterior's share below 4 keV, without the sampler's code."""
    (o,) = source.observations
    middles = (np.arange(4000) + 0.5) / 4000
    energy = ENERGIES[0] + np.diff(ENERGIES) * middles
    edges = np.append(o.response.energy_low, o.response.energy_high[-1])
    shape = (o.response.matrix @ np.diff(ndtr((edges[:, None] - energy) / WIDTH), axis=0)).T
    log_l = []
    for flux in FLUXES[0] * (FLUXES[1] / FLUXES[0]) ** middles[10::20]:
        mean = flux * shape * o.exposure + o.background
        log_l.append(np.sum(o.n_on - mean - xlogy(o.n_on, o.n_on / mean), axis=1))
    log_l = np.array(log_l)
    total = logsumexp(log_l)
    return total - np.log(log_l.size), np.exp(logsumexp(log_l[:, energy < 4]) - total)


def eight_parameters(seeds):
    continuum = spectra.cutoff_power_law() + spectra.black_body()
    model = spectra.absorption() * (continuum + spectra.gaussian_line(width=0.1))
    parameters = {
        "n_h": (3e21, spectra.LogUniform(1e20, 1e24)),
        "amplitude": (2e-4, spectra.LogUniform(1e-7, 1e-2)),
        "index": (1.8, spectra.Uniform(0, 4)),
        "cutoff": (20, spectra.LogUniform(1, 300)),
        "norm": (5e-6, spectra.LogUniform(1e-8, 1e-3)),
        "temperature": (0.3, spectra.LogUniform(0.05, 3)),
        "flux": (5e-6, spectra.LogUniform(1e-8, 1e-3)),
        "energy": (6.4, spectra.Uniform(1, 9)),
    }
    truth, priors = ({name: pair[i] for name, pair in parameters.items()} for i in (0, 1))
    (source,) = spectra.simulate(spectra.mock_source(channels=60), model, truth, seed=0)
    fits = spectra.fit([source] * seeds, {"hard": model}, priors)
    return judge("eight parameters", fits.log_z[:, 0], fits.error[:, 0])


def judge(label, log_z, error, exact=np.nan):
    count, scatter, stated = len(log_z), log_z.std(ddof=1), np.sqrt(np.mean(error**2))
    slack = 1 / np.sqrt(2 * (count - 1))
    known = "" if np.isnan(exact) else f", quadrature {exact:.2f}"
    print(
        f"{label}: mean ln Z {log_z.mean():.3f} ± {scatter / np.sqrt(count):.3f}{known}; "
        f"scatter {scatter:.3f} ± {scatter * slack:.3f}, stated error {stated:.3f}"
    )
    shifted = abs(log_z.mean() - exact) > 3 * stated / np.sqrt(count) + 0.005
    return not shifted and abs(scatter / stated - 1) < 3 * slack


def main(folder, seeds, hard=False):
    if hard:
        return eight_parameters(seeds)
    # Each place in a sample has random numbers of its own.
    source = two_lines()
    priors = {"flux": spectra.LogUniform(*FLUXES), "energy": spectra.Uniform(*ENERGIES)}
    fits = spectra.fit([source] * seeds, {"line": spectra.gaussian_line(width=WIDTH)}, priors)
    exact, share = by_quadrature(source)
    passed = judge("two peaks", fits.log_z[:, 0], fits.error[:, 0], exact)
    found = np.mean(fits.samples("line")["energy"] < 4, axis=1)
    print(f"  the lower peak holds {found.mean():.2f} ± {found.std():.2f}, quadrature {share:.2f}")
    if folder:
        crab = spectra.read_source(sorted(folder.glob("pha_*.fits")), energy="0.66:30TeV")
        fits = spectra.fit([crab] * seeds, MODELS, PRIORS, grouping="none")
        for name, log_z, error in zip(MODELS, fits.log_z.T, fits.error.T, strict=True):
            passed &= judge(name, log_z, error, CRAB_LOG_Z)
    return passed


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, nargs="?")
    parser.add_argument("--seeds", type=int, default=50)
    parser.add_argument("--hard", action="store_true")
    sys.exit(not main(**vars(parser.parse_args())))
