"""Networks that stand in for simulations. Only `flow_training` and `rate_training` import JAX."""
