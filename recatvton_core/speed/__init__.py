"""Acceleration, applied to the model from outside. Nothing here changes a result beyond rounding."""
