"""What the broker of tests/kafka/conftest.py accepts."""

USER = "ann"
PASSWORD = "correct-horse"
KEY_PASSWORD = "battery-staple"
