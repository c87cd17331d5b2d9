"""Rows as the paper prints them (arXiv 2511.18775v1). We have not reproduced them.

CatVTON's paired FID, KID and LPIPS on VITON-HD are as the authors have since corrected them.
"""

SCORE_NAMES = ("paired fid", "paired kid", "paired ssim", "paired lpips", "unpaired fid", "unpaired kid")

# Tables 1, 2 and 5, by data set and category.
QUALITY: dict[tuple[str, str], dict[str, tuple[float, ...]]] = {
    ("VITON-HD", "all"): {
        "CatVTON": (5.425, 0.411, 0.870, 0.057, 9.015, 1.091),
        "Leffa": (4.540, 0.050, 0.899, 0.048, 8.520, 0.320),
        "Re-CatVTON": (4.438, 0.010, 0.880, 0.047, 8.266, 0.517),
    },
    ("DressCode", "all"): {
        "CatVTON": (3.992, 0.818, 0.892, 0.046, 6.137, 1.403),
        "Leffa": (2.060, 0.070, 0.924, 0.031, 4.480, 0.620),
        "Re-CatVTON": (2.175, 0.062, 0.914, 0.031, 4.310, 0.628),
    },
    ("DressCode", "upper"): {
        "CatVTON": (7.40, 0.498, 0.933, 0.031, 11.81, 1.431),
        "Re-CatVTON": (6.17, 0.102, 0.939, 0.024, 10.82, 0.720),
    },
    ("DressCode", "lower"): {
        "CatVTON": (8.30, 1.104, 0.920, 0.037, 13.52, 2.741),
        "Re-CatVTON": (6.21, 0.196, 0.926, 0.029, 12.11, 1.375),
    },
    ("DressCode", "dress"): {
        "CatVTON": (7.66, 0.487, 0.862, 0.055, 10.90, 1.147),
        "Re-CatVTON": (6.45, 0.058, 0.872, 0.043, 10.63, 0.909),
    },
}

# Tables 6 and 7: 384x512, fp16, one H200.
EFFICIENCY = {
    "parameters (M)": 859.54,
    "GFLOPs without attention products": 973.99,
    "s per image": 1.3,
    "peak GiB": 2.26,
}
