"""Who goes next, and onto which node."""
