"""The one way from a user's pictures to the model's input: read them, find the clothes, frame, and encode."""
