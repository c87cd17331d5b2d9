"""Everything wrong with a set of inputs, so that one run reports it all."""

import re
from collections import defaultdict

from ..errors import TryOnError
from ..wording import counted, first_few

_LISTED = 20  # more are summed up by kind
_PARTICULARS = re.compile(r"\S*[/\\]\S*|'[^']*'|\d+")  # paths, quoted cells and numbers


class Faults:
    """A list of problems, each with its line."""

    def __init__(self) -> None:
        self.found: list[tuple[int, str]] = []  # each with its line, or 0

    def add(self, line: int, message: object) -> None:
        self.found.append((line, str(message)))

    def listing(self) -> str:
        """Every fault, in the order of their lines."""
        return "\n".join(_located(*fault) for fault in sorted(dict.fromkeys(self.found), key=lambda fault: fault[0]))

    def summary(self) -> str:
        """The listing if it is short, or else one example of each kind."""
        if len(self.found) <= _LISTED:
            return self.listing()
        kinds = defaultdict(list)
        for line, message in sorted(self.found):
            kinds[_PARTICULARS.sub("", message)].append((line, message))
        lines = []
        for first, *others in sorted(kinds.values(), key=len, reverse=True)[:_LISTED]:
            where = f" (line {first_few([str(line) for line, _ in others])})" if others and first[0] else ""
            lines.append(_located(*first) + (f" And {len(others):,} more like it{where}." if others else ""))
        if len(kinds) > _LISTED:
            lines.append(f"  And {counted(len(kinds) - _LISTED, 'other kind')}.")
        return "\n".join(lines)

    def stop_if_any(self, source: object, advice: str = "", in_full: bool = False) -> None:
        """Raise one error that tells of them all, if there are any."""
        if self.found:
            problems, listed = counted(len(self.found), "problem"), self.listing() if in_full else self.summary()
            raise TryOnError(f"{source} has {problems}, so nothing was started:\n{listed}\n{advice}".rstrip())


def _located(line: int, message: str) -> str:
    return f"  line {line}: {message}" if line else f"  {message}"
