"""Everything that imports ComfyUI: thin nodes, and the adapter that makes our UNet a native MODEL."""
