"""The faults that no retry mends."""


class CannotContinue(Exception):
    """Going on would lose or repeat something. The message says what is wrong and what to do."""
