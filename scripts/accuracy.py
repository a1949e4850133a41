"""Print each family's worst errors, as fractions of the promised accuracy.

    python scripts/accuracy.py [TABLE.csv ...]

Without arguments it takes the tables in tests/data. make_reference.py makes new ones.
"""

import sys
from pathlib import Path

import numpy as np
import references
from markdown_table import print_table

GROUPS = {
    "ln B01": ["log_b01"],
    "z": ["bayes_z"],
    "mode": ["mode"],
    "HPD ends": ["hpd_low", "hpd_high"],
    "quantiles": ["upper_limit", "median"],
    "log density": ["logpdf_at_median"],
    "distribution": ["cdf"],
}


def main() -> None:
    paths = list(map(Path, sys.argv[1:])) or references.TABLES
    families = np.concatenate([references.read(path)["family"] for path in paths])
    tables = list(map(references.errors, paths))
    errors = {name: np.concatenate([table[name] for table in tables]) for name in tables[0]}

    def line(family):
        rows = families == family
        worst = (np.max([errors[name][rows] for name in names]) for names in GROUPS.values())
        return [f"`{family}`", rows.sum(), *(f"{x:.1g}" for x in worst)]

    print_table(["family", "rows", *GROUPS], map(line, dict.fromkeys(families)))
    if not all((column <= 1).all() for column in errors.values()):
        sys.exit("some errors are above the promised accuracy")


if __name__ == "__main__":
    main()
