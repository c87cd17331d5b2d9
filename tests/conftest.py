import os
import sys

import pytest
import torch
from hypothesis import settings

from benchmarks.comfyui import HOW_TO_SUPPLY

os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
if "PYTEST_XDIST_WORKER" in os.environ:  # the workers share the cores, and so do the programs that they start
    os.environ["OMP_NUM_THREADS"] = "1"
    torch.set_num_threads(1)
settings.register_profile("quick", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("quick")


def pytest_collection_modifyitems(items):
    for item in items:
        if item.get_closest_marker("cuda") and not torch.cuda.is_available():
            item.add_marker(pytest.mark.skip(reason="needs an NVIDIA GPU"))


@pytest.fixture(scope="session")
def vae_path():
    """The real VAE, downloaded once."""
    from recatvton_core.checkpoints.store import Store

    return Store().locate("sd-vae-ft-mse")


@pytest.fixture(scope="session")
def small():
    """The conformance UNet and the real VAE, behind the Python API."""
    from recatvton_core import TryOn
    from support.models import SMALL

    return TryOn(SMALL, device="cpu", precision="fp32")


@pytest.fixture(autouse=True)
def fresh_accelerate():
    """accelerate remembers one device and precision per process."""
    if state := sys.modules.get("accelerate.state"):
        state.AcceleratorState._reset_state(reset_partial_state=True)


@pytest.fixture(scope="session")
def server(tmp_path_factory, vae_path):
    """A real ComfyUI in which the demo model stands for the released ones."""
    from support.host import Host
    from support.templates import furnish

    host = Host(tmp_path_factory.mktemp("server"), vae_path, "--fp32-unet", "--fp32-vae")
    furnish(host)
    with host:
        yield host


@pytest.hookimpl(trylast=True)
def pytest_unconfigure(config):
    """After pytest's own last line, which would be green."""
    if reporter := config.pluginmanager.get_plugin("terminalreporter"):
        skipped = sum(HOW_TO_SUPPLY in str(report.longrepr) for report in reporter.stats.get("skipped", []))
        if skipped:
            reporter.write_line(
                f"{skipped} tests did not run, because no ComfyUI was found: {HOW_TO_SUPPLY}.", yellow=True
            )
