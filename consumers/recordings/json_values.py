"""Finding where one JSON value ends, and where reading can go on after a broken one."""

import json
import re

from consumers.recordings.cursor import Cursor
from consumers.recordings.records import TOO_DEEP, TOO_LARGE, Fault

# Only the end is wanted, so numbers of any length are left unconverted.
_find_end = json.JSONDecoder(parse_int=len, parse_float=len).raw_decode
_LONGEST_TOKEN = 12
_LONGEST_KEY = 256
_NEXT_MEMBER = re.compile(r'\s*,\s*"[^"\n]*"\s*:')
_CLOSED_EARLY = Fault("invalid_json", "not valid JSON: a closing brace too many")
_WORD = re.compile(r"[^,{\]\n]*")
_MEMBER_OR_INDENTED = re.compile(r'\s*"[^"]*"\s*:|[ \t]+[^{\s]')


def value_length(cursor: Cursor, most: int) -> int | Fault:
    """Reads on until the value at the cursor is whole, without moving past it."""
    while True:
        held = len(cursor.text) - cursor.position
        try:
            end = _find_end(cursor.text, cursor.position)[1]
        except RecursionError:
            return TOO_DEEP
        except json.JSONDecodeError as error:
            rest = cursor.text[error.pos : error.pos + _LONGEST_TOKEN]
            may_go_on = error.msg.startswith("Unterminated") or (len(rest) < _LONGEST_TOKEN and "\n" not in rest)
            if may_go_on and held > most:
                return TOO_LARGE
            # A long value doubles what is held, so that it is scanned only a few times.
            if not (may_go_on and cursor.read_more(held if held > 65_536 else 1)):
                return _syntax_fault(cursor, error, may_go_on)
        else:
            length = end - cursor.position
            is_number = cursor.text[end - 1].isdigit()
            if not (is_number and end == len(cursor.text) and held <= most and cursor.read_more()):
                return _CLOSED_EARLY if _closed_early(cursor, length) else length


def _closed_early(cursor: Cursor, length: int) -> bool:
    """Whether a value of several lines ends in the middle of one, with more members behind it."""
    newline = cursor.text.rfind("\n", cursor.position, cursor.position + length)
    if newline < 0 or cursor.text[newline : cursor.position + length].lstrip() == "}":
        return False
    if (missing := cursor.position + length + _LONGEST_KEY - len(cursor.text)) > 0:
        cursor.read_more(missing)
    return bool(_NEXT_MEMBER.match(cursor.text, cursor.position + length))


def _syntax_fault(cursor: Cursor, error: json.JSONDecodeError, is_at_end: bool) -> Fault:
    if is_at_end and (error.msg.startswith("Unterminated") or error.pos == len(cursor.text)):
        return Fault("invalid_json", "not valid JSON: the record is cut off")
    if cursor.text[error.pos] in "\r\n":
        return Fault("invalid_json", "not valid JSON: the line ends inside a string")
    lines_down = cursor.text.count("\n", cursor.position, error.pos)
    place = f"line {cursor.line + lines_down}" if lines_down else f"byte {error.pos - cursor.position + 1}"
    return Fault("invalid_json", f"not valid JSON: {error.msg.removesuffix(' at').lower()} at {place}")


def skip_broken(cursor: Cursor, *, in_array: bool) -> bool:
    """Skips a record that has a fault. False if it is cut off, so that no comma will follow it.

    Its brackets cannot be trusted beyond its line. A record printed over several lines ends where the indentation does.
    """
    opens = cursor.text[cursor.position] in "{["
    behind = cursor.line_behind()
    if in_array and opens and cursor.skip_brackets():
        return True
    if in_array and not opens and behind.strip() and (word := _WORD.match(cursor.line_ahead(), 1)):
        cursor.skip(cursor.position + word.end())
        return True
    cursor.skip_line()
    while not (line := cursor.line_ahead()).strip() and line.endswith("\n"):
        cursor.skip_line()
    if not _MEMBER_OR_INDENTED.match(line):
        return False
    own = len(behind) - len(behind.lstrip()) if opens or in_array else 0
    while line := cursor.line_ahead():
        content = line.lstrip(" \t")
        depth = len(line) - len(content)
        if depth <= own and content.startswith(("{", "[")):
            break
        if depth < own and content.startswith("]"):
            break
        if depth <= own and content.startswith("}"):
            cursor.skip(cursor.position + depth + 1)
            return True
        cursor.skip_line()
    return False
