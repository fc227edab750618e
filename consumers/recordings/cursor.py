"""A position in a stream of text that is never held whole."""

import re
from collections.abc import Iterator

from consumers.recordings.errors import DamagedStreamError

_SPACE = re.compile(r"(?:[ \t\r\n\x1e]+|\xef\xbb\xbf)*")  # With the marks that `cat` and `jq --seq` leave behind.
_TOKEN = re.compile(r'[\[{]+|[\]}"\n]')
_STRING_BODY = re.compile(r'(?:[^"\\\n]++|\\.)*+')
_LOOK_AHEAD = 256


class Cursor:
    """`text` is Latin-1, one character a byte, so that a slice of it is the record's own bytes."""

    def __init__(self, chunks: Iterator[bytes], keep: int) -> None:
        self.text = ""
        self.position = 0
        self.line = 1
        self.damage: str | None = None
        """Why the stream ended early."""
        self._chunks = chunks
        self._keep = keep
        self._skipped = bytearray()

    def read_more(self, at_least: int = 1) -> bool:
        """False at the end of the stream. Moves `position`, since it drops what is behind."""
        parts, count = [], 0
        try:
            for chunk in self._chunks:
                parts.append(chunk.decode("latin-1"))
                count += len(chunk)
                if count >= at_least:
                    break
        except DamagedStreamError as error:
            self.damage = str(error)
        if count:
            kept = min(self.position, _LOOK_AHEAD)  # Enough to tell the indentation.
            self.text = "".join([self.text[self.position - kept :], *parts])
            self.position = kept
        return count > 0

    def take(self, end: int) -> bytes:
        raw = self.text[self.position : end].encode("latin-1")
        self.line += raw.count(b"\n")
        self.position = end
        return raw

    def next_character(self) -> str:
        """Moves over white space. Empty at the end of the stream."""
        while True:
            self.take(self._end_of(_SPACE))
            ahead = self.text[self.position : self.position + 3]
            if ahead not in ("", "\xef", "\xef\xbb") or not self.read_more():
                return ahead[:1]

    def line_behind(self) -> str:
        """The end of what stands before the position on its line."""
        before = self.text[max(0, self.position - _LOOK_AHEAD) : self.position]
        return before.rpartition("\n")[2].removeprefix("\xef\xbb\xbf")

    def line_ahead(self) -> str:
        """The start of what remains of this line."""
        while True:
            line, newline, _ = self.text[self.position : self.position + _LOOK_AHEAD].partition("\n")
            if newline or len(line) == _LOOK_AHEAD or not self.read_more():
                return line + newline

    def skip(self, end: int) -> None:
        self._skipped += self.take(end)[: self._keep - len(self._skipped)]

    def skipped(self) -> bytes:
        """The start of what was skipped since the last call."""
        raw = bytes(self._skipped)
        self._skipped.clear()
        return raw

    def skip_line(self) -> None:
        while (end := self.text.find("\n", self.position)) < 0:
            self.skip(len(self.text))
            if not self.read_more():
                return
        self.skip(end + 1)

    def skip_brackets(self) -> bool:
        """Skips to the bracket that closes the one here. False, at the end of the line, if it is not on this one."""
        depth = 0
        while True:
            token = _TOKEN.search(self.text, self.position)
            if token is None:
                self.skip(len(self.text))
                if not self.read_more():
                    return False
            elif token[0] == "\n":
                self.skip(token.start())
                return False
            else:
                self.skip(token.end())
                if token[0] == '"':
                    self._skip_string()
                    continue
                depth += -1 if token[0] in "]}" else len(token[0])
                if depth <= 0:
                    return True

    def _skip_string(self) -> None:
        while True:
            self.skip(self._end_of(_STRING_BODY))
            if self.text.startswith('"', self.position):
                self.skip(self.position + 1)
                return
            if self.text[self.position : self.position + 2] not in ("", "\\") or not self.read_more():
                return

    def _end_of(self, run: re.Pattern[str]) -> int:
        match = run.match(self.text, self.position)
        return match.end() if match else self.position
