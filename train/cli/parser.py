"""`recatvton-train parser`."""

import argparse
from pathlib import Path

from recatvton_core.cli.runner import Commands, add_command

from . import options as shared


def register(commands: Commands) -> None:
    parser = add_command(commands, "parser", train_parser)
    parser.add_argument("--street", type=Path, required=True, metavar="DIR", help="the Clothing Co-Parsing set")
    parser.add_argument("--home", type=Path, required=True, metavar="DIR", help="the clothing dataset")
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="for the labels and head.safetensors")
    parser.add_argument("--steps", type=shared.positive, default=2200, help="default: 2200")
    parser.add_argument("--device", help="cuda, mps or cpu (default: the best there is)")


def train_parser(options: argparse.Namespace) -> None:
    """Train the head of the built-in parser from the two public sets of photos."""
    import torch

    from recatvton_core.checkpoints.catalogue import BACKBONE, OWN_PARSER_FILE
    from recatvton_core.checkpoints.store import Store
    from recatvton_core.checkpoints.tensorfile import write_tensors
    from recatvton_core.errors import TryOnError
    from recatvton_core.parsing.network import Backbone
    from recatvton_core.standalone.devices import pick_device, pick_dtype

    from ..parser import home, street
    from ..parser.fitting import fit_head

    out = options.out / OWN_PARSER_FILE.name
    if out.exists():
        raise TryOnError(f"{out} already exists. Move it away to train again with the same labels.")
    device = pick_device(options.device)
    garments = home.read_home_photos(options.home, options.out / "labels" / "home")
    people = street.label_street_photos(options.street, options.out / "labels" / "street")
    dtype = pick_dtype("auto", device) if device.type == "cpu" else torch.float32  # fp16 would need loss scaling
    backbone = Backbone(Store().locate(BACKBONE)).to(device, dtype)
    home.label_home_photos(garments, backbone)
    head = fit_head([item for item in people if not street.is_held_out(item.photo)] + garments, backbone, options.steps)
    write_tensors(out, head.half().cpu().state_dict(), {"format": "pt"})
    print(out)
