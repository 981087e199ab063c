import hashlib
import shutil
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest

import kpa_ray
from kpa_ray.corpus.labels import argkp
from tests import commands


@pytest.fixture
def server(tmp_path, monkeypatch):
    """An HTTP server with the repository's layout, and an empty cache."""
    root, requests = tmp_path / "repository", []

    class Handler(SimpleHTTPRequestHandler):
        def log_request(self, *_):
            requests.append(self.path)

    def publish(folder):
        for name in argkp.SHA256:
            target = root / ("test_data" if "test" in name else "kpm_data")
            target.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(folder / name, target / name)

    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=root)) as http:
        threading.Thread(target=http.serve_forever, args=[0.01], daemon=True).start()
        monkeypatch.setenv("KPA_RAY_ARGKP_URL", f"http://127.0.0.1:{http.server_port}")
        monkeypatch.setenv("KPA_RAY_CACHE", str(tmp_path / "cache"))
        yield SimpleNamespace(publish=publish, requests=requests, cache=tmp_path / "cache")
        http.shutdown()


@pytest.fixture
def sample_as_argkp(server, sample, monkeypatch):
    server.publish(sample)
    sums = {name: hashlib.sha256((sample / name).read_bytes()).hexdigest() for name in argkp.SHA256}
    monkeypatch.setattr(argkp, "SHA256", sums)


def test_files_are_downloaded_once_and_again_if_damaged(server, sample_as_argkp, sample):
    folder = argkp.fetch()
    assert len(server.requests) == 9
    (folder / "labels_test.csv").write_text("damaged")
    argkp.fetch()
    assert server.requests[9:] == ["/test_data/labels_test.csv"]
    assert (folder / "labels_test.csv").read_bytes() == (sample / "labels_test.csv").read_bytes()


def test_evaluate_fetches_only_the_split_it_needs(server, sample_as_argkp):
    assert kpa_ray.evaluate(model="random").arguments == 40
    assert {path.rpartition("_")[2] for path in server.requests} == {"dev.csv"}


def test_a_wrong_checksum_is_refused(server, sample):
    server.publish(sample)
    with pytest.raises(kpa_ray.KpaError, match="wrong checksum"):
        argkp.fetch()
    assert not list((server.cache / "argkp2021").iterdir())


def test_the_pinned_checksums_are_those_of_argkp(server, public_data, sample):
    server.publish(public_data / "argkp2021")
    result = commands.kpa_ray("data", "fetch")
    assert result.stdout.strip() == str(server.cache / "argkp2021")
    assert len(list((server.cache / "argkp2021").iterdir())) == 9
    assert argkp.is_in(server.cache / "argkp2021") and not argkp.is_in(sample)


def test_offline_the_message_gives_the_source_and_the_flag():
    with pytest.raises(kpa_ray.KpaError, match=rf"github\.com/IBM.*{argkp.COMMIT}.*--data"):
        argkp.fetch()
