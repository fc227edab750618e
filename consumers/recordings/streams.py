"""A file, pipe or standard input as chunks of UTF-8, whatever its compression and encoding."""

import codecs
import re
import sys
import zlib
from collections.abc import Callable, Iterator
from itertools import chain

from consumers.recordings.errors import DamagedStreamError, RecordingError

STANDARD_INPUT = "-"
_CHUNK_BYTES = 256 * 1024
_MAGIC_BYTES = 8
_GZIP = b"\x1f\x8b"
_PACKED = {
    b"PK\x03\x04": "zip",
    b"\x28\xb5\x2f\xfd": "zstd",
    b"\xfd7zXZ\x00": "xz",
    b"BZh9": "bzip2",
    b"\x04\x22\x4d\x18": "lz4",
}
# By its mark, or else by where the zero bytes of a first ASCII character stand.
_WIDE_ENCODINGS = (
    (rb"\xff\xfe\0\0|[^\0]\0\0\0", "utf-32-le"),
    (rb"\0\0\xfe\xff|\0\0\0[^\0]", "utf-32-be"),
    (rb"\xff\xfe|[^\0]\0[^\0]\0", "utf-16-le"),
    (rb"\xfe\xff|\0[^\0]\0[^\0]", "utf-16-be"),
)


def read_chunks(path: str, on_read: Callable[[int], None]) -> Iterator[bytes]:
    """A chunk is whatever has arrived, so a live pipe is followed. `on_read` runs before each wait for more."""
    magic, chunks = _peek(_stored_chunks(path, on_read))
    if magic.startswith(_GZIP):
        magic, chunks = _peek(_gunzipped(chunks))
    for mark, packing in _PACKED.items():
        if magic.startswith(mark):
            raise RecordingError(f"{path}: is packed with {packing}; unpack it into a pipe, or use gzip")
    for pattern, encoding in _WIDE_ENCODINGS:
        if re.match(pattern, magic):
            magic, chunks = _peek(_transcoded(chunks, encoding))
            break
    yield next(chunks).removeprefix(codecs.BOM_UTF8)
    yield from chunks


def _peek(chunks: Iterator[bytes]) -> tuple[bytes, Iterator[bytes]]:
    head = b""
    for chunk in chunks:
        head += chunk
        if len(head) >= _MAGIC_BYTES:
            break
    return head, chain([head], chunks)


def _stored_chunks(path: str, on_read: Callable[[int], None]) -> Iterator[bytes]:
    is_piped = path == STANDARD_INPUT
    if is_piped and sys.stdin is None:
        raise RecordingError("standard input is closed")
    try:
        file = open(0 if is_piped else path, "rb", buffering=0, closefd=not is_piped)  # noqa: SIM115
    except OSError as error:
        raise RecordingError(f"{path}: {error.strerror}") from None
    with file:
        count = 0
        while True:
            on_read(count)
            try:
                chunk = file.read(_CHUNK_BYTES)
            except OSError as error:
                raise RecordingError(f"{path}: {error.strerror}") from None
            if chunk is None:
                raise RecordingError(f"{path}: is set not to block, so its end cannot be told")
            if not chunk:
                return
            count = len(chunk)
            yield chunk


def _gunzipped(chunks: Iterator[bytes]) -> Iterator[bytes]:
    """Member after member, as `cat a.gz b.gz` leaves them. `gzip.GzipFile` would drop good data before a fault."""
    member = None
    for data in chunks:
        while data := data if member else data.lstrip(b"\0"):
            member = member or zlib.decompressobj(wbits=31)
            try:
                yield member.decompress(data, _CHUNK_BYTES)
            except zlib.error as error:
                raise DamagedStreamError(f"the gzip data is damaged ({error}); the rest of the file is lost") from None
            data, member = (member.unused_data, None) if member.eof else (member.unconsumed_tail, member)
    if member:
        yield member.flush()
        if not member.eof:
            raise DamagedStreamError("the gzip data is cut short; the rest of the file is lost")


def _transcoded(chunks: Iterator[bytes], encoding: str) -> Iterator[bytes]:
    # A lone surrogate passes as bad UTF-8, and so costs only its own record.
    decoder = codecs.getincrementaldecoder(encoding)("surrogatepass")
    try:
        for chunk in chunks:
            yield decoder.decode(chunk).encode(errors="surrogatepass")
        decoder.decode(b"", final=True)
    except UnicodeDecodeError as error:
        raise DamagedStreamError(f"not valid {encoding.upper()}: {error.reason}") from None
