"""What is derived from a fit's draws."""
