"""From a photo, a label map or a rough outline to the loose mask that the model was trained on."""
