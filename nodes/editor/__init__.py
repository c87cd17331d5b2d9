"""The nodes that people use in the editor."""
