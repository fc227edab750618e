"""The long-running consumers: shards, journal and snapshots."""
