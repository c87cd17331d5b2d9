"""The training run: its settings, objective, loop and files."""
