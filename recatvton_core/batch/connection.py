"""HTTP to one ComfyUI server, with the patience that a busy or restarting one needs."""

import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

import requests

from ..errors import TryOnError

DEFAULT_SERVER = "127.0.0.1:8188"
_TIMEOUTS = (10, 120)  # to connect, and between bytes


class Unreachable(TryOnError):
    """The server is down, or lost the job. The job itself may be fine."""


class JobFailed(TryOnError):
    """The server refused the job, or it failed there."""


class Connection:
    """Requests to one address, from any thread."""

    def __init__(self, address: str) -> None:
        self.url = (address if "://" in address else f"http://{address}").rstrip("/")
        try:
            parts = urlsplit(self.url)
        except ValueError as error:
            raise TryOnError(
                f"A server's address looks like {DEFAULT_SERVER} or https://host/path ({error})."
            ) from error
        self.name = parts.netloc.rpartition("@")[2] + parts.path  # without any password
        self.stop = threading.Event()  # once it is set, nothing waits any longer
        self.patience = 3.0  # seconds to keep asking while it is busy, or answers nonsense
        self._local = parts.hostname in ("127.0.0.1", "localhost", "::1")
        self._sessions = threading.local()

    def get(self, path: str, **parameters: str | list[str]) -> Any:
        """The JSON at that path, or None if the server has no such route."""
        for _ in self._tries():
            response = self._request("GET", path, params=parameters)
            if response.status_code == 404:
                return None
            with suppress(Unreachable):  # such as a proxy's page in the place of the answer
                return self._json(response)
        raise Unreachable(f"{self.name} does not answer {path} as ComfyUI does.")

    def _tries(self) -> Iterator[None]:
        """Yield at once, and then after ever longer pauses until our patience is spent."""
        deadline, pause = time.monotonic() + self.patience, 0.1
        yield
        while time.monotonic() < deadline and not self.stop.wait(pause):
            pause = min(2 * pause, 10)
            yield

    def _request(self, method: str, path: str, **options: Any) -> requests.Response:
        """Send a request, and again while the server asks us to slow down."""
        for _ in self._tries():
            response = self._send(method, path, **options)
            if response.status_code == 413:
                raise TryOnError(f"A picture is too large for {self.name}. Scale it down, or raise its limit.")
            if response.status_code != 429:
                return response
            if (asked := response.headers.get("Retry-After", "")).isdecimal():
                self.stop.wait(min(int(asked), self.patience))
        raise Unreachable(f"{self.name} keeps answering that there are too many requests.")

    def _send(self, method: str, path: str, timeout: Any = _TIMEOUTS, **options: Any) -> requests.Response:
        if not hasattr(self._sessions, "own"):
            self._sessions.own = requests.Session()
            self._sessions.own.trust_env = not self._local  # an office's proxy cannot reach this machine's loopback
        try:
            response = self._sessions.own.request(method, self.url + path, timeout=timeout, **options)
        except requests.RequestException as error:
            raise Unreachable(
                f"ComfyUI does not answer at {self.name} ({type(error).__name__}). Is it running?"
            ) from error
        if response.status_code >= 500:
            raise Unreachable(f"{self.name} answered {path} with error {response.status_code}.")
        return response

    def _json(self, response: requests.Response, accept: int = 200) -> Any:
        """The JSON object in a response, or an error that quotes it."""
        path = response.request.path_url.split("?")[0]
        start = response.content[:300].decode(errors="replace")
        problem = f"{self.name} answered {path} with {response.status_code}: {start}"
        if response.status_code != accept:
            raise JobFailed(problem)
        with suppress(ValueError):
            if isinstance(reply := response.json(), dict):
                return reply
        raise Unreachable(problem)
