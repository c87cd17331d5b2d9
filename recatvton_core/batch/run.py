"""One run over a plan: check the servers, make what is missing, and report."""

import threading
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from ..errors import TryOnError, log
from ..hashing import digest
from ..imaging.pairs import Framer
from ..wording import counted
from .connection import DEFAULT_SERVER
from .file_names import OUTDATED, REJECTED
from .gallery import GALLERY, Gallery
from .input_files import require_outside
from .ledger import FAILED, PENDING, Ledger, Outcome
from .makers import AsExported, FramingHere, Maker
from .outfits import WithOutfits
from .plan import Plan
from .preflight import ServerWeights, batch_size, check_servers, require_same_weights, weights_question
from .production import Production
from .record import RECORD_FILE, Record
from .rejects import apply_rejects
from .server import Server
from .table import TABLE, report_rows, write_table
from .workflow import Workflow


@dataclass(frozen=True)
class Options:
    """How a run goes about its work."""

    servers: Sequence[str] = (DEFAULT_SERVER,)
    checks: bool = True
    retakes: int = 0  # other seeds to try for a result that fails its check
    rejects: Path | None = None
    batch: int | None = None  # rows per job; by default, what suits each server
    deadline: float = 1800  # seconds that a job may run
    patience: float = 120  # seconds to wait for a server to come back


def run_batch(plan: Plan, out: Path, workflow: Workflow, options: Options) -> list[Outcome]:
    """Make whatever `out` lacks of the plan, and write its reports. Returns each row's outcome."""
    require_own_folder(plan, out)
    servers = list(
        {each.url: each for each in (Server(url, deadline=options.deadline) for url in options.servers)}.values()
    )
    weights = check_servers(servers, workflow)
    for category in {item.category for item in plan.items}:
        weights.card.warn_if_unsuited(workflow.working_size(weights.card), category)

    with Record.open(out) as record:
        record.put_note(weights_note(workflow), weights)
        ledger = Ledger(plan, record, workflow, weights)
        if restored := ledger.bring_back():
            log.info("Brought %s back from %s.", counted(restored, "picture"), out / OUTDATED)
        if options.rejects:
            log.info("Moved %s to %s.", counted(apply_rejects(options.rejects, ledger), "picture"), out / REJECTED)
        log.info("%s, %d to make. Watch it in %s", counted(len(plan.items), "row"), len(ledger.missing), out / GALLERY)
        gallery, stop = Gallery(ledger), threading.Event()
        gallery.write()
        write_table(ledger)
        try:
            with ThreadPoolExecutor(1) as background:
                thumbnails = background.submit(gallery.catch_up, stop)
                try:
                    _production(ledger, gallery, servers, workflow, weights, options).run(options.retakes)
                    thumbnails.result()
                finally:
                    stop.set()
        finally:
            outcomes = [entry.outcome for entry in report_rows(ledger)]
            _summarise(outcomes)
            gallery.write()
            write_table(ledger)
    return outcomes


def _production(
    ledger: Ledger,
    gallery: Gallery,
    servers: list[Server],
    workflow: Workflow,
    weights: ServerWeights,
    options: Options,
) -> Production:
    """Get the servers ready, and choose how rows are made on them."""
    for server in servers:
        server.client, server.checks = ledger.record.client, options.checks
        server.cancel_leftovers()
        if weights.loras and (ledger.missing or options.retakes):
            server.forget_models()
    size, settings = workflow.working_size(weights.card), workflow.inputs(workflow.encoder)
    maker: Maker = AsExported(workflow)
    if workflow.is_shipped:
        maker = FramingHere(workflow, Framer(size, settings["framing"], settings.get("cut_out", True)))
    batches = {server: (options.batch or batch_size(server, size)) if maker.batches else 1 for server in servers}
    vouch = partial(require_same_weights, workflow=workflow, weights=weights)
    misfits = partial(weights.card.misfits, size)
    return Production(ledger, gallery, WithOutfits(maker), batches, options.patience, vouch, misfits)


def require_own_folder(plan: Plan, out: Path) -> None:
    """Refuse an output folder in which a run would write over something of the user's."""
    require_outside(out, {path for item in plan.items for path in item.row.files})
    if Path(plan.source).resolve() == (out / TABLE).resolve():
        raise TryOnError(f"{plan.source} is the table that this run writes. Copy it, or choose another --out.")
    if not (out / RECORD_FILE).exists() and (theirs := [name for name in (TABLE, GALLERY) if (out / name).exists()]):
        raise TryOnError(f"{out} already holds {theirs[0]}, which no run made. Choose another --out.")


def weights_note(workflow: Workflow) -> str:
    """The name of the note in which a record keeps the weights that a server had for this workflow."""
    return f"weights {digest(weights_question(workflow))}"


def _summarise(outcomes: list[Outcome]) -> None:
    for error, rows in Counter(each.error for each in outcomes if each.status == FAILED).most_common(3):
        log.info("%s failed: %s", counted(rows, "row"), error)
    for flag, rows in Counter(flag for each in outcomes for flag in each.flags).most_common(3):
        log.info("%s flagged: %s", counted(rows, "row"), flag)
    if left := sum(each.status == PENDING for each in outcomes):
        log.info("Stopped with %s left. Run the same command again to resume.", counted(left, "row"))
