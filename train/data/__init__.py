"""From a data set on disk to cached latents."""
