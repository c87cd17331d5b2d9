"""The metrics, by kind. Light enough for `--help`."""

PAPER = ("ssim", "psnr", "lpips", "fid", "kid")
MASKED = ("garment_error", "garment_colour")  # need the masks
PERCEPTUAL = ("garment_features", "garment_detail")  # need them too. A blurred picture does not gain on these
HIGHER_IS_BETTER = ("ssim", "psnr")
OF_SETS = ("fid", "kid", "dino")  # compare two sets rather than two pictures, so they suit unpaired tests
METRICS = (*PAPER, *MASKED, *PERCEPTUAL, "dino")
