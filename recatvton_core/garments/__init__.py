"""From any photo of a garment to its outline, its category, and the product photo that the model is shown."""
