"""False alarms and coverage at few counts, over a known background and for a source that leaks.

    python scripts/few_count_rates.py

The first table is exact, and the second comes from simulated counts.
"""

import numpy as np
from markdown_table import print_table

import onoff_jax as oj

STATISTICS = "bayes_z", "li_ma", "z_bi"
ALPHA, SHARES = 0.2, {"containment": 0.8, "leakage": 0.15}
FIELDS = 100_000


def known(background):
    rates = (
        oj.detection_rate(0, background=background, statistic=x, threshold=3) for x in STATISTICS
    )
    signals = np.linspace(0.05, 20 + 5 * np.sqrt(background), 200)
    interval, limit = oj.coverage(signals, background=background)
    covered = interval.min(), interval.mean(), limit.min()
    return [background, *(f"{x:.1e}" for x in rates), *(f"{x:.3f}" for x in covered)]


def leaking(rng, signal, background):
    on, off = (share * signal for share in SHARES.values())
    counts = rng.poisson([on + background, off + background / ALPHA], (FIELDS, 2))
    pairs, weights = np.unique(counts, axis=0, return_counts=True)
    r = oj.analyze(*pairs.T, ALPHA, **SHARES)
    seen = r.bayes_z >= 3, (r.hpd_low <= signal) & (signal <= r.hpd_high), signal <= r.upper_limit
    return [signal, background, *(f"{np.average(x, weights=weights):.4f}" for x in seen)]


def main() -> None:
    covered = "68% interval, least", "mean", "99% limit, least"
    head = ["background", *(f"`{name}` ≥ 3" for name in STATISTICS), *covered]
    print_table(head, map(known, (0.01, 0.1, 1, 10, 100)))
    print()
    rng, cases = np.random.default_rng(0), ((0, 0.3), (0, 3), (2, 0.3), (5, 0.3), (5, 3), (20, 3))
    head = ["signal", "background", "`bayes_z` ≥ 3", "68% interval covers", "99% limit covers"]
    print_table(head, (leaking(rng, *case) for case in cases))


if __name__ == "__main__":
    main()
