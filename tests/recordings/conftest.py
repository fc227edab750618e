import pytest

from consumers.recordings import streams
from consumers.recordings.reading import read_events


@pytest.fixture(params=[256 * 1024, 7], ids=["whole", "trickled"])
def read(request, tmp_path, monkeypatch):
    """Reads the given contents as the files `0`, `1`..., in large chunks and as a slow pipe delivers them."""
    monkeypatch.chdir(tmp_path)

    def read(*contents, **options):
        for index, content in enumerate(contents):
            (tmp_path / str(index)).write_bytes(content.encode() if isinstance(content, str) else content)
        is_small = sum(map(len, contents)) < 100_000
        monkeypatch.setattr(streams, "_CHUNK_BYTES", request.param if is_small else 65_536)
        return list(read_events([str(index) for index in range(len(contents))], **options))

    return read
