"""The built-in demo: drawn figures and garments, and a tiny model trained on them."""
