"""The engine: a pure, synchronous function from ordered events to decisions."""
