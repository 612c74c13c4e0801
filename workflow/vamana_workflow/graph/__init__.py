"""The jobs that make up a study's graph."""
