"""What compiling has to say about a config, bounded so that a verdict always fits a record."""

from collections.abc import Iterable

_LONGEST_LINE = 400
_BYTES_PER_LIST = 128 * 1024
_MOST_SUGGESTIONS = 200


class Unreadable(ValueError):
    """A fault after which the rest of the config cannot be read."""


class Remarks:
    def __init__(self, most: int) -> None:
        self._lines: dict[str, None] = {}
        self._most = most
        self._bytes = 0
        self._left_out = 0

    def __bool__(self) -> bool:
        return bool(self._lines)

    @property
    def full(self) -> bool:
        return len(self._lines) >= self._most or self._bytes >= _BYTES_PER_LIST

    def add(self, line: str) -> None:
        if self.full:
            self._left_out += 1
            return
        if len(line) > _LONGEST_LINE:  # The key is at the start and the fault at the end.
            line = f"{line[: _LONGEST_LINE // 2]}...{line[-_LONGEST_LINE // 2 :]}"
        line = "".join(char if char.isprintable() else ascii(char)[1:-1] for char in line)
        self._bytes += len(line.encode())
        self._lines[line] = None

    def lines(self) -> list[str]:
        return [*self._lines, *([f"... and {self._left_out} more"] if self._left_out else [])]


class Findings:
    def __init__(self) -> None:
        self.errors = Remarks(100)
        self.warnings = Remarks(200)
        self.ignored = Remarks(2000)
        self._suggestions = 0

    def error(self, where: str, fault: str) -> None:
        self.errors.add(f"{where}: {fault}")

    def warn(self, where: str, doubt: str) -> None:
        self.warnings.add(f"{where}: {doubt}")

    def ignore(self, key: str) -> None:
        self.ignored.add(key)

    def suggest(self, word: str, known: Iterable[str]) -> str | None:
        """The known word that this one most likely misspells. Comparing is slow, so only the first few get it."""
        self._suggestions += 1
        if self._suggestions > _MOST_SUGGESTIONS or len(word) > _LONGEST_LINE:
            return None
        from difflib import get_close_matches

        return next(iter(get_close_matches(word.lower(), list(known), n=1, cutoff=0.8)), None)


def quoted(text: str) -> str:
    return repr(text if len(text) <= 80 else f"{text[:80]}...")
