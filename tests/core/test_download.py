import pytest
from huggingface_hub import constants

from recatvton_core import TryOnError
from recatvton_core.checkpoints.catalogue import DIFFUSERS_WEIGHTS, RELEASES
from recatvton_core.checkpoints.loading import open_checkpoint
from recatvton_core.checkpoints.store import Store
from support.hub import serving
from support.models import SMALL

NAMES = ("VITON-HD-512", "DressCode-1024")


@pytest.fixture
def hub(tmp_path, monkeypatch):
    files = {
        f"levinna/DeCo-VTON/{name}/unet/{file}": (SMALL / file).read_bytes()
        for name in NAMES
        for file in (DIFFUSERS_WEIGHTS, "config.json")
    }
    with serving(files) as server:
        monkeypatch.setenv("RECATVTON_MODELS", str(tmp_path / "models"))
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "cache"))
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(
            constants, "HUGGINGFACE_CO_URL_TEMPLATE", server.url + "/{repo_id}/resolve/{revision}/{filename}"
        )
        monkeypatch.setattr(constants, "DOWNLOAD_CHUNK_SIZE", 100_000)
        yield server


def test_a_release_downloads_once_and_keeps_its_identity(hub):
    first = [open_checkpoint(name) for name in NAMES]
    assert [str(each.card.size) for each in first] == ["384x512", "768x1024"]
    assert first[0].path != first[1].path
    hub.requests.clear()
    assert [open_checkpoint(name).path for name in NAMES] == [each.path for each in first]
    assert hub.requests == []


def test_a_cancelled_download_resumes(hub):
    class Cancel(Exception):
        pass

    def cancel(done, total):
        if 1_000_000 <= done < total:
            raise Cancel

    with pytest.raises(Cancel):
        Store(progress=cancel).locate(NAMES[0])
    assert Store().find(RELEASES[NAMES[0]]) is None
    assert Store().locate(NAMES[0]).read_bytes() == (SMALL / DIFFUSERS_WEIGHTS).read_bytes()
    assert hub.requests[-1][2] == "bytes=1000000-"


def test_a_corrupt_download_is_discarded(hub):
    hub.tamper = lambda body: body[:-1] + b"!" if len(body) > 10_000 else body
    with pytest.raises(TryOnError, match="checksum"):
        Store().locate(NAMES[0])
    hub.tamper = lambda body: body
    assert Store().locate(NAMES[0]).read_bytes() == (SMALL / DIFFUSERS_WEIGHTS).read_bytes()


@pytest.mark.parametrize("offline", [False, True])
def test_a_missing_file_is_named_with_its_url_and_folder(hub, tmp_path, monkeypatch, offline):
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", offline)
    with pytest.raises(TryOnError) as caught:
        open_checkpoint("DressCode-512")
    assert f"{hub.url}/levinna/DeCo-VTON/resolve/main/DressCode-512/unet/{DIFFUSERS_WEIGHTS}" in str(caught.value)
    assert str(tmp_path / "models" / "DressCode-512") in str(caught.value)
