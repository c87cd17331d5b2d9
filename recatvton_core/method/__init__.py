"""The paper's equations: the canvas, the noise, and the sampling presets."""
