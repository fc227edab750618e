"""Who must leave so that a request that is owed room gets it."""
