"""Rules about where a request may run, and the counts that they read."""
