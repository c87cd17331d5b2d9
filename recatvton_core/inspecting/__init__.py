"""Does the person in a picture wear a given garment? This finds gross failures, and does not grade beauty."""
