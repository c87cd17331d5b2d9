"""One run over a plan: check the servers, make what is missing, and report."""

import json
import threading
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from tqdm.auto import tqdm

from ..checkpoints.catalogue import OWN_PARSER
from ..errors import TryOnError, counted, log
from ..hashing import digest
from ..imaging.files import save_image
from ..terms import Size
from . import report
from .dispatch import Dispatcher
from .makers import AsExported, FramingHere, Maker, Result
from .plan import Item
from .preflight import batch_size, check_servers
from .record import FAILED, FILE, PENDING, Outcome, Record
from .server import DEFAULT_SERVER, Server
from .workflow import SHIPPED, Workflow, node


@dataclass(frozen=True)
class Limits:
    batch: int | None = None  # rows per job; by default, what suits each server
    deadline: float = 1800  # seconds that a job may run
    patience: float = 120  # seconds to wait for a server to come back


def run_batch(
    items: Sequence[Item],
    out: Path,
    workflow: Workflow,
    addresses: Sequence[str] = (DEFAULT_SERVER,),
    limits: Limits | None = None,
) -> Counter[str]:
    """Returns how many rows ended with each status."""
    limits = limits or Limits()
    servers = list(
        {server.url: server for server in (Server(each, deadline=limits.deadline) for each in addresses)}.values()
    )
    weights = check_servers(servers, workflow)
    settings = workflow.inputs(workflow.encoder)
    size = weights.card.size
    if workflow.path == SHIPPED:
        size = Size(settings["width"] or size.width, settings["height"] or size.height)
    given = {item.category for item in items}
    for category in given:
        weights.card.warn_if_unsuited(size, category)
    maker: Maker = AsExported(workflow)
    if workflow.path == SHIPPED:
        maker = FramingHere(workflow, size, settings["framing"], settings.get("cut_out", True))
    if not (out / FILE).exists() and (
        theirs := [name for name in (report.TABLE, report.GALLERY) if (out / name).exists()]
    ):
        raise TryOnError(f"{out} already holds {theirs[0]}, which no run made. Choose another --out.")

    with Record.open(out) as record:
        hashes = record.content_hashes(
            {path for item in items for path in (*item.subject[:2], item.row.garment) if path}
        )
        method = digest(_pixel_settings(workflow), weights.identity, *record.replaced(weights.loras))
        missing = record.claim({item.file: _recipe(item, hashes, method) for item in items})
        todo = list({item.file: item for item in items if item.file in missing}.values())
        log.info("%s, %d to make.", counted(len(items), "row"), len(todo))
        for server in servers:
            server.client = record.client
            server.cancel_leftovers()
            if todo and weights.loras:
                server.forget_models()
        batches = {server: (limits.batch or batch_size(server, size)) if maker.batches else 1 for server in servers}
        thumbnails = report.Thumbnails(out, hashes)
        try:
            _make(todo, batches, maker, record, thumbnails, limits.patience)
        finally:
            outcomes = record.outcomes()
            report.write_gallery(items, outcomes, thumbnails)
            for category in {outcomes[item.file].category for item in items} - given - {None}:
                weights.card.warn_if_unsuited(size, category)
            _summarise([outcomes[item.file] for item in items])
            with record.rewriting(out / report.TABLE):
                report.write_table(out, items, outcomes)
    return Counter(outcomes[item.file].status for item in items)


def _make(
    todo: list[Item],
    batches: dict[Server, int],
    maker: Maker,
    record: Record,
    thumbnails: report.Thumbnails,
    patience: float,
) -> None:
    counting = threading.Lock()

    def save(item: Item, result: Result) -> None:
        picture = result.finish()
        record.saving(item.file, result.category)
        save_image(picture, record.folder / item.file)
        thumbnails.add(item, picture)
        record.done(item.file)
        with counting:
            bar.update()

    def fail(items: Sequence[Item], error: str) -> None:
        record.failed([item.file for item in items], error)
        for item in items[: report.PER_PAGE]:  # when every server is gone, that may be thousands
            thumbnails.add(item, None)
        with counting:
            bar.update(len(items))

    with tqdm(total=len(todo), unit="picture", smoothing=0.02, disable=not todo) as bar:
        Dispatcher(maker, save, fail, patience).run(todo, batches)


def _summarise(outcomes: list[Outcome]) -> None:
    for error, rows in Counter(error for status, error, _ in outcomes if status == FAILED).most_common(3):
        log.info("%s failed: %s", counted(rows, "row"), error)
    if left := sum(status == PENDING for status, *_ in outcomes):
        log.info("Stopped with %s left. Run the same command again to resume.", counted(left, "row"))


def _recipe(item: Item, hashes: dict[Path, str], method: str) -> str:
    """A digest of everything that decides the row's pixels."""
    person, mask, category = item.subject
    return digest(hashes[person], hashes[item.row.garment], mask and hashes[mask], category, item.seed, method)


def _pixel_settings(workflow: Workflow) -> str:
    """The workflow, less what every row replaces and what changes only its speed."""
    plain = workflow.copy()
    plain.set_seed(0)
    for key in (plain.person, plain.garment):
        plain.graph[key] = node("LoadImage")  # every loader reads our uploads alike
    plain.inputs(plain.only("ReCatLoader")).pop("compile", None)
    if plain.path == SHIPPED:  # records know the default parser by the name that it had in format version 1
        mask = plain.inputs(plain.only("ReCatMask"))
        mask["parser"] = "fashn-human-parser" if mask["parser"] == OWN_PARSER else f"chosen: {mask['parser']}"
    return json.dumps(plain.graph, sort_keys=True)
