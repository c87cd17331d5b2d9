"""Label maps of made-up people, and parsers saved as the hub's are."""

import json

import numpy as np
import torch
from PIL import Image, ImageDraw

from recatvton_core.parsing.schemes import LABELS

NUMBERS = {  # written out from each data set's documentation
    "lip": {
        "hair": 2,
        "face": 13,
        "neck": 10,
        "top": 5,
        "dress": 6,
        "pants": 9,
        "arms": (14, 15),
        "hands": (14, 15),
        "legs": 16,
        "feet": 18,
    },
    "atr": {
        "hair": 2,
        "face": 11,
        "neck": 11,
        "top": 4,
        "dress": 7,
        "pants": 6,
        "arms": (14, 15),
        "hands": (14, 15),
        "legs": 12,
        "feet": 9,
    },
    "fashn": {
        "hair": 2,
        "face": 1,
        "neck": 16,
        "top": 3,
        "dress": 4,
        "pants": 6,
        "arms": (12, 12),
        "hands": (13, 13),
        "legs": 14,
        "feet": 15,
    },
}


def figure(scheme="fashn", sleeves=0.3, trousers=1.0, dress=False, crossed=False, barefoot=False):
    """A 300x600 label map, and each part's region."""
    kinds = Image.new("L", (300, 600))
    pen, names = ImageDraw.Draw(kinds), [("background", 0)]

    def kind(name, side=0):
        names.append((name, side))
        return len(names) - 1

    pen.ellipse((118, 20, 182, 85), kind("hair"))
    pen.rectangle((138, 90, 162, 115), kind("neck"))
    pen.ellipse((125, 38, 175, 100), kind("face"))
    for x in (106, 156):
        pen.rectangle((x, 290, x + 38, 550), kind("legs"))
        pen.rectangle((x, 551, x + 38, 580), kind("bare feet" if barefoot else "feet"))
        if not dress:
            pen.rectangle((x, 270, x + 38, 270 + 280 * trousers), kind("pants"))
    pen.rectangle((106, 270, 194, 320), kind("pants"))
    pen.rectangle((102, 112, 198, 420 if dress else 270), kind("dress" if dress else "top"))
    for side, sign in enumerate((-1, 1)):
        shoulder, elbow = np.array((150 + 56 * sign, 122)), np.array((150 + 66 * sign, 215))
        wrist = np.array((150 - 22 * sign, 200 + 34 * side) if crossed else (150 + 78 * sign, 300))
        tip = wrist + 28 * (wrist - elbow) / np.linalg.norm(wrist - elbow)
        pen.line([tuple(point) for point in (shoulder, elbow, wrist)], kind("arms", side), 22, "curve")
        cuff = [shoulder, elbow, wrist] if sleeves == 1 else [shoulder, shoulder + 2 * sleeves * (elbow - shoulder)]
        pen.line([tuple(point) for point in cuff], kind("dress" if dress else "top"), 26, "curve")
        pen.line([tuple(wrist), tuple(tip)], kind("hands", side), 20)
    numbers = NUMBERS[scheme] | {"bare feet": NUMBERS[scheme]["feet" if scheme == "fashn" else "legs"]}
    table = [np.broadcast_to(numbers.get(name, 0), 2)[side] for name, side in names]
    regions = {
        part: np.isin(kinds, [i for i, (name, _) in enumerate(names) if name.endswith(part)])
        for part in NUMBERS[scheme]
    }
    return kinds.point([int(number) for number in table] + [0] * (256 - len(table))), regions


def save_parser(folder, scheme="fashn", sees=None, spread=0.3):
    """A small SegFormer. With `sees`, it gives that label to every pixel."""
    from transformers import SegformerConfig, SegformerForSemanticSegmentation

    names = LABELS.get(scheme, scheme).split()
    if scheme == "atr":
        names = [
            name.replace("left", "left-").replace("right", "right-").replace("upper", "upper-").capitalize()
            for name in names
        ]
    torch.manual_seed(0)
    sizes = {"hidden_sizes": [8] * 4, "depths": [1] * 4, "num_attention_heads": [1] * 4, "decoder_hidden_size": 8}
    network = SegformerForSemanticSegmentation(
        SegformerConfig(id2label=dict(enumerate(names)), initializer_range=spread, **sizes)
    ).eval()
    if sees:
        network.decode_head.classifier.bias.data[names.index(sees)] = 1e4
    network.save_pretrained(folder)
    if scheme == "atr":
        settings = {"feature_extractor_type": "SegformerFeatureExtractor", "size": 512, "resample": 2}
        (folder / "preprocessor_config.json").write_text(json.dumps(settings))
    return network
