import pytest

from support.host import Host
from support.templates import furnish


@pytest.fixture(scope="session")
def server(tmp_path_factory, vae_path):
    host = Host(tmp_path_factory.mktemp("server"), vae_path)
    furnish(host)
    with host:
        yield host
