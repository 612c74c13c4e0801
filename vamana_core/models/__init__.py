"""Population models."""
