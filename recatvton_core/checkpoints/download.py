"""Fetch one file from the hub. The hub's library would discard a partial file, so the transfer itself is ours."""

import hashlib
import json
import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from ..atomic import move
from ..errors import TryOnError
from ..hashing import sha256

T = TypeVar("T")
Progress = Callable[[int, int], None]  # done, total. It may raise, to cancel

POLL_SECONDS = 0.2  # how often a wait asks whether it is cancelled
_SILENCE_SECONDS, _CHUNK = 60, 1 << 18


class DownloadFailed(TryOnError):
    """A download did not finish. The message says why, in a few words."""


def download(url: str, target: Path, progress: Progress) -> None:
    """Download `url`, resuming any earlier attempt. `target` appears only once its content has been checked."""
    import requests
    from huggingface_hub import get_hf_file_metadata
    from huggingface_hub.utils import build_hf_headers
    from tqdm.auto import tqdm

    version = _cancellable(lambda: get_hf_file_metadata(url).etag, progress, 0, 1)
    partial = target.with_name(f".{hashlib.sha256(str(version).encode()).hexdigest()[:16]}.download")
    have = partial.stat().st_size if partial.exists() else 0
    # One byte is asked for again, so that a file which is already whole needs no case of its own.
    resume = {"Range": f"bytes={have - 1}-"} if have else {}
    headers = build_hf_headers() | {"Accept-Encoding": "identity"} | resume
    reply = _cancellable(
        lambda: requests.get(url, headers=headers, stream=True, timeout=_SILENCE_SECONDS), progress, 0, 1
    )
    if reply.status_code == 416:  # ours is longer than the file
        partial.unlink()
    if not reply.ok:
        raise DownloadFailed(_status(reply.status_code))

    chunks = reply.iter_content(_CHUNK)
    done = have - 1 if reply.status_code == 206 else 0
    total = done + int(reply.headers.get("Content-Length", 0))
    with tqdm(desc=target.parent.name, total=total, initial=done, unit="B", unit_scale=True, delay=1) as bar:
        chunk = _cancellable(lambda: next(chunks, b""), progress, done, total)
        if not done and chunk.lstrip().startswith(b"<"):  # before it can take the place of what we have
            raise DownloadFailed("a web page came instead; this network may want you to sign in")
        with partial.open("ab") as sink:
            sink.truncate(done)
            while chunk:
                done += sink.write(chunk)
                bar.update(len(chunk))
                chunk = _cancellable(lambda: next(chunks, b""), progress, done, total)
    if done < total:
        raise DownloadFailed("the connection ended early")

    # Only this header is the hub's SHA-256. A plain ETag is whatever the last server chose.
    checksums = [each.headers.get("X-Linked-Etag", "").strip('"') for each in (*reply.history, reply)]
    checksum = next((each for each in checksums if len(each) == 64), None)
    if not is_real(partial, target.suffix) or (checksum and sha256(partial) != checksum):
        partial.unlink()
        raise DownloadFailed("what came is not the file, or fails the hub's checksum, and was discarded")
    move(partial, target)


def is_offered(url: str) -> bool:
    """Whether the hub says, within a few seconds, that it has this file for us."""
    from huggingface_hub import get_hf_file_metadata

    try:
        return get_hf_file_metadata(url, timeout=3).commit_hash is not None
    except Exception:  # the hub's HTTP library, and so its errors, differ between its versions
        return False


def is_real(path: Path, suffix: str) -> bool:
    """Whether it is a whole file of the kind that `suffix` names: JSON, or else safetensors."""
    from safetensors import SafetensorError, safe_open

    with suppress(ValueError, SafetensorError):
        if suffix == ".json":
            return isinstance(json.loads(path.read_bytes()), dict)
        with safe_open(path, "np"):
            return True
    return False


def _cancellable(request: Callable[[], T], progress: Progress, done: int, total: int) -> T:
    """Make a request in another thread while `progress` is called, which may raise to cancel.

    The thread then times out.
    """
    outcome: Future[T] = Future()

    def run() -> None:
        try:
            outcome.set_result(request())
        except Exception as error:  # the hub's HTTP library, and so its errors, differ between its versions
            status = getattr(getattr(error, "response", None), "status_code", None)
            reason = _status(status) if status else (str(error).strip() or type(error).__name__).splitlines()[0]
            outcome.set_exception(DownloadFailed(reason))

    progress(done, max(total, done, 1))
    threading.Thread(target=run, daemon=True).start()
    while not wait([outcome], POLL_SECONDS).done:
        progress(done, max(total, done, 1))
    return outcome.result()


def _status(code: int) -> str:
    advice = "; if it needs a login, set HF_TOKEN" if code in (401, 403, 404) else ""
    return f"the hub answered {code}{advice}"
