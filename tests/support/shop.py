"""A shop's folder, and a proxy that misbehaves between it and a real server."""

import csv
import threading
from contextlib import contextmanager
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from recatvton_core.cli.main import main
from recatvton_core.demo.drawing import UNSEEN, draw


def stock(folder, people=2, garments=3):
    """Writes the pictures. Returns a row for each person in each garment."""
    for name in ("people", "masks", "garments"):
        (folder / name).mkdir(parents=True, exist_ok=True)
    for index in range(people):
        drawing = draw(UNSEEN + index)
        drawing.person.save(folder / f"people/p{index}.png")
        drawing.mask.save(folder / f"masks/p{index}.png")
    for index in range(garments):
        draw(UNSEEN + 100 + index).garment.save(folder / f"garments/g{index}.png")
    return [
        {"person": f"people/p{p}.png", "garment": f"garments/g{g}.png", "mask": f"masks/p{p}.png"}
        for g in range(garments)
        for p in range(people)
    ]


def write_sheet(folder, rows):
    with (folder / "sheet.csv").open("w", newline="", encoding="utf-8") as file:
        table = csv.DictWriter(
            file, list(dict.fromkeys(["person", "garment", *(name for row in rows for name in row)]))
        )
        table.writeheader()
        table.writerows(rows)
    return folder / "sheet.csv"


def batch(folder, rows, server, *flags):
    common = ["--out", str(folder / "out"), "--server", server.url, "--checkpoint", "demo", "--steps", "2"]
    return main(["batch", str(write_sheet(folder, rows)), *common, *map(str, flags)])


def tiny_batch(folder, rows, server, *flags):
    """For tests of bookkeeping. The VAE, which takes most of a row's time, gets a sixteenth of the pixels."""
    return batch(folder, rows, server, "--size", "24x32", *flags)


def results(out):
    with (out / "results.csv").open(newline="", encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


class Relay(BaseHTTPRequestHandler):
    def log_message(self, *args):
        pass

    def relay(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.seen.append((self.command, self.path.split("?")[0], body))
        fault = self.server.fault(self.command, self.path)
        if fault == "lose the request":
            return
        if type(fault) is int:  # a proxy's own answer, with this status
            self.send_response(fault)
            self.send_header("Content-Length", 6)
            self.end_headers()
            self.wfile.write(b"" if self.command == "HEAD" else b"<html>")
            return
        upstream = HTTPConnection("127.0.0.1", self.server.target)
        upstream.request(self.command, self.path, body, {"Content-Type": self.headers.get("Content-Type", "")})
        response = upstream.getresponse()
        content = response.read()
        upstream.close()
        if fault != "lose the reply":
            self.send_response(response.status)
            self.send_header("Content-Length", response.getheader("Content-Length", len(content)))
            self.end_headers()
            self.wfile.write(content[: len(content) // 2] if fault == "cut the reply" else content)

    do_GET = do_POST = do_HEAD = relay


@contextmanager
def relayed(host, fault=lambda method, path: None):
    with ThreadingHTTPServer(("127.0.0.1", 0), Relay) as relay:
        relay.target, relay.fault, relay.seen = host.port, fault, []
        relay.url = f"http://127.0.0.1:{relay.server_port}"
        relay.posted = lambda path: [body for method, at, body in relay.seen if (method, at) == ("POST", path)]
        relay.jobs = lambda kind="ReCatSampler": sum(f'"{kind}"'.encode() in job for job in relay.posted("/prompt"))
        threading.Thread(target=relay.serve_forever, kwargs={"poll_interval": 0.02}, daemon=True).start()
        yield relay
        relay.shutdown()
