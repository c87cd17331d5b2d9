import pytest

from recatvton_core.cli.main import main
from support import pictures
from support.browser import editor
from support.host import Host, link_backbone
from support.models import SMALL


@pytest.fixture(scope="session")
def host(tmp_path_factory, vae_path):
    folder = tmp_path_factory.mktemp("host")
    server = Host(folder, vae_path, "--preview-method", "latent2rgb", "--fp32-unet", "--fp32-vae")
    assert (
        main(["convert", str(SMALL), "--out", str(folder / "models/recatvton/small.safetensors"), "--size", "48x64"])
        == 0
    )
    link_backbone(folder)
    pictures.save_trio(folder / "input", (150, 190))
    with server:
        yield server


@pytest.fixture(scope="module")
def page(server):
    with editor(server) as page:
        yield page
