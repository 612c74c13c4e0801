"""The block sampler, its convergence checks and the evidence."""
