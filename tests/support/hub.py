"""A local server that answers as Hugging Face's file endpoint does."""

import hashlib
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *args):
        pass

    def do_HEAD(self):
        self.answer()

    def do_GET(self):
        self.wfile.write(self.server.tamper(self.answer()))

    def answer(self):
        self.server.requests.append((self.command, self.path, self.headers.get("Range")))
        if self.server.instead and (body := self.server.instead(self)) is not None:
            return body
        whole = self.server.files.get(self.path.split("?")[0].replace("/resolve/main", "")[1:])
        start = int(self.headers.get("Range", "bytes=0-")[6:].split("-")[0])
        self.send_response(404 if whole is None else 206 if start else 200)
        whole = whole or b""
        self.send_header("ETag", f'"{hashlib.sha3_256(whole).hexdigest()}"')  # a proxy's or a CDN's own
        if self.server.checksums:
            self.send_header("X-Linked-Etag", f'"{hashlib.sha256(whole).hexdigest()}"')
        self.send_header("X-Repo-Commit", "0" * 40)
        self.send_header("Content-Length", str(len(whole) - start))
        if start:
            self.send_header("Content-Range", f"bytes {start}-{len(whole) - 1}/{len(whole)}")
        self.end_headers()
        return whole[start:]


@contextmanager
def serving(files):
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.files, server.requests, server.tamper = files, [], lambda body: body
        server.instead, server.checksums = None, True
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, kwargs={"poll_interval": 0.02}, daemon=True).start()
        yield server
        server.shutdown()
