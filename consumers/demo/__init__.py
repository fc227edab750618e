"""A short story, told through the real service on the in-process bus."""
