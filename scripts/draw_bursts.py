"""Draw the posteriors of the two bursts of Knoetig (2014), for the README.

python scripts/draw_bursts.py
"""

from pathlib import Path

from matplotlib.figure import Figure

import onoff_jax as oj

ROOT = Path(__file__).parents[1]


def draw():
    bursts = oj.read_catalog(ROOT / "data" / "bursts.csv")
    figure = Figure(figsize=(10, 3.8), layout="constrained")
    for ax, name, *measurement in zip(
        figure.subplots(1, 2), bursts.name, bursts.n_on, bursts.n_off, bursts.alpha, strict=True
    ):
        oj.plot_posterior(*measurement, name=name.decode(), ax=ax)
    return figure


if __name__ == "__main__":
    draw().savefig(ROOT / "docs" / "figures" / "bursts.png", dpi=120)
