"""Try a whole test split on, in the form that the paper's protocol scores."""

import json
from contextlib import ExitStack
from dataclasses import asdict, dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any

from PIL import Image, ImageFilter
from tqdm.auto import tqdm

from recatvton_core import TryOn
from recatvton_core.atomic import replacing, sole_user, write_text
from recatvton_core.checkpoints.catalogue import OWN_PARSER
from recatvton_core.checkpoints.tensorfile import TensorFile
from recatvton_core.errors import TryOnError
from recatvton_core.hashing import digest, file_identity
from recatvton_core.imaging.files import save_image
from recatvton_core.imaging.pairs import FramedPair, Framer
from recatvton_core.imaging.pixels import to_image
from recatvton_core.method.presets import Sampling
from recatvton_core.sheets import Faults
from recatvton_core.standalone.finder import Finder
from recatvton_core.terms import Size

from ..data.completing import completed
from ..data.layouts import DataSet, Selection, read_data_set
from ..data.pairs import Pair
from ..data.provenance import trained_on
from ..data.vetting import framed_pairs, readable
from ..fitting.team import Team

REAL, MASKS, GARMENTS, RAW, PASTED = "real", "masks", "garments", "raw", "pasted"
PROTOCOL = "protocol.json"
JPEG_QUALITY = 75  # Pillow's default, with which CatVTON saves its results


@dataclass(frozen=True)
class ScoringProtocol:
    """Every choice that moves a score."""

    sampling: Sampling
    size: Size
    framing: str | None = None  # the data set's own
    seed: int = 0
    format: str = "jpeg"

    @property
    def suffix(self) -> str:
        return ".jpg" if self.format == "jpeg" else ".png"


@dataclass(frozen=True)
class Generating:
    """One model's run over one selection of pairs."""

    tryon: TryOn
    selection: Selection
    protocol: ScoringProtocol
    team: Team
    batch: int = 8
    parser: str = OWN_PARSER

    def for_test(self, test: str) -> "Generating":
        """The same for the test 'paired' or 'unpaired'."""
        return replace(self, selection=replace(self.selection, unpaired=test == "unpaired"))

    def into(self, out: Path, parsed: Path | None = None) -> DataSet:
        """Write each pair's reference, mask, garment, and result with and without paste-back. Resumes.

        The parser's masks and cut-outs are kept in `parsed`, by default inside `out`.
        """
        selection, protocol, team, faults = self.selection, self.protocol, self.team, Faults()
        data = read_data_set(selection, faults)
        framer = Framer(protocol.size, protocol.framing or data.framing, selection.cut_out)
        with ExitStack() as stack:
            with team.main_first():
                if team.is_main:
                    stack.enter_context(sole_user(out))
                finder, found = Finder(self.parser, self.tryon.device), parsed or out / "parsed"
                pairs = completed(readable(data.pairs, faults), found, framer.cuts_out, finder, faults)
                missing = [pair for pair in pairs if not (out / PASTED / (pair.name + protocol.suffix)).exists()]
                if team.is_main:
                    faults.stop_if_any(selection.data)
                    _claim(out, _facts(self.tryon, selection, data.kind, pairs, protocol) | {"framing": framer.framing})
            team.wait()  # every process has listed what is missing before any adds to it
            self._make_all(team.share(missing), framer, out)
            team.wait()
        return replace(data, pairs=pairs)

    def _make_all(self, pairs: list[Pair], framer: Framer, out: Path) -> None:
        faults, is_shown = Faults(), bool(pairs) and self.team.is_main
        named = ((pair.name, framed) for pair, framed in framed_pairs(pairs, framer, faults))
        with tqdm(desc="generating", total=len(pairs), unit="picture", disable=not is_shown) as bar:
            while chunk := dict(islice(named, self.batch)):
                faults.stop_if_any(self.selection.data)
                _make(self.tryon, chunk, self.protocol, out)
                bar.update(len(chunk))
        faults.stop_if_any(self.selection.data)


def leak_note(tryon: TryOn, pairs: list[Pair]) -> str | None:
    """A warning, if the weights were trained on some of these photos."""
    files = [tryon.checkpoint.sources[-1][0], *(lora.file for lora in tryon.checkpoint.loras)]
    seen = set().union(*(trained_on(file.metadata) for file in files))
    people, garments = (sum(mark in seen for mark in marks) for marks in zip(*map(Pair.marks, pairs), strict=True))
    if not (people or garments):
        return None
    name = "/".join(tryon.checkpoint.path.parts[-2:])
    return (
        f"{name} was trained on the person's photo of {people} of the {len(pairs)} test pairs, "
        f"and on the garment's of {garments}. Its scores are too good."
    )


def paste_as_published(person: Image.Image, mask: Image.Image, result: Image.Image) -> Image.Image:
    """CatVTON's blend. It reaches inside the mask, so it leaks true garment pixels into a paired test."""
    return Image.composite(result, person, mask.filter(ImageFilter.GaussianBlur(person.height // 50 | 1)))


def _make(tryon: TryOn, examples: dict[str, FramedPair], protocol: ScoringProtocol, out: Path) -> None:
    """Generate one batch, and write its files."""
    pictures = list(examples.values())
    condition = tryon.generator.encode_pairs(pictures)
    seeds = [int(digest(protocol.seed, name)[:15], 16) for name in examples]  # shared noise would narrow the set
    latents = tryon.generator.sample(condition, protocol.sampling, seeds)
    for name, (person, mask, garment), pixels in zip(examples, pictures, tryon.generator.decode(latents), strict=True):
        for folder, picture, suffix in ((REAL, person, ".png"), (MASKS, mask, ".png"), (GARMENTS, garment, ".jpg")):
            save_image(picture, out / folder / (name + suffix))
        raw = to_image(pixels)
        for folder, picture in ((RAW, raw), (PASTED, paste_as_published(person, mask, raw))):  # the last marks it done
            with replacing(out / folder / (name + protocol.suffix)) as scratch:
                picture.save(scratch, protocol.format, quality=JPEG_QUALITY)


def _facts(
    tryon: TryOn, selection: Selection, kind: str, pairs: list[Pair], protocol: ScoringProtocol
) -> dict[str, Any]:
    """All that decides a folder's pictures."""
    return {
        "data": kind,
        "split": selection.split,
        "unpaired": selection.unpaired,
        "pairs": len(pairs),
        "data_sha256": digest([pair.name for pair in pairs], [pair.fingerprint() for pair in pairs]),
        "weights_sha256": " ".join(tryon.checkpoint.checksums()),
        "vae_sha256": file_identity(TensorFile.open(tryon.vae_path).path),
        "precision": str(tryon.generator.vae.dtype),
        **asdict(protocol),
        "size": str(protocol.size),
    }


def _claim(out: Path, facts: dict[str, Any]) -> None:
    """Mark a folder as this protocol's. Refuses one that holds another's pictures."""
    if (out / PROTOCOL).exists():
        earlier = json.loads((out / PROTOCOL).read_bytes())
        if changed := [
            f"{name} was {earlier.get(name)} and is {now}" for name, now in facts.items() if earlier.get(name) != now
        ]:
            raise TryOnError(f"{out} holds another run: {'; '.join(changed)}. Choose another --out.")
    elif any((out / folder).exists() for folder in (REAL, MASKS, GARMENTS, RAW, PASTED)):
        raise TryOnError(f"{out} holds pictures that `generate` did not make. Choose another --out.")
    write_text(out / PROTOCOL, json.dumps(facts, indent=2))
