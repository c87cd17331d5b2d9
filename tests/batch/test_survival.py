"""Real processes, really killed."""

import os
import signal
import subprocess
import sys
import time

import pytest

from support.host import Host, inputs_of, shipped
from support.shop import results, stock, write_sheet


def start(sheet, out, servers, *flags):
    command = [sys.executable, "-m", "recatvton_core", "batch", sheet, "--out", out, "--checkpoint", "demo", *flags]
    # A shell's background job ignores Ctrl-C, and so would all that it starts. A handler is reset for them instead.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        return subprocess.Popen([*command, "--server", *(server.url for server in servers)])
    finally:
        signal.signal(signal.SIGINT, before)


def until(condition, runner):
    deadline = time.monotonic() + 200
    while not condition():
        assert runner.poll() is None and time.monotonic() < deadline
        time.sleep(0.02)


def test_60_rows_survive_a_killed_server_and_a_killed_runner(tmp_path, vae_path, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    sheet, out, calm = write_sheet(tmp_path, stock(tmp_path, 3, 20)), tmp_path / "out", tmp_path / "calm"
    quick = ("--steps", "2", "--size", "24x32", "--no-checks")

    def made(count):
        return lambda: len(list(out.glob("*.png"))) >= count

    with Host(tmp_path / "a", vae_path) as first, Host(tmp_path / "b", vae_path) as second:
        assert start(sheet, calm, [first, second], *quick).wait(300) == 0
        runner = start(sheet, out, [first, second], *quick)
        until(made(8), runner)
        second.stop()
        until(made(18), runner)
        runner.kill()
        runner.wait(300)
        second.start()
        runner = start(sheet, out, [first, second], *quick)
        until(made(32), runner)
        first.stop()
        assert runner.wait(300) == 0
    assert len(list(out.rglob("*.png"))) == 60
    assert all((out / row["file"]).read_bytes() == (calm / row["file"]).read_bytes() for row in results(calm))
    assert len({(out / row["file"]).read_bytes() for row in results(out)}) == 60


def test_when_the_only_server_dies_every_row_is_a_recorded_failure(tmp_path, vae_path):
    sheet = write_sheet(tmp_path, stock(tmp_path, 2, 20))
    with Host(tmp_path / "host", vae_path) as host:
        runner = start(sheet, tmp_path / "out", [host], "--steps", "2", "--size", "24x32", "--patience", "1")
        until(lambda: list(tmp_path.glob("out/*.png")), runner)
    assert runner.wait(300) == 1
    assert {row["status"] for row in results(tmp_path / "out")} == {"done", "failed"}


@pytest.mark.skipif(os.name == "nt", reason="Windows cannot send one process a Ctrl-C")
def test_ctrl_c_cancels_our_jobs_and_no_one_elses(server, tmp_path):
    def queued():
        queue = server.call("/queue")
        return [item[1] for item in queue["queue_running"] + queue["queue_pending"]]

    graph = shipped("demo")
    inputs_of(graph, "ReCatSampler").update(steps=200, reuse="off")
    theirs = server.submit(graph)
    runner = start(
        write_sheet(tmp_path, stock(tmp_path)), tmp_path / "out", [server], "--steps", "500", "--reuse", "off"
    )
    until(lambda: len(set(queued()) - {theirs}) == 2, runner)
    time.sleep(0.3)
    assert len(queued()) <= 3  # the queue stays short
    runner.send_signal(signal.SIGINT)
    assert runner.wait(300) == 130
    assert server.wait(theirs)["status"]["status_str"] == "success"
    assert queued() == []
    assert {row["status"] for row in results(tmp_path / "out")} == {"pending"}
