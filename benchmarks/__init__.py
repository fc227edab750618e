"""Workloads, and the table that `make bench` prints."""
