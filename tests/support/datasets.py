"""Tiny data sets in the layouts of the real ones, and caches that need no VAE."""

import torch

from recatvton_core.demo.drawing import draw
from recatvton_train.data.cache import PLANES, Cache, Contents

TINY = ["--init", "random", "--widths", "16", "32", "--layers", "1", "--heads", "2", "--groups", "4"]
QUIET = ["--validate-every", "0", "--device", "cpu"]


def put(image, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    image.save(path)


def viton_hd(root, count=3, split="train"):
    root = root / "zalando-hd-resized"
    names = [f"{index:05}_00" for index in range(count)]
    for index, name in enumerate(names):
        person, garment, mask = draw(index)
        put(person, root / split / "image" / f"{name}.jpg")
        put(garment, root / split / "cloth" / f"{name}.jpg")
        put(mask.convert("RGB"), root / split / "agnostic-mask" / f"{name}_mask.png")
    lines = (f"{name}.jpg {other}.jpg\n" for name, other in zip(names, names[1:] + names[:1], strict=True))
    (root / f"{split}_pairs.txt").write_text("".join(lines))
    return root


def dresscode(root):
    for index, folder in enumerate(root / name for name in ("upper_body", "lower_body", "dresses")):
        numbers = (2 * index, 2 * index + 1)
        for number in numbers:
            person, garment, mask = draw(number)
            put(person, folder / "images" / f"{number:06}_0.jpg")
            put(garment, folder / "images" / f"{number:06}_1.jpg")
            put(mask, folder / "agnostic_masks" / f"{number:06}_0.png")
        for listing, garments, gap in (
            ("train_pairs.txt", numbers, "\t"),
            ("test_pairs_paired.txt", numbers, " "),
            ("test_pairs_unpaired.txt", numbers[::-1], " "),
        ):
            lines = (f"{a:06}_0.jpg{gap}{b:06}_1.jpg\r\n" for a, b in zip(numbers, garments, strict=True))
            (folder / listing).write_bytes("".join(lines).encode())
    return root


def random_cache(folder, count=10, fill=None):
    planes = torch.randn(count, PLANES, 4, 3, generator=torch.Generator().manual_seed(0))
    planes[:, -1] = planes[:, -1] > 0
    keys = [str(index) for index in range(count)]
    with Cache.open(folder, create=True) as cache:
        cache.begin({})
        cache.add(keys, planes if fill is None else planes.fill_(fill))
        cache.finish(Contents("24x32", ["upper"], keys, keys, [str(index // 2) for index in range(count)]))
    return folder
