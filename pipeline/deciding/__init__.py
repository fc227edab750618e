"""Works off what the facts left to decide, until nothing more can be decided."""
