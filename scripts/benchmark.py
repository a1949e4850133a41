"""Measure the package beside its peers, and print the tables of docs/performance.md.

    pip install ".[benchmark,spectra]"
    python scripts/benchmark.py [AREA ...] [--quick] [--plot docs/figures/speed.png]

Run it on an idle machine. ROOT's TRolke joins in if `root` is on the path.
"""

import argparse
import warnings
from importlib import import_module
from pathlib import Path

from benchmarks.timing import duration
from markdown_table import print_table

AREAS = (
    "bayes",
    "kernels",
    "scaling",
    "startup",
    "files",
    "ogip",
    "points",
    "methods",
    "studies",
    "spectra",
    "sky",
    "sizes",
    "commands",
)
HEAD = ["work", "wall", "CPU", "baseline", "its time", "speed", "target"]


def cells(lines, kept):
    for line in lines:
        kept.append(line)
        target = (
            f"{line.target:,.4g}".replace("0.3333", "⅓").replace("0.25", "¼") if line.target else ""
        )
        missed = line.target and line.speed < line.target
        yield [
            line.work,
            f"{duration(line.ours.wall)} a {line.unit}",
            duration(line.ours.cpu),
            line.baseline,
            duration(line.theirs.cpu) + " of CPU"
            if line.on_cpu_time
            else duration(line.theirs.wall),
            f"{line.speed:,.0f}×" if line.speed >= 100 else f"{line.speed:.3g}×",
            f"{target}, **missed**" if missed else target,
        ]


def plot(lines, path):
    """Rows a second of each piece of work that has another program as its baseline."""
    from matplotlib.figure import Figure

    ours = ("analyze", "onoff", "np.ones", "h5py")
    lines = [line for line in lines if not line.on_cpu_time]
    lines = [line for line in lines if line.unit == "row" and not line.baseline.startswith(ours)]
    figure = Figure(figsize=(8, 1 + 0.55 * len(lines)), layout="constrained")
    ax = figure.subplots()
    places = range(len(lines))
    for shift, side, colour in ((-0.19, "ours", "#0072B2"), (0.19, "theirs", "#999999")):
        rates = [1 / getattr(line, side).wall for line in lines]
        bars = ax.barh([place + shift for place in places], rates, 0.38, color=colour)
        labels = [line.baseline if side == "theirs" else f"{line.speed:,.1f}×" for line in lines]
        ax.bar_label(bars, labels, padding=3, fontsize="small")
    ax.set_yticks(places, [line.work for line in lines])
    ax.set(xscale="log", xlabel="rows a second (onoff_jax in blue)")
    ax.margins(x=0.15, y=0.02)
    ax.invert_yaxis()
    ax.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, dpi=110)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("areas", nargs="*", metavar="AREA", help=f"some of: {', '.join(AREAS)}")
    parser.add_argument("--quick", action="store_true", help="smaller inputs, for a first look")
    parser.add_argument("--plot", type=Path, help="draw the comparison with peers in this file")
    options = parser.parse_args()
    if unknown := set(options.areas) - set(AREAS):
        parser.error(f"there is no area {', '.join(unknown)}")

    from onoff_jax.engine import devices

    # The peers take logarithms of 0 on some rows.
    warnings.simplefilter("ignore", RuntimeWarning)
    print(f"On {devices.describe('auto')}. Speed is the baseline's wall time over ours.\n")
    lines = []
    for area in options.areas or AREAS:
        module = import_module(f"benchmarks.{area}")
        print(module.__doc__.splitlines()[0], end="\n\n")
        if hasattr(module, "measure"):
            print_table(HEAD, cells(module.measure(options.quick), lines))
        else:
            print_table(module.HEAD, module.table(options.quick))
    if options.plot:
        plot(lines, options.plot)


if __name__ == "__main__":
    main()
