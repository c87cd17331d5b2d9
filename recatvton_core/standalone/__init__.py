"""Try-on without ComfyUI, on diffusers' VAE and schedulers."""
