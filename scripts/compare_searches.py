"""Multiplying against stacking, and the Bayes factor against the likelihood ratio.

    python scripts/compare_searches.py [--surveys 1000] [--rows 4e6]

Every statistic gets its threshold from simulated empty fields, so all are compared at one rate of
false alarms.
"""

import argparse

import numpy as np
from markdown_table import print_table

import onoff_jax as oj

OBJECTS = 1000
ALIKE = 10, 0.2
MIXED = "loguniform:0.1:1000", "loguniform:0.02:1"
SPARSE = "loguniform:0.1:3", "loguniform:0.02:1"
POPULATIONS = [
    ("alike", ALIKE, "0.25", 1.0),
    ("alike", ALIKE, "powerlaw:0.1:100:2.5", 0.5),
    ("alike", ALIKE, "12", 0.005),
    ("mixed", MIXED, "0.1", 1.0),
    ("mixed", MIXED, "powerlaw:0.1:100:2.5", 0.2),
    ("mixed", MIXED, "12", 0.003),
]
"""The fields by name and by their background and alpha; the sources' signal and fraction."""
SEARCHES = "evidences multiplied", "stacked", "stacked with weights", "likelihood ratios multiplied"


def scores(signal, fields, fraction, seed):
    """Each of the SEARCHES on one survey; a higher score speaks for sources."""
    rows = oj.simulate(signal, *fields, rows=OBJECTS, fraction=fraction, seed=seed).results
    measurement = rows.n_on, rows.n_off, rows.alpha
    # One measurement with the summed background and its variance (Cousins et al. 2008).
    background, variance = rows.alpha @ rows.n_off, rows.alpha**2 @ rows.n_off
    stack = oj.li_ma(rows.n_on.sum(), background**2 / variance, variance / background)
    return (
        -oj.population_evidence(*measurement).log_b01,
        stack,
        oj.joint_flux(*measurement).excess,
        np.sum(np.maximum(rows.li_ma, 0) ** 2),
    )


def powers(null, alternative, false_alarm):
    """For each statistic, on the first axis, its power and the error of that."""
    cut = oj.neyman_pearson_cut(null, alternative, acceptance=1 - false_alarm)
    return cut.power, cut.power_error


def populations(surveys):
    def run(signal, fields, fraction, first):
        return np.transpose([scores(signal, fields, fraction, first + i) for i in range(surveys)])

    empty = {fields: run(0, fields, 0, 0) for fields in (ALIKE, MIXED)}
    for name, fields, signal, fraction in POPULATIONS:
        found = zip(
            *powers(empty[fields], run(signal, fields, fraction, surveys), 0.05), strict=True
        )
        yield [name, f"`{signal}`", fraction, *(f"{p:.2f} ± {error:.2f}" for p, error in found)]


def single_objects(rows):
    for name, fields in (("alike", ALIKE), ("sparse", SPARSE), ("mixed", MIXED)):
        null, alternative = (
            np.stack([-found.log_b01, found.li_ma])
            for found in (
                oj.simulate(0, *fields, rows=rows, seed=0).results,
                oj.simulate("loguniform:1:100", *fields, rows=rows // 10, seed=1).results,
            )
        )
        for false_alarm in (1e-2, 1e-4):
            found = zip(*powers(null, alternative, false_alarm), strict=True)
            yield [name, f"{false_alarm:g}", *(f"{p:.3f} ± {error:.3f}" for p, error in found)]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--surveys", type=int, default=1000, help="of each population")
    parser.add_argument("--rows", type=float, default=4e6, help="empty fields, for single objects")
    arguments = parser.parse_args()
    oj.keep_compiled()
    print_table(["fields", "signal", "fraction", *SEARCHES], populations(arguments.surveys))
    head = "fields", "false alarms", "Bayes factor", "likelihood ratio"
    print_table(head, single_objects(int(arguments.rows)))
