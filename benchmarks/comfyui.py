"""A real ComfyUI in a subprocess, with this checkout as a custom node. The tests use it too."""

import json
import os
import shutil
import socket
import subprocess
import sys
import time
import urllib.error
import urllib.request
from pathlib import Path
from typing import Any, NamedTuple

ROOT = Path(__file__).parents[1]
PACK = "Comfy-Re.Cat-v1.0"  # hyphens and dots, as Manager and zip downloads name folders
HOW_TO_SUPPLY = "set COMFYUI_DIR and COMFYUI_PYTHON, or put one in ~/comfy/ComfyUI"
_PYTHONS = (".venv/bin/python", ".venv/Scripts/python.exe", "venv/bin/python", "venv/Scripts/python.exe")
_opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))


class HostError(Exception):
    pass


class Installation(NamedTuple):
    folder: Path
    python: str


def find_comfyui() -> Installation | None:
    named = os.environ.get("COMFYUI_DIR")
    places = [Path(named)] if named else [*ROOT.parents[1:2], Path.home() / "comfy" / "ComfyUI"]
    for place in places:
        if (place / "main.py").is_file() and (place / "comfy").is_dir():
            python = next((place / each for each in _PYTHONS if (place / each).exists()), sys.executable)
            return Installation(place, os.environ.get("COMFYUI_PYTHON") or str(python))
    if named:
        raise HostError(f"COMFYUI_DIR={named} holds no ComfyUI")
    return None


def link(path: Path, target: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.exists():
        return
    if os.name != "nt":  # Windows lets only administrators make links
        path.symlink_to(target)
    elif target.is_dir():
        shutil.copytree(target, path, ignore=shutil.ignore_patterns(".*", "tests", "runs"))
    else:
        shutil.copy(target, path)


class ComfyUI:
    """`folder` takes its models, inputs and outputs."""

    def __init__(self, installation: Installation, folder: Path, vae: Path, *flags: str) -> None:
        self.comfyui, self.python = installation
        self.folder, self.flags = folder, flags
        link(folder / "custom_nodes" / PACK, ROOT)
        link(folder / "models/recatvton/sd-vae-ft-mse" / vae.name, vae)
        for name in ("input", "user", "models/loras", "models/checkpoints"):
            (folder / name).mkdir(exist_ok=True)
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            self.port = probe.getsockname()[1]
        self.url = f"http://127.0.0.1:{self.port}"

    def start(self) -> "ComfyUI":
        command = [self.python, "main.py", "--listen", "127.0.0.1", "--port", str(self.port), "--disable-api-nodes"]
        command += ["--base-directory", str(self.folder), "--database-url", f"sqlite:///{self.folder / 'host.db'}"]
        command += self.flags
        with (self.folder / "host.log").open("ab") as log:
            environment = os.environ | {"HF_HUB_OFFLINE": "1"}
            self.process = subprocess.Popen(command, cwd=self.comfyui, stdout=log, stderr=log, env=environment)
        deadline = time.monotonic() + 180
        while self.process.poll() is None and time.monotonic() < deadline:
            try:
                self.call("/system_stats")
                return self
            except OSError:
                time.sleep(0.2)
        self.stop()
        raise HostError(self.log()[-4000:])

    def stop(self, *exception: object) -> None:
        self.process.kill()
        self.process.wait()

    __enter__, __exit__ = start, stop

    def log(self) -> str:
        return (self.folder / "host.log").read_text(errors="replace")

    def fetch(self, path: str, body: object = None) -> bytes:
        data = None if body is None else json.dumps(body).encode()
        request = urllib.request.Request(self.url + path, data, {"Content-Type": "application/json"})
        try:
            with _opener.open(request, timeout=60) as response:
                return response.read()
        except urllib.error.HTTPError as error:
            raise HostError(error.read().decode()) from error

    def call(self, path: str, body: object = None) -> Any:
        return json.loads(self.fetch(path, body) or "null")

    def submit(self, graph: object, client: str | None = None) -> str:
        reply = self.call("/prompt", {"prompt": graph} | ({"client_id": client} if client else {}))
        if reply["node_errors"]:
            raise HostError(json.dumps(reply["node_errors"]))
        return reply["prompt_id"]

    def wait(self, job: str, seconds: float = 600) -> Any:
        deadline = time.monotonic() + seconds
        while job not in (history := self.call(f"/history/{job}")):
            assert time.monotonic() < deadline, self.log()[-4000:]
            time.sleep(0.02)
        return history[job]
