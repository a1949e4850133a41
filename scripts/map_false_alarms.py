"""How many simulated empty maps have a peak after trials. At the 5% level it should be 3 to 7%.

    python scripts/map_false_alarms.py [--maps 1000] [--counts 30 1] [--known]

Each map is analysed as a user's would be, with trials fitted to its own counts.
"""

import argparse
import sys

import numpy as np
from markdown_table import print_table

import onoff_jax as oj

LEVELS = 0.2, 0.05, 0.01


def p_values(maps, counts, options):
    """Those of each map's highest peak, with `counts` in an aperture where acceptance is 1."""
    y, x = np.indices((options.size, options.size)) / options.size
    acceptance = np.exp(-4 * ((x - 0.4) ** 2 + (y - 0.55) ** 2)) * (1 + 0.3 * np.sin(9 * x))
    background = acceptance * counts / (np.pi * options.radius**2)
    ring = {"ring": options.ring, "acceptance": acceptance}
    given = {"background": background} if options.known else ring
    rng = np.random.default_rng(options.seed)
    for _ in range(maps):
        result = oj.analyze_map(rng.poisson(background), radius=options.radius, **given)
        yield oj.find_peaks(result, top=1).table["p_value"][0]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--maps", type=int, default=1000)
    parser.add_argument("--counts", type=float, nargs="+", default=[30, 1], help="in an aperture")
    parser.add_argument("--size", type=int, default=100, help="of a map's side, in pixels")
    parser.add_argument("--radius", type=float, default=3, help="in pixels")
    parser.add_argument("--ring", default="6:10", help="in pixels")
    parser.add_argument("--known", action="store_true", help="a known background, not a ring")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    shares = {
        counts: np.mean(np.c_[list(p_values(arguments.maps, counts, arguments))] <= LEVELS, axis=0)
        for counts in arguments.counts
    }
    print_table(
        ["counts in an aperture", *(f"a peak at {level:.0%}" for level in LEVELS)],
        ([f"{counts:g}", *(f"{share:.1%}" for share in row)] for counts, row in shares.items()),
    )
    sys.exit(not all(0.03 <= row[1] <= 0.07 for row in shares.values()))
