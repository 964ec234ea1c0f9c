"""The one form in which every format gives its rows."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import pyarrow as pa

from crimetopics.incidents.columns.choice import Choice


class Block(NamedTuple):
    """Some rows' columns by position, and how many more rows were too broken to split.

    Columns are text without nulls, except that coordinates may be floats.
    """

    columns: dict[int, pa.Array]
    malformed: int = 0


# Each block comes as a function, so that several can be split at once.
Blocks: TypeAlias = Iterator[Callable[[], Block]]


@dataclass(frozen=True)
class Table:
    """A file, sheet or layer of incidents."""

    choice: Choice
    # Gives the columns at these positions. It may be called once.
    blocks: Callable[[Sequence[int]], Blocks]
    # The digest of the file, which may be asked for after the last block.
    sha256: Callable[[], str]
    # Its sheet or layer, if the file has several.
    part: str = ""
