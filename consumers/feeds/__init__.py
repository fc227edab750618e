"""Sources that turn a cluster's own API into events."""
