"""Reading, framing, masks and paste-back, on Pillow images. Nothing here imports torch."""
