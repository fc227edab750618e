"""The wire formats as JSON Schema and AsyncAPI, generated from the models."""
