"""Tables for the docs."""


def print_table(head, lines):
    for cells in (head, ["---"] * len(head), *lines):
        print("| " + " | ".join(map(str, cells)) + " |")
    print(flush=True)
