"""Keep every server busy until each row is a whole file or a recorded failure."""

import os
import threading
import time
from collections import Counter, deque
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from dataclasses import dataclass, field

from ..errors import TryOnError, log
from .connection import JobFailed, Unreachable
from .makers import Maker, Result
from .plan import Item
from .preflight import WeightsChanged
from .server import QUEUE_DEPTH, Server, Stopped

_WORKERS = QUEUE_DEPTH + 2  # threads per server: while two wait on it, the others upload and save
_PICTURE_THREADS = max(2, min((os.cpu_count() or 1) - 1, 16))  # a server on this machine needs a core too
_ATTEMPTS = {JobFailed: 2, Unreachable: 5}  # per row. A row that crashes servers must not be retried for ever
_TOO_LARGE = "Its pictures are too large for this machine's memory. Scale them down."


@dataclass
class Dispatcher:
    """Shares rows among the servers' worker threads, and tries again those that fail."""

    maker: Maker
    save: Callable[[Item, Result], None]
    fail: Callable[[Sequence[Item], str], None]
    patience: float  # seconds to wait for a server to come back
    vouch: Callable[[Server], None] = lambda server: None  # raises if a job's pictures are not to be trusted

    _waiting: deque[Item] = field(default_factory=deque)
    _alone: set[str] = field(default_factory=set)  # rows of a failed batch, now to be tried one by one
    _attempts: Counter[tuple[str, type]] = field(default_factory=Counter)
    _failures: Counter[str] = field(default_factory=Counter)  # each server's, in a row
    _news: dict[str, str] = field(default_factory=dict)  # the last that was said of each server
    _busy: int = 0
    _changed: threading.Condition = field(default_factory=threading.Condition)
    _stop: threading.Event = field(default_factory=threading.Event)

    def run(self, items: Sequence[Item], servers: dict[Server, int]) -> None:
        """Make every row.

        `servers` gives each one's batch size. An exception, Ctrl-C too, cancels our jobs on its way out.
        """
        places = {key: place for place, key in enumerate(dict.fromkeys(item.person_key for item in items))}
        self._waiting.extend(sorted(items, key=lambda item: places[item.person_key]))
        for server in servers:
            server.stop, server.patience = self._stop, self.patience
        with ThreadPoolExecutor(_PICTURE_THREADS) as pool, ThreadPoolExecutor(_WORKERS * len(servers)) as worker_pool:
            try:
                workers = {
                    worker_pool.submit(self._work, server, batch, pool, len(servers) > 1)
                    for _ in range(_WORKERS)
                    for server, batch in servers.items()
                }
                while workers:  # a timeout, because Windows delivers Ctrl-C only between waits
                    finished, workers = wait(workers, 0.2, FIRST_EXCEPTION)
                    for worker in finished:
                        worker.result()
            finally:
                self._stop.set()
        self.fail(list(self._waiting), "No server was left to run it.")

    def _work(self, server: Server, batch: int, pool: ThreadPoolExecutor, has_peers: bool) -> None:
        """One worker's loop: take rows, make them on its server, and save them or give them back."""
        while items := self._take(batch):
            retry: list[Item] = []
            down = False
            try:
                results = self.maker.make(server, items, pool)
                self.vouch(server)
                list(pool.map(self._save, items, results))
                self._failures[server.name] = 0
            except Stopped:
                return
            except WeightsChanged:
                raise
            except MemoryError:
                retry = self._after_failure(items, TryOnError(_TOO_LARGE))
            except TryOnError as error:
                retry, down = self._after_failure(items, error), isinstance(error, Unreachable)
                if isinstance(error, JobFailed):
                    self._failures[server.name] += 1
            finally:
                self._give_back(retry)
            if down and not self._comes_back(server):
                return
            if has_peers and self._failures[server.name] > _WORKERS:
                self._pause(30)  # a broken server fails fast, and would otherwise take most of the rows

    def _save(self, item: Item, result: Result) -> None:
        try:
            self.save(item, result)
        except TryOnError as error:
            self.fail([item], str(error))
        except MemoryError:
            self.fail([item], _TOO_LARGE)

    def _take(self, batch: int) -> list[Item]:
        """The next job's rows. Nothing once all is done; but while others work, rows may come back."""
        with self._changed:
            while not self._waiting and self._busy and not self._stop.is_set():
                self._changed.wait(0.2)
            if self._stop.is_set() or not self._waiting:
                return []
            items = [self._waiting.popleft()]
            while len(items) < batch and self._waiting and self._may_share(items[0], self._waiting[0]):
                items.append(self._waiting.popleft())
            self._busy += 1
            return items

    def _may_share(self, first: Item, other: Item) -> bool:
        return self._alone.isdisjoint((first.file, other.file))

    def _give_back(self, retry: list[Item]) -> None:
        with self._changed:
            self._waiting.extendleft(reversed(retry))
            self._busy -= 1
            self._changed.notify_all()

    def _after_failure(self, items: list[Item], error: TryOnError) -> list[Item]:
        """The rows to try again. The others are recorded as failed."""
        kind = type(error)
        self._attempts.update((item.file, kind) for item in items)
        if len(items) > 1 and (kind is not Unreachable or self._attempts[items[0].file, kind] > 1):
            self._alone.update(item.file for item in items)
            self._attempts.subtract((item.file, kind) for item in items)
            return items
        if self._attempts[items[0].file, kind] < _ATTEMPTS.get(kind, 1):
            return items
        self.fail(items, str(error))
        return []

    def _comes_back(self, server: Server) -> bool:
        """Wait for a server that has stopped answering. False if it is given up."""
        deadline = time.monotonic() + self.patience
        while self._pause(1) and time.monotonic() < deadline:
            try:
                server.queued()
            except TryOnError:
                self._say(server, f"has stopped answering. Waiting up to {self.patience:g} s for it.")
                continue
            if server.name in self._news:
                self._say(server, "answers again.")
            return True
        if self._waiting and not self._stop.is_set():
            self._say(server, "has stopped answering, and is given up. Its rows go to any other servers.")
        return False

    def _say(self, server: Server, news: str) -> None:
        """Log news of a server, once for all its threads."""
        with self._changed:
            if self._news.get(server.name) != news:
                self._news[server.name] = news
                log.warning("%s %s", server.name, news)

    def _pause(self, seconds: float) -> bool:
        """Wait that long. False if there is nothing left to wait for."""
        with self._changed:
            over = self._changed.wait_for(lambda: not (self._waiting or self._busy) or self._stop.is_set(), seconds)
        return not over
