"""The bias of WSTAT where off channels are nearly empty, ungrouped and with the default groups.

python scripts/grouping_bias.py [--simulations N] [--grouping auto none 5 ...]

It fits simulated power laws, and prints how far the posterior means lie from the truth on
average, in posterior widths, and how often the 68% intervals cover.
"""

import argparse

import numpy as np

from onoff_jax import spectra

PRIORS = {"amplitude": spectra.LogUniform(1e-8, 1e-2), "index": spectra.Uniform(0, 4)}
FIELDS = {
    "faint, alpha 0.1": (8e-6, {"off_counts": 300, "alpha": 0.1}),
    "faint, alpha 1": (1e-5, {"off_counts": 200, "alpha": 1.0}),
    "weak, alpha 1": (1e-6, {"off_counts": 200, "alpha": 1.0}),
    "bright, alpha 1": (1e-4, {"off_counts": 200, "alpha": 1.0}),
    "faint, alpha 5": (1e-5, {"off_counts": 40, "alpha": 5.0}),
}


def main(simulations, grouping):
    model = spectra.power_law(reference=1.5)
    for label, (amplitude, field) in FIELDS.items():
        truth = {"amplitude": amplitude / 2, "index": 2.0}
        empty = spectra.mock_source(channels=500, **field)
        sources = spectra.simulate(empty, model, truth, size=simulations, seed=0)
        on = np.mean([source.observations[0].n_on.sum() for source in sources])
        print(f"{label}: {on:.0f} on and {field['off_counts']} off counts in 500 channels")
        for rule in grouping:
            rule = int(rule) if rule.isdecimal() else rule
            fits = spectra.fit(sources, {"m": model}, PRIORS, grouping=rule, live_points=100)
            for name, samples in fits.samples("m").items():
                offset = (samples.mean(axis=1) - truth[name]) / np.nanmean(samples.std(axis=1))
                below = np.mean(samples < truth[name], axis=1)
                print(
                    f"  {rule:>4} {name:9} bias {np.nanmean(offset):+.2f} ± "
                    f"{np.nanstd(offset) / np.sqrt(simulations):.2f}, "
                    f"coverage {np.mean(np.abs(below - 0.5) < 0.34):.2f}"
                )
            print(f"  {rule:>4} goodness of fit below 0.1: {np.mean(fits.p_value < 0.1):.2f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--simulations", type=int, default=100)
    parser.add_argument("--grouping", nargs="+", default=["auto", "none"])
    main(**vars(parser.parse_args()))
