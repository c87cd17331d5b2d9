"""Start one process for each GPU, and wait for all of them however long they take to save.

torchrun, which `accelerate launch` uses, kills its processes 30 s after a stop, and has an exit code of its own.
"""

import os
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Sequence

STOPPED = 75  # EX_TEMPFAIL: the run is saved, and the same command goes on with it


def is_launched() -> bool:
    """Whether this is one of the processes of a launch."""
    return "LOCAL_RANK" in os.environ


def launch(arguments: Sequence[str], count: int) -> int:
    """Runs `recatvton-train` with these arguments `count` times over. Returns the exit code."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        shared = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(probe.getsockname()[1])}
    shared |= {"WORLD_SIZE": str(count), "LOCAL_WORLD_SIZE": str(count)}
    threads = {"OMP_NUM_THREADS": str(max(1, (os.cpu_count() or 1) // count))}
    package = __name__.partition(".")[0]  # `recatvton_train`, or `train` in a clone
    command = [sys.executable, "-m", package, *arguments]
    processes: list[subprocess.Popen[bytes]] = []

    def pass_on(number: int, frame: object) -> None:
        if os.name != "nt":  # there, Ctrl-C reaches them by itself, and any other signal would kill them
            for process in processes:
                process.send_signal(number)

    before = {number: signal.signal(number, pass_on) for number in (signal.SIGTERM, signal.SIGINT)}
    try:
        for rank in map(str, range(count)):
            processes.append(
                subprocess.Popen(command, env=threads | os.environ | shared | {"RANK": rank, "LOCAL_RANK": rank})
            )
        while True:
            codes = [process.poll() for process in processes]
            if failures := [code for code in codes if code not in (None, 0, STOPPED)]:
                return _exit_code(failures[0])
            if None not in codes:
                return STOPPED if STOPPED in codes else 0
            time.sleep(0.1)
    finally:
        for process in processes:  # those that are left would wait for hours for one that has failed
            process.kill()
            process.wait()
        for number, handler in before.items():
            signal.signal(number, handler)


def _exit_code(status: int) -> int:
    """As a shell gives it. Python reports a process that a signal killed as minus that signal."""
    return 128 + abs(status) if status < 0 else status
