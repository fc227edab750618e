"""The service on a real broker on loopback, with transactions: `python -m benchmarks.kafka`."""
