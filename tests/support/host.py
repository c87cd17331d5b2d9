"""A real ComfyUI in a subprocess, with this checkout as a custom node."""

import io
import json
import os
import shutil
import socket
import subprocess
import sys
import time
import urllib.error
import urllib.parse
import urllib.request
from pathlib import Path

import pytest
from PIL import Image

from recatvton_core.checkpoints.store import Store

ROOT = Path(__file__).parents[2]
PACK = "Comfy-Re.Cat-v1.0"  # hyphens and dots, as Manager and zip downloads name folders
_opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def find_comfyui():
    """Its folder and interpreter."""
    named = os.environ.get("COMFYUI_DIR")
    places = [Path(named)] if named else [*ROOT.parents[1:2], Path.home() / "comfy" / "ComfyUI"]
    for place in places:
        if (place / "main.py").is_file() and (place / "comfy").is_dir():
            pythons = [
                path
                for name in (".venv", "venv")
                for end in ("bin/python", "Scripts/python.exe")
                if (path := place / name / end).exists()
            ]
            return place, os.environ.get("COMFYUI_PYTHON") or str([*pythons, sys.executable][0])
    assert not named, f"COMFYUI_DIR={named} holds no ComfyUI"
    return pytest.skip("no ComfyUI found: set COMFYUI_DIR and COMFYUI_PYTHON, or put one in ~/comfy/ComfyUI")


def link(path, target):
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.exists():
        return
    if os.name != "nt":  # Windows lets only administrators make links
        path.symlink_to(target)
    elif target.is_dir():
        shutil.copytree(target, path, ignore=shutil.ignore_patterns(".*", "tests", "runs"))
    else:
        shutil.copy(target, path)


def link_backbone(folder):
    weights = Store().locate("dinov2-small")
    for file in (weights, weights.with_name("config.json")):
        link(folder / "models/recatvton/dinov2-small" / file.name, file)


class HostError(Exception):
    pass


class Host:
    def __init__(self, folder, vae, *flags):
        self.comfyui, self.python = find_comfyui()
        self.folder, self.flags = folder, flags
        link(folder / "custom_nodes" / PACK, ROOT)
        link(folder / "custom_nodes" / "probe_nodes", ROOT / "tests/support/probe_nodes")
        link(folder / "models/recatvton/sd-vae-ft-mse" / vae.name, vae)
        for name in ("input", "user", "models/loras", "models/checkpoints"):
            (folder / name).mkdir(exist_ok=True)
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            self.port = probe.getsockname()[1]
        self.url = f"http://127.0.0.1:{self.port}"

    def start(self):
        command = [self.python, "main.py", "--listen", "127.0.0.1", "--port", str(self.port), "--disable-api-nodes"]
        command += ["--base-directory", str(self.folder), "--database-url", f"sqlite:///{self.folder / 'host.db'}"]
        command += [*os.environ.get("COMFYUI_FLAGS", "--cpu").split(), *self.flags]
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

    def stop(self, *exception):
        self.process.kill()
        self.process.wait()

    __enter__, __exit__ = start, stop

    def log(self):
        return (self.folder / "host.log").read_text(errors="replace")

    def fetch(self, path, body=None):
        data = None if body is None else json.dumps(body).encode()
        request = urllib.request.Request(self.url + path, data, {"Content-Type": "application/json"})
        try:
            with _opener.open(request, timeout=60) as response:
                return response.read()
        except urllib.error.HTTPError as error:
            raise HostError(error.read().decode()) from error

    def call(self, path, body=None):
        return json.loads(self.fetch(path, body) or "null")

    def put(self, name, image):
        image.save(self.folder / "input" / name)
        return name

    def submit(self, graph):
        reply = self.call("/prompt", {"prompt": graph})
        if reply["node_errors"]:
            raise HostError(json.dumps(reply["node_errors"]))
        return reply["prompt_id"]

    def wait(self, job, seconds=600):
        deadline = time.monotonic() + seconds
        while job not in (history := self.call(f"/history/{job}")):
            assert time.monotonic() < deadline, self.log()[-4000:]
            time.sleep(0.02)
        return history[job]

    def run(self, graph):
        """The outputs by node, or the host's error."""
        entry = self.wait(self.submit(graph))
        for kind, details in entry["status"]["messages"]:
            if kind == "execution_error":
                raise HostError(details["exception_message"] + "".join(details["traceback"][-3:]))
        assert entry["status"]["status_str"] == "success"
        return entry["outputs"]

    def images(self, output):
        return [
            Image.open(io.BytesIO(self.fetch("/view?" + urllib.parse.urlencode(each)))) for each in output["images"]
        ]


def node(class_type, **inputs):
    return {"class_type": class_type, "inputs": inputs}


def shipped(name):
    return json.loads((ROOT / "workflows" / "api" / f"{name}.json").read_text(encoding="utf-8"))


def inputs_of(graph, class_type=None, title=None):
    """The inputs of the one node of this type, or with this title."""
    (found,) = (
        each
        for each in graph.values()
        if each["class_type"] == class_type or (title and each.get("_meta", {}).get("title") == title)
    )
    return found["inputs"]
