"""Questions answered by replaying events."""
