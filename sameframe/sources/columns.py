"""Which column of someone's table holds which of our fields."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol
from unicodedata import normalize

from sameframe.schemas.errors import InputError
from sameframe.sources.text import check_decoded

Found = Mapping[str, Sequence[int]]  # each field's column; several, if the header repeats a name


class Row(NamedTuple):
    """One row of a table, and where it came from."""

    place: str  # such as "videos.csv, line 4"
    cells: dict[str, Any]  # by field, without those that are empty
    separator: str = ""  # of a text file


class Layout(Protocol):
    """What a reader needs to know of the table that is wanted."""

    def find(self, header: Sequence[str]) -> Found | None:
        """None if these names are not that table's header."""

    def advice(self, header: Sequence[str]) -> str:
        """For a file without one. `header` is the likeliest line, if any."""


@dataclass(frozen=True, eq=False)
class Columns:
    """A layout by names, in which letter case, spaces and punctuation do not count."""

    names: Mapping[str, Sequence[str]]  # each field's other names, best first
    needed: Sequence[Sequence[str]]  # a header has at least one field of each group
    given: Mapping[str, str] = field(default_factory=dict)  # the user's choices; "" for none

    def find(self, header: Sequence[str]) -> Found | None:
        found = self.among(header)
        return None if self._lacking(found) else found

    def among(self, header: Sequence[str]) -> Found:
        """The fields that these names hold, be they enough or not."""
        places: dict[str, list[int]] = {}
        for place, name in enumerate(header):
            places.setdefault(bare(name), []).append(place)
        chosen = {ours: bare(theirs) for ours, theirs in self.given.items() if theirs}
        free = places.keys() - {name for ours, name in chosen.items() if ours in self.names}
        for ours, others in self.names.items():
            if ours not in self.given:
                chosen[ours] = next((n for n in map(bare, (ours, *others)) if n in free), "")
        return {ours: places[name] for ours, name in chosen.items() if name and name in places}

    def advice(self, header: Sequence[str]) -> str:
        lacking = ", and ".join(self._lacking(self.among(header)))
        return f"it needs a column for {lacking}; name it so, or give --column FIELD=COLUMN"

    def _lacking(self, found: Found) -> list[str]:
        named = [f"{f} named {n!r}" for f, n in self.given.items() if n and f not in found]
        return named or [" or ".join(group) for group in self.needed if not found.keys() & group]


def bare(name: str) -> str:
    """The same for `Video ID`, `videoId` and `video_id`."""
    return "".join(filter(str.isalnum, normalize("NFKC", name).casefold())) or name.strip()


def picked(found: Found, values: Sequence[object]) -> dict[str, Any]:
    """A row's values by field. A row may end early."""
    cells: dict[str, Any] = {}
    for name, places in found.items():
        for place in places:
            if place >= len(values) or (value := values[place]) is None or value == "":
                continue
            if isinstance(value, str) and not value.isascii():
                check_decoded(f"`{name}`", value)
            if cells.setdefault(name, value) is not value and cells[name] != value:
                raise InputError(f"`{name}` is given twice, with different values")
    return cells
