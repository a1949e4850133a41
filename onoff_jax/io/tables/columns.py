"""Finding columns by the names that the field uses for them."""

import difflib
import re
import unicodedata
from collections.abc import Collection, Iterable, Mapping
from functools import lru_cache

from onoff_jax.errors import InputError
from onoff_jax.io.options import ReadOptions

NAMES = {
    "n_on": ("n_on", "non", "CntON", "counts"),
    "n_off": ("n_off", "noff", "CntOFF", "counts_off", "BACK_COUNTS", "BG_COUNTS"),
    "alpha": ("alpha", "α", "BACKRATIO"),
}
LISTED = {
    "spectrum": ("spectrum", "pha", "pha_file", "spec_file", "src_file", "file", "filename"),
    "background_file": ("background_file", "BACKFILE", "bkg_file", "background", "bkg"),
    "rmf": ("rmf", "rmf_file", "RESPFILE"),
    "arf": ("arf", "arf_file", "ANCRFILE"),
}
"""The columns of a list of spectra."""
_LOOKALIKES = {
    "n_on": r"\b(n|cnt)?on\b|^(?!.*(off|bkg|bg|back)).*(count|cnt|cts|src)",
    "n_off": r"off|bkg|bg|back",
    "alpha": r"alpha|α|acceptance|\b(tau|ratio|t ?on|t ?off)\b",
}
_MAX_LISTED = 30


@lru_cache(4096)
def key(name: str) -> str:
    """A name without its case and punctuation, or the `(2)` that tells repeated names apart."""
    name = re.sub(r" \([0-9]+\)$", "", name)
    return re.sub(r"[^\w%]|_", "", unicodedata.normalize("NFKC", name).casefold())


def _words(name: str) -> str:
    return re.sub(r"[\W\d_]+", " ", name.casefold())


def matches(columns: Iterable[str], names: Collection[str]) -> list[str]:
    """The columns that go by one of the names.

    An exact spelling beats loose spellings of the same name, but not other names: nothing
    tells whether `N_ON` or `counts` is meant.
    """
    spellings: dict[str, list[str]] = {key(name): [] for name in names}
    for column in columns:
        if key(column) in spellings and (key(column) or column in names):
            spellings[key(column)].append(column)
    return [
        column
        for found in spellings.values()
        for column in [column for column in found if column in names] or found
    ]


def count_columns(columns: Collection[str], options: ReadOptions) -> list[str]:
    """The columns of on counts, and of off counts or the background, as far as there are any."""
    wanted = ((options.n_on, "n_on"), (options.n_off or options.background, "n_off"))
    found = (matches(columns, [given] if given else NAMES[role]) for given, role in wanted)
    return [candidates[0] for candidates in found if candidates]


def known_columns(columns: Collection[str], options: ReadOptions) -> int:
    """How many of the columns of a catalog, or else of a list of spectra, there are: 0 to 2."""
    counts = len(count_columns(columns, options))
    if not counts and matches(columns, LISTED["spectrum"]):
        return min(2, sum(bool(matches(columns, names)) for names in LISTED.values()))
    return counts


def listing(names: Iterable[str]) -> str:
    names = [f"'{name}'" for name in names]
    more = f" and {len(names) - _MAX_LISTED} more" if len(names) > _MAX_LISTED else ""
    return ", ".join(names[:_MAX_LISTED]) + more


def named_column(source: str, columns: Collection[str], name: str, role: str) -> str:
    """The column that the user named."""
    found = matches(columns, [name])
    if len(found) == 1:
        return found[0]
    if found:
        raise InputError(
            f"In {source}, `{role}` {name} could mean {listing(found)}; spell it exactly."
        )
    close = difflib.get_close_matches(name, columns) if len(columns) > _MAX_LISTED else []
    ordered = dict.fromkeys([*close, *columns])
    raise InputError(f"{source} has no column '{name}'; give `{role}` one of {listing(ordered)}.")


def unresolved(source: str, columns: Collection[str], found: Mapping[str, list[str]]) -> InputError:
    """The error for the roles that have no candidate in `found`, or several."""
    faults = []
    show_all = False
    for role, candidates in found.items():
        if candidates:
            faults.append(f"{role} could be any of {listing(candidates)}")
            continue
        like = [name for name in columns if re.search(_LOOKALIKES[role], _words(name))]
        scaled = [name for name in like if key(name) == "background"]
        like = [name for name in like if name not in scaled]
        notes = [f"candidates: {listing(like)}"] if like else []
        notes += [
            f"'{name}' is already scaled, and is not n_off: if it is known, name it as `background`"
            for name in scaled
        ]
        faults.append(f"{role} is missing" + (f" ({'; '.join(notes)})" * bool(notes)))
        show_all |= not like
    advice = " ".join(
        "`alpha` COLUMN|VALUE|A/B" if role == "alpha" else f"`{role}` COLUMN" for role in found
    )
    among = f" (the columns are {listing(columns)})" if show_all else ""
    return InputError(f"In {source}, {' and '.join(faults)}; give {advice}{among}.")


def pick_table(
    source: str, tables: Mapping[str, Collection[str]], wanted: str | None, options: ReadOptions
) -> str:
    """Of a file's tables and their columns, the one that is named or that has the counts."""
    if not tables:
        raise InputError(f"{source} holds no table; give a file with columns of counts.")
    if wanted:
        if wanted not in tables:
            raise InputError(
                f"{source} has no table '{wanted}'; give `table` one of {listing(tables)}."
            )
        return wanted
    score = {name: len(count_columns(columns, options)) for name, columns in tables.items()}
    best = [name for name in tables if score[name] == max(score.values())]
    if len(best) > 1 and not score[best[0]]:
        raise InputError(
            f"None of the tables {listing(best)} in {source} has columns known as counts; "
            "choose one with `table`, and its columns with `n_on` and `n_off`."
        )
    if len(best) > 1:
        raise InputError(f"{source} holds the tables {listing(best)}; choose one with `table`.")
    return best[0]
