"""Write a full-size checkpoint of random weights in the released layout, for timing without the real ones."""

import argparse
from pathlib import Path

from .baseline import random_unet

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    random_unet().save_pretrained(parser.parse_args().folder)
