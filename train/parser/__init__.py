"""Train the head of our own parser: label the photos, make varied views of them, and fit."""
