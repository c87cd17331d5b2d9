"""The `recatvton-train` command."""
