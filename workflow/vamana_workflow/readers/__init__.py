"""One module for each layout of input file."""
