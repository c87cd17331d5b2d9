"""Retries and failover, with makers and servers that are plain objects, so that no ComfyUI is needed."""

import time
from collections import Counter
from pathlib import Path

import pytest

from recatvton_core import TryOnError
from recatvton_core.batch.connection import JobFailed, Unreachable
from recatvton_core.batch.dispatch import Dispatcher
from recatvton_core.batch.plan import Item
from recatvton_core.batch.preflight import WeightsChanged
from recatvton_core.sheets import Row


class Machine:
    def __init__(self, name, down_for=0):
        self.name, self.back_at = name, time.monotonic() + down_for

    def queued(self):
        if time.monotonic() < self.back_at:
            raise Unreachable(f"{self.name} does not answer")


def dispatch(servers, fault=lambda file, tries: None, count=12, batch=1, patience=1.5):
    """Returns who made each file, each failure's message, and how often each file was tried."""
    made, failed, tries = {}, {}, Counter()

    class Maker:
        def make(self, server, items, pool):
            server.queued()
            tries.update(item.file for item in items)
            time.sleep(0.01)
            for item in items:
                if error := fault(item.file, tries[item.file]):
                    raise error
            return [server.name] * len(items)

    def save(item, name):
        assert item.file not in made
        made[item.file] = name

    items = [Item(Row(row, Path("p"), Path("g")), "", "", str(row), 0, None) for row in range(count)]
    Dispatcher(Maker(), save, lambda items, error: failed.update({each.file: error for each in items}), patience).run(
        items, dict.fromkeys(servers, batch)
    )
    assert sorted([*made, *failed]) == sorted(item.file for item in items)
    return made, failed, tries


@pytest.mark.parametrize(("error", "tried"), [(JobFailed("no"), 2), (TryOnError("no"), 1), (MemoryError(), 1)])
@pytest.mark.parametrize("batch", [1, 4])
def test_a_bad_row_fails_alone(error, tried, batch):
    _, failed, tries = dispatch([Machine("a")], lambda file, _: file == "5" and error, batch=batch)
    assert list(failed) == ["5"] and tries["5"] == tried + (batch > 1)


def test_one_unlucky_job_is_tried_again():
    assert dispatch([Machine("a")], lambda _, tries: tries == 1 and JobFailed("cancelled"))[1] == {}


def test_a_dead_servers_rows_go_to_the_others():
    made, failed, _ = dispatch([Machine("dead", 99), Machine("alive")])
    assert set(made.values()) == {"alive"} and not failed


def test_a_server_that_comes_back_is_waited_for_and_both_are_said_once(caplog):
    assert dispatch([Machine("a", 1.5)], patience=5)[1] == {}
    assert caplog.text.count("a has stopped answering") == caplog.text.count("a answers again") == 1


def test_with_no_server_left_every_row_is_a_failure(caplog):
    made, failed, _ = dispatch([Machine("a", 99)])
    assert not made and set(failed.values()) == {"No server was left to run it."} and "given up" in caplog.text


def test_replaced_weights_stop_the_run():
    with pytest.raises(WeightsChanged):
        dispatch([Machine("a")], lambda file, _: file == "5" and WeightsChanged("replaced"))
