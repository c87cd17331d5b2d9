"""The text-free SD 1.5 inpainting UNet, with diffusers' parameter names."""
