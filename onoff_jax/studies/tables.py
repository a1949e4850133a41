"""Small tables, as text."""

from collections.abc import Sequence

from rich.cells import cell_len


def aligned(lines: Sequence[Sequence[str]]) -> str:
    """The first column flush left, and the others flush right."""
    first, *widths = (max(map(cell_len, column)) for column in zip(*lines, strict=True))
    return "\n".join(
        "  ".join([name + " " * (first - cell_len(name)), *map(str.rjust, cells, widths)]).rstrip()
        for name, *cells in lines
    )
