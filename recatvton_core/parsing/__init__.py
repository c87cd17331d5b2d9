"""What each pixel of a photo shows, from our parser, a SegFormer or a label map."""
