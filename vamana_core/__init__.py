"""The numerics of population inference: arrays in, arrays out."""
