"""Primordial black holes, after Wong et al. (arXiv:2011.01865)."""
