"""Run from the checkout: `python -m benchmarks.inference`, and likewise the others."""
