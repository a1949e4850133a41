"""Tables for the docs."""

from itertools import chain


def print_table(head, lines):
    """Print each line as it arrives, since some take minutes."""
    for cells in chain([head, ["---"] * len(head)], lines):
        print("| " + " | ".join(map(str, cells)) + " |", flush=True)
    print(flush=True)
