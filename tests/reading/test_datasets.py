import hashlib
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest
from reading.samples import nsl_line

from nidsmith.errors import InputError
from nidsmith.io import datasets
from nidsmith.io.load import read_flows


@pytest.fixture
def server(saved, tmp_path, monkeypatch):
    """A loopback server that stands in for the mirror of nsl-kdd."""
    path = saved(f"{nsl_line()}\n", "site/train.txt")
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=path.parent)) as server:
        url, digest = f"http://127.0.0.1:{server.server_port}/train.txt", hashlib.sha256(path.read_bytes())
        monkeypatch.setitem(
            datasets.DATASETS, "nsl-kdd", datasets.PublicDataset("a.txt", 9, url, digest.hexdigest())
        )
        monkeypatch.setenv("NIDSMITH_CACHE", str(tmp_path / "cache"))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def go_offline(server):
    server.shutdown()
    server.server_close()


def test_a_dataset_is_fetched_once(server):
    assert read_flows("nsl-kdd").class_counts() == {"Normal": 1}
    go_offline(server)
    assert len(read_flows("nsl-kdd")) == 1


def test_a_damaged_copy_is_fetched_again(server):
    datasets.fetch("nsl-kdd").write_text("damaged")
    assert len(read_flows("nsl-kdd")) == 1


def test_a_wrong_checksum_leaves_nothing(server, saved, tmp_path):
    saved("other", "site/train.txt")
    with pytest.raises(InputError, match="wrong checksum"):
        read_flows("nsl-kdd")
    assert not list((tmp_path / "cache" / "datasets").iterdir())


def test_offline(server):
    go_offline(server)
    with pytest.raises(InputError, match=r"offline.*train\.txt.*put it at .*a\.txt"):
        read_flows("nsl-kdd")
