import shutil
import threading

import pytest
from filelock import FileLock
from huggingface_hub import constants

from recatvton_core import TryOnError
from recatvton_core.checkpoints.catalogue import DIFFUSERS_WEIGHTS, RELEASES
from recatvton_core.checkpoints.loading import open_checkpoint
from recatvton_core.checkpoints.store import Store
from recatvton_core.cli.main import main
from support import pictures
from support.hub import serving
from support.models import SMALL

NAMES = ("VITON-HD-512", "DressCode-1024")
WEIGHTS = (SMALL / DIFFUSERS_WEIGHTS).read_bytes()


class Cancel(BaseException):
    pass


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
        yield server


def test_a_release_downloads_once_and_keeps_its_identity(hub):
    first = [open_checkpoint(name) for name in NAMES]
    assert [str(each.card.size) for each in first] == ["384x512", "768x1024"]
    assert first[0].path != first[1].path
    hub.requests.clear()
    assert [open_checkpoint(name).path for name in NAMES] == [each.path for each in first]
    assert hub.requests == []


def test_a_cancelled_download_resumes(hub):
    def cancel(done, total):
        if 1_000_000 <= done < total:
            raise Cancel

    with pytest.raises(Cancel):
        Store(progress=cancel).locate(NAMES[0])
    assert Store().find(RELEASES[NAMES[0]]) is None
    assert Store().locate(NAMES[0]).read_bytes() == WEIGHTS
    assert int(hub.requests[-1][2][6:-1]) >= 1_000_000


def test_a_corrupt_download_is_discarded(hub):
    hub.tamper = lambda body: body[:-1] + b"!" if len(body) > 10_000 else body
    with pytest.raises(TryOnError, match="checksum"):
        Store().locate(NAMES[0])
    hub.tamper = lambda body: body
    assert Store().locate(NAMES[0]).read_bytes() == WEIGHTS


def reply(handler, status, body=b"", **headers):
    handler.send_response(status)
    for name, value in (headers | {"Content-Length": len(body)}).items():
        handler.send_header(name, value)
    handler.end_headers()
    return body


@pytest.mark.parametrize("page", [b"\n<html>Sign in</html>", b"", b'{"error": "blocked"}'])
def test_what_a_portal_sends_is_never_kept(hub, page):
    hub.instead = lambda handler: reply(handler, 200, page) if "safetensors" in handler.path else None
    with pytest.raises(TryOnError, match="Could not download"):
        Store().locate(NAMES[0])
    hub.instead = None
    assert Store().locate(NAMES[0]).read_bytes() == WEIGHTS


@pytest.mark.parametrize("file", [DIFFUSERS_WEIGHTS, "config.json"])
def test_a_page_that_was_kept_before_is_replaced(hub, file):
    (path := Store().locate(NAMES[0]).with_name(file)).write_text("<html>")
    Store().locate(NAMES[0])
    assert path.read_bytes() == (SMALL / file).read_bytes()


def test_a_mirrors_redirect_and_a_proxys_own_etag(hub):
    hub.checksums = False
    hub.instead = lambda it: None if "?" in it.path else reply(it, 308, Location=f"{hub.url}{it.path}?moved")
    assert Store().locate(NAMES[0]).read_bytes() == WEIGHTS


def cancel_soon():
    calls = iter(range(100))

    def progress(done, total):
        if next(calls) == 8:
            raise Cancel

    return Store(progress=progress)


def test_a_stalled_link_and_a_wait_for_another_download_can_be_cancelled(hub, tmp_path):
    over = threading.Event()
    hub.tamper = lambda body: over.wait(50) and body
    with pytest.raises(Cancel):
        cancel_soon().locate(NAMES[0])
    over.set()
    with FileLock(tmp_path / "models" / NAMES[0] / ".lock", timeout=0), pytest.raises(Cancel):
        cancel_soon().locate(NAMES[0])


def test_the_hubs_own_layout_is_found_and_download_to_copies_it(hub, tmp_path):
    shutil.copytree(SMALL, tmp_path / "models" / NAMES[0] / "unet")
    for name in ("sd-vae-ft-mse", "dinov2-small"):
        (folder := tmp_path / "models" / name).mkdir()
        shutil.copy(SMALL / DIFFUSERS_WEIGHTS, folder / RELEASES[name].files[0])
        shutil.copy(SMALL / "config.json", folder)
    assert main(["download", NAMES[0], "--to", str(tmp_path / "stick")]) == 0 and hub.requests == []
    assert (tmp_path / "stick" / NAMES[0] / DIFFUSERS_WEIGHTS).read_bytes() == WEIGHTS
    assert len(list(tmp_path.glob("stick/*/config.json"))) == 3


@pytest.mark.parametrize("own_mask", [False, True])
def test_an_offline_user_learns_all_that_is_missing_at_once(hub, tmp_path, monkeypatch, capsys, own_mask):
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    person, garment, mask = pictures.save_trio(tmp_path)
    flags = [f"--person={person}", f"--garment={garment}", f"--out={tmp_path}/out.png", *[f"--mask={mask}"] * own_mask]
    assert main(["tryon", *flags, "--checkpoint=CatVTON-mix-1024"]) == 1
    message = capsys.readouterr().err
    for name in ("CatVTON-mix-1024", "sd15-inpainting", "sd-vae-ft-mse", "dinov2-small"):
        assert f"{RELEASES[name].repo}/resolve/main/{RELEASES[name].files[0]}" in message


@pytest.mark.parametrize("offline", [False, True])
def test_a_missing_file_is_named_with_its_url_and_folder(hub, tmp_path, monkeypatch, offline):
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", offline)
    with pytest.raises(TryOnError) as caught:
        open_checkpoint("DressCode-512")
    assert f"{hub.url}/levinna/DeCo-VTON/resolve/main/DressCode-512/unet/{DIFFUSERS_WEIGHTS}" in str(caught.value)
    assert str(tmp_path / "models" / "DressCode-512") in str(caught.value)


def test_what_the_hub_would_give_is_not_asked_for_by_hand(hub):
    with pytest.raises(TryOnError) as caught, Store().naming_all_missing(["DressCode-512", NAMES[0], "dinov2-small"]):
        Store().locate("DressCode-512")
    assert "dinov2-small is missing too" in str(caught.value) and NAMES[0] not in str(caught.value)
