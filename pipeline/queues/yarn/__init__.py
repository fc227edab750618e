"""YARN's Capacity Scheduler config."""
