"""How reading a file fails."""


class RecordingError(Exception):
    """A file cannot be used at all. The message is one line that names the file and the cause."""


class DamagedStreamError(Exception):
    """The rest of a file is lost, as when gzip is cut short. What came before it is good."""
