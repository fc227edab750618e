"""An engine's state as versioned JSON. It holds what cannot be derived; every index is built again."""
