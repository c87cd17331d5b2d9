"""A row keeps its file's name from run to run, whichever other rows come, go or share its product number."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from os.path import splitext
from typing import NamedTuple

from ..errors import log
from ..wording import counted, first_few
from .file_names import same_file_key
from .plan import Item


class Name(NamedTuple):
    """A stem that some row has been given."""

    stem: str
    identity: str
    pair: str
    rejections: int = 0


def settle_names(
    items: Sequence[Item], known: Mapping[str, Name], made_before: Callable[[Item], bool]
) -> tuple[list[Item], list[Name]]:
    """The items with their files, and the names to remember. `known` is by each stem's `same_file_key`.

    `made_before` says whether the folder has that item under that file, though it remembers no name for it.
    """
    rows = {item.identity: item for item in items}
    given = {name.identity: name for name in known.values() if name.identity in rows}
    taken = {same_file_key(name.stem) for name in given.values()}

    def give(item: Item, stem: str, rejections: int = 0) -> None:
        given[item.identity] = Name(stem, item.identity, item.pair, rejections)
        taken.add(same_file_key(stem))

    def waiting() -> list[Item]:
        return [rows[identity] for identity in sorted(rows.keys() - given.keys())]

    # A row whose seed, mask or category was edited is still that row.
    free = defaultdict(list)
    for key in sorted(known.keys() - taken):
        free[key.partition("~")[0], known[key].pair].append(known[key])
    for item in waiting():
        if earlier := free[same_file_key(_plain(item)), item.pair]:
            name = earlier.pop(0)
            give(item, name.stem, name.rejections)
        else:
            stems = (stem for stem in (_marked(item), _plain(item)) if same_file_key(stem) not in taken)
            if found := next((stem for stem in stems if made_before(_filed(item, stem))), None):
                give(item, found)

    # Every new row of a clash is marked, so that no name depends on the rows' order.
    claims = Counter(same_file_key(_plain(item)) for item in waiting())
    clashing = {item.identity for item in waiting() if (key := same_file_key(_plain(item))) in taken or claims[key] > 1}
    for item in waiting():
        give(item, _marked(item) if item.identity in clashing else _plain(item))
    if clashing:
        lines = [str(item.row.line) for item in items if item.identity in clashing and item.row.line]
        where = f" (line {first_few(lines, 6)})" if lines else ""
        log.warning("The file names of %s%s clash, so each gets a ~ suffix.", counted(len(clashing), "row"), where)
    return [_filed(item, given[item.identity].stem) for item in items], list(given.values())


def _plain(item: Item) -> str:
    return splitext(item.file)[0]


def _marked(item: Item) -> str:
    return f"{_plain(item)}~{item.identity[:12]}"


def _filed(item: Item, stem: str) -> Item:
    return replace(item, file=stem + splitext(item.file)[1])
