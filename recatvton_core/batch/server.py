"""One ComfyUI server, over its HTTP API. Its history is the source of truth: a websocket can lose messages."""

import hashlib
import io
import threading
import time
import uuid
from contextlib import suppress
from typing import Any, NamedTuple

from PIL import Image

from ..errors import TryOnError, log
from ..graph import Graph
from ..terms import UPLOAD_FOLDER
from .connection import Connection, JobFailed, Unreachable

QUEUE_DEPTH = 2  # one job running and one waiting: the GPU never idles, and other users wait for two at most
_QUEUE_POLL = 2.0  # seconds
_WAITING_FACTOR = 10  # a job may wait behind others for this many times its deadline


class Stopped(Exception):
    """The run is ending."""


class Reply(NamedTuple):
    """What one node handed over."""

    pictures: list[Image.Image]
    facts: list[dict[str, Any]]


class Server(Connection):
    """A ComfyUI server's uploads, queue and jobs."""

    def __init__(self, address: str, client: str = "", deadline: float = 1800) -> None:
        super().__init__(address)
        self.client = client  # marks our jobs in its queue
        self.deadline = deadline  # seconds that a job may run
        self.checks = False  # whether its jobs check their results
        self._slots, self._uploading = threading.Semaphore(QUEUE_DEPTH), threading.Lock()
        self._uploaded: set[str] = set()

    def stop_checking(self, why: str) -> None:
        """Have its later jobs skip the check, and say why, once."""
        if self.checks:
            self.checks = False
            log.warning("%s cannot check its results. %s", self.name, why)

    def upload(self, png: bytes) -> str:
        """Send a PNG unless the server has all of it. Returns its name there, which comes from its content."""
        name = f"{hashlib.sha256(png).hexdigest()[:32]}.png"
        with self._uploading:
            if name not in self._uploaded:
                there = self._request(
                    "HEAD", "/view", params={"filename": name, "subfolder": UPLOAD_FOLDER, "type": "input"}
                )
                if not there.ok or there.headers.get("Content-Length") != str(len(png)):
                    fields = {"subfolder": UPLOAD_FOLDER, "overwrite": "true"}
                    self._json(self._request("POST", "/upload/image", files={"image": (name, png)}, data=fields))
                self._uploaded.add(name)
        return f"{UPLOAD_FOLDER}/{name}"

    def run(self, graph: Graph, output: str) -> Reply:
        """Run a job to its end, and fetch what the node `output` handed over."""
        job = str(uuid.uuid4())  # ours to choose, so that a lost reply does not lose the job
        try:
            with self._slots:
                if self.stop.is_set():
                    raise Stopped
                try:
                    self._submit(graph, job)
                    entry = self._wait(job)
                except BaseException:
                    self.cancel([job])
                    raise
            outputs = self._outputs(entry, output)
            return Reply([self._download(name) for name in outputs.get("results", [])], outputs.get("facts", []))
        except TryOnError:
            self._uploaded.clear()  # it may have come back with an empty input folder
            raise
        except (KeyError, TypeError, IndexError, AttributeError) as error:
            raise Unreachable(f"{self.name} gave a reply that is not ComfyUI's ({error!r}).") from error

    def queued(self) -> tuple[dict[str, str], dict[str, str]]:
        """The running and the waiting jobs, each with its client."""
        queue = self.get("/queue")
        try:
            running, waiting = (
                {job[1]: job[3].get("client_id") for job in queue[f"queue_{kind}"]} for kind in ("running", "pending")
            )
        except (KeyError, TypeError, IndexError, AttributeError) as error:
            raise Unreachable(f"{self.name} gave a queue that is not ComfyUI's.") from error
        return running, waiting

    def cancel_leftovers(self) -> None:
        """Cancel the jobs of ours that a killed runner left behind."""
        running, waiting = self.queued()
        self.cancel([job for job, client in (waiting | running).items() if client == self.client])

    def forget_models(self) -> None:
        """Empty its model cache, between two jobs.

        Its LoRA loader would go on with a file that has since been replaced.
        """
        self._request("POST", "/free", json={"free_memory": True})

    def cancel(self, jobs: list[str]) -> None:
        with suppress(TryOnError):
            self._request("POST", "/queue", json={"delete": jobs}, timeout=5)
            for job in jobs:  # with an id, the server interrupts that job or none
                self._request("POST", "/interrupt", json={"prompt_id": job}, timeout=5)

    def _submit(self, graph: Graph, job: str) -> None:
        try:
            response = self._request(
                "POST", "/prompt", json={"prompt": graph, "prompt_id": job, "client_id": self.client}
            )
        except Unreachable:
            return  # it may have arrived; waiting will tell
        if response.status_code == 400:
            reply = self._json(response, accept=400)
            errors = [error for node in (reply.get("node_errors") or {}).values() for error in node["errors"]]
            reasons = (f"{error['message']}: {error['details']}" for error in errors or [reply["error"]])
            raise JobFailed(f"{self.name} refused the workflow. {'; '.join(reasons)}"[:1000])
        if not response.ok:
            self._json(response)

    def _wait(self, job: str) -> dict[str, Any]:
        """Poll until the job is over. Returns its entry in the history."""
        submitted = started = time.monotonic()
        next_look, present, misses = submitted + _QUEUE_POLL, True, 0
        # The longer a job takes, the less often we ask: each answer interrupts the server.
        while not self.stop.wait(min(0.02 + (time.monotonic() - submitted) / 10, 0.5) + 0.2 * misses):
            now = time.monotonic()
            try:
                if now >= next_look:  # the queue before the history, because a job moves from the one to the other
                    running, waiting = self.queued()
                    next_look, present = now + _QUEUE_POLL, job in running or job in waiting
                    started = now if job in waiting else started
                if entry := (self.get(f"/history/{job}") or {}).get(job):
                    return entry
                misses = 0
            except Unreachable:
                if (misses := misses + 1) > 3:
                    raise
                continue
            if not present:
                raise Unreachable(f"{self.name} lost the job.")
            if now - started > self.deadline or now - submitted > _WAITING_FACTOR * self.deadline:
                raise JobFailed(f"{self.name} did not finish the job in time. --deadline allows more.")
        raise Stopped

    def _outputs(self, entry: dict[str, Any], output: str) -> dict[str, Any]:
        for kind, details in entry["status"]["messages"]:
            if kind == "execution_error":
                raise JobFailed(f"{details['node_type']}: {details['exception_message'].strip()}")
            if kind == "execution_interrupted":
                raise JobFailed(f"Someone cancelled the job on {self.name}.")
        return entry["outputs"].get(output, {})

    def _download(self, name: str) -> Image.Image:
        try:
            picture = Image.open(io.BytesIO(self._request("GET", f"/recatvton/result/{name}").content))
            picture.load()
        except Image.DecompressionBombError as error:
            raise TryOnError(f"The workflow's result is too large to take ({error})") from error
        except OSError as error:
            raise Unreachable(f"{self.name} did not deliver a whole picture.") from error
        return picture
