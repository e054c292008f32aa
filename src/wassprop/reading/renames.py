"""A column that some files lack has often only been renamed. One message lists its likely names in all of them."""

from collections.abc import Callable, Collection, Sequence
from difflib import SequenceMatcher

from wassprop.engines.source import Source
from wassprop.reading.headers import folded, quoted
from wassprop.reading.options import ALTERNATIVE
from wassprop.reading.role_names import candidates
from wassprop.reading.words import words_of

Header = tuple[str, ...]
_ALIKE = 0.6
_MOST_SHOWN = 12


def likely_names(
    name: str, role: str, having: Collection[Header], lacking: Sequence[Header], is_free: Callable[[str], bool]
) -> dict[Header, str | None]:
    """The column that may stand for a name in each header that lacks it."""
    found: dict[Header, str | None] = {}
    # A column that stands beside the name in another file is not its successor, though it may stand in for it.
    beside = {folded(column) for header in having for column in header}
    for header in lacking:
        known = [*name.split(ALTERNATIVE), *filter(None, found.values())]
        free = [column for column in header if is_free(column)]
        usual = candidates(free, role)
        new = [column for column in free if folded(column) not in beside]
        found[header] = _nearest(known, role, new) or _in_its_place(header, new, having) or _nearest(known, role, usual)
    return found


def listed(name: str, likely: dict[Header, str | None], rest: str) -> str:
    """The names as one option's value, in which `rest` stands for those that were not found."""
    found = [*filter(None, likely.values()), *([] if all(likely.values()) else [rest])]
    return ALTERNATIVE.join(dict.fromkeys([*name.split(ALTERNATIVE), *found]))


def columns_of(sources: Sequence[Source], headers: Sequence[Header]) -> str:
    """A line for each of these headers, with the first file that has it."""
    files = {source.header: source.name for source in reversed(sources)}
    shown = list(dict.fromkeys(headers))[:_MOST_SHOWN]
    return "".join(f"\nThe columns of {files[header]} are {quoted(header)}." for header in shown)


def _nearest(names: Sequence[str], role: str, columns: Sequence[str]) -> str | None:
    usual = [column for column in columns if candidates([column, *words_of(column)], role)]
    scores = {column: max(_likeness(name, column) for name in names) + _ALIKE * (column in usual) for column in columns}
    return max((column for column in columns if scores[column] >= _ALIKE), key=scores.__getitem__, default=None)


def _likeness(name: str, column: str) -> float:
    """From 0 to 1. A name to which words were added, or from which they were dropped, is alike however many."""
    ours, theirs = set(words_of(name)), set(words_of(column))
    ratio = SequenceMatcher(None, folded(name), folded(column)).ratio()
    return _ALIKE + (1 - _ALIKE) * ratio if ours and theirs and (ours <= theirs or theirs <= ours) else ratio


def _in_its_place(header: Header, new: Sequence[str], having: Collection[Header]) -> str | None:
    """The only new column, where a file otherwise has just the columns of one with the name."""
    for other in having:
        changed = [ours for ours, theirs in zip(header, other, strict=False) if folded(ours) != folded(theirs)]
        if len(header) == len(other) and len(changed) == 1 and changed[0] in new:
            return changed[0]
    return None
