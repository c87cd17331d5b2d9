"""The metrics, by kind. Light enough for `--help`."""

PAPER = ("ssim", "psnr", "lpips", "fid", "kid")
MASKED = ("garment_error", "garment_colour")  # need the masks
OF_SETS = ("fid", "kid", "dino")  # compare two sets rather than two pictures, so they suit unpaired tests
METRICS = (*PAPER, *MASKED, "dino")
