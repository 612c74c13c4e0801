"""Other programs that do our jobs, set up as well as we know how."""
