"""The adapter between the core and ComfyUI: its model, sampling, VAE, folders and tensors."""
