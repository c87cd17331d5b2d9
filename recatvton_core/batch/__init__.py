"""`recatvton batch`: a catalogue through one or more ComfyUI servers. Nothing here imports torch."""
