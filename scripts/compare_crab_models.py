"""Is the Crab nebula's spectrum curved? Fit all pha_*.fits in a folder jointly, and compare.

python scripts/compare_crab_models.py FOLDER E_MIN_TEV E_MAX_TEV
"""

import argparse
import json
from pathlib import Path

from onoff_jax import InputError, spectra

MODELS = {
    "powerlaw": spectra.power_law(unit="TeV"),
    "logparabola": spectra.log_parabola(unit="TeV"),
}
PRIORS = {
    "amplitude": spectra.LogUniform(1e-12, 1e-9),
    "index": spectra.Uniform(1, 4),
    "curvature": spectra.Uniform(-1, 2),
}


def main(folder, e_min, e_max):
    crab = spectra.read_source(sorted(folder.glob("pha_*.fits")), energy=f"{e_min}:{e_max}TeV")
    fits = spectra.fit(crab, MODELS, PRIORS, grouping="none", live_points=4000)
    for name in MODELS:
        fit = fits.fit(name)
        best = ", ".join(f"{key} = {value:.4g}" for key, value in fit.best.items())
        print(f"{name}: {best}; WSTAT {fit.statistic:.2f}, p = {fit.p_value:.2g}")
    print(fits.compare())
    print(json.dumps({name: fits.fit(name).log_z for name in MODELS}))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("e_min", type=float, help="in TeV")
    parser.add_argument("e_max", type=float, help="in TeV")
    try:
        main(**vars(parser.parse_args()))
    except InputError as error:
        parser.exit(1, f"error: {error}\n")
