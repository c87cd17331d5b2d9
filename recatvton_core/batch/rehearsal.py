"""The dry run: what a run would do. It changes nothing, and asks a server only which weights it has."""

from pathlib import Path

from ..errors import TryOnError
from ..wording import counted
from .file_names import OUTDATED
from .ledger import DONE, Ledger
from .plan import Plan
from .preflight import ServerWeights, weights_on, weights_question
from .record import Record
from .rejects import apply_rejects
from .run import Options, require_own_folder, weights_note
from .server import Server
from .workflow import Workflow


def rehearse(plan: Plan, out: Path, workflow: Workflow, options: Options) -> str:
    """A few sentences on what a run with these arguments would do."""
    require_own_folder(plan, out)
    with Record.open(out, as_copy=True) as record:
        try:
            weights = _weights(record, workflow, options) if record.takes else ServerWeights.unknown()
        except TryOnError as error:
            return f"What {out} already holds cannot be compared. {error}"
        ledger = Ledger(plan, record, workflow, weights)
        if options.rejects:
            apply_rejects(options.rejects, ledger, move_files=False)
        return _forecast(ledger, options.retakes)


def _weights(record: Record, workflow: Workflow, options: Options) -> ServerWeights:
    """The weights that the first server has under the workflow's names, or else those that it had in the last run."""
    server, noted = Server(options.servers[0]), record.note(weights_note(workflow))
    try:
        if weights := weights_on(server, workflow):
            return weights
        checkpoint = weights_question(workflow)["checkpoint"]
        raise TryOnError(f"{server.name} has yet to download weights for {checkpoint}. Give the run's own options.")
    except TryOnError:
        if not noted:
            raise
        return ServerWeights(*noted)


def _forecast(ledger: Ledger, retakes: int) -> str:
    missing, retaken = ledger.missing, ledger.due_for_retake(retakes)
    kept = sum(outcome.status == DONE for outcome in ledger.outcomes.values()) - len(retaken)
    sentences = [f"A run would make {len(missing):,} and keep {kept:,}."]
    if replaced := [item.file for item in missing if (ledger.record.folder / item.file).exists()]:
        sentences.append(f"{len(replaced):,} of those it makes would replace a picture, such as {replaced[0]}.")
    if ledger.restorable:
        sentences.append(f"It would bring {len(ledger.restorable):,} back from {OUTDATED}/.")
    if retaken:
        flagged = counted(len(retaken), "flagged picture")
        sentences.append(f"It would retake {flagged}, such as {retaken[0].file}, and keep whichever take scores best.")
    return " ".join(sentences)
