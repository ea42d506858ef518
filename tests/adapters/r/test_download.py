"""Installation from a conda channel on loopback, which holds tiny packages and misbehaves."""

import hashlib
import io
import json
import tarfile
import threading
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from selparity.adapters.r import conda, provision
from selparity.adapters.r.pin import PinnedPackage, get_conda_subdir
from selparity.core.errors import SetupError


def build_package(index):
    paths = {"paths_version": 1, "paths": [{"_path": index["name"], "path_type": "hardlink"}]}
    files = {
        "info/index.json": json.dumps(index),
        "info/paths.json": json.dumps(paths),
        index["name"]: index["version"],
    }
    content = io.BytesIO()
    with tarfile.open(fileobj=content, mode="w:bz2") as archive:
        for name, text in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(text)
            archive.addfile(member, io.BytesIO(text.encode()))
    return content.getvalue()


class Channel(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), ChannelHandler)
        self.files, self.records, self.requests = {}, {}, Counter()
        self.failure_count, self.stalled_suffix, self.closing = 0, None, threading.Event()

    def handle_error(self, request, client_address):
        pass  # a client that has timed out closes its connection

    def add_package(self, name, version, depends=()):
        index = {"name": name, "version": version, "build": "0", "build_number": 0}
        index |= {"depends": list(depends), "subdir": get_conda_subdir()}
        file, content = f"{name}-{version}-0.tar.bz2", build_package(index)
        self.files[file] = content
        self.records[file] = index | {"sha256": hashlib.sha256(content).hexdigest()}
        return PinnedPackage(name, version, "0", self.records[file]["sha256"])


class ChannelHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        channel, (subdir, name) = self.server, self.path.split("/")[-2:]
        content = channel.files.get(name)
        if name == "repodata.json":
            packages = {} if subdir == "noarch" else channel.records
            content = json.dumps({"info": {"subdir": subdir}, "packages": packages}).encode()
        channel.requests[self.path] += 1
        if content is None or channel.requests[self.path] <= channel.failure_count:
            self.send_error(404 if content is None else 503)
            return
        self.send_response(200)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        if channel.stalled_suffix and name.endswith(channel.stalled_suffix):
            channel.closing.wait()
        elif self.command == "GET":
            self.wfile.write(content)

    do_HEAD = do_GET

    def log_message(self, *arguments):
        pass


@pytest.fixture
def channel(monkeypatch, tmp_path):
    with Channel() as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        pin = [server.add_package("base", "1.0", ["library"]), server.add_package("library", "1.0")]
        server.add_package("base", "1.1", ["library"])
        server.add_package("library", "1.1")
        monkeypatch.setattr(provision, "read_pin", lambda: pin)
        monkeypatch.setattr(provision, "NEEDED", ("base",))
        monkeypatch.setattr(provision, "VERSIONS", ())
        monkeypatch.setenv("SELPARITY_CACHE", str(tmp_path))
        monkeypatch.setenv("SELPARITY_CONDA_MIRROR", f"http://127.0.0.1:{server.server_port}/c")
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        yield server
        server.closing.set()
        server.shutdown()


def install_versions():
    prefix = provision.provision_r()
    return [(prefix / name).read_text() for name in ("base", "library")]


def test_the_pinned_builds_come_from_a_mirror_that_fails_every_first_request(channel):
    channel.failure_count = 1
    assert install_versions() == ["1.0", "1.0"]


def test_a_withdrawn_build_is_replaced_and_the_others_stay_pinned(channel, capsys):
    del channel.records["library-1.0-0.tar.bz2"]
    assert install_versions() == ["1.0", "1.1"]
    assert "pinned build of library is no longer offered" in capsys.readouterr().err


def test_a_build_with_another_hash_is_refused(channel):
    channel.add_package("library", "1.0", ["base"])
    with pytest.raises(SetupError, match="library does not have the pinned SHA-256"):
        install_versions()


@pytest.mark.parametrize("suffix", [".json", ".tar.bz2"])
def test_a_stalled_download_times_out_and_leaves_nothing(channel, monkeypatch, suffix):
    channel.stalled_suffix = suffix
    monkeypatch.setenv("SELPARITY_DOWNLOAD_TIMEOUT", "1")
    monkeypatch.setattr(conda, "_RETRY_COUNT", 0)
    with pytest.raises(SetupError, match="SELPARITY_DOWNLOAD_TIMEOUT"):
        install_versions()
    assert not provision.get_prefix().exists()


def test_an_error_does_not_show_the_mirrors_password(channel, monkeypatch):
    channel.failure_count = 100
    monkeypatch.setattr(conda, "_RETRY_COUNT", 0)
    monkeypatch.setenv(
        "SELPARITY_CONDA_MIRROR", f"http://me:secret@127.0.0.1:{channel.server_port}/c"
    )
    with pytest.raises(SetupError, match="503") as error:
        install_versions()
    assert "secret" not in str(error.value)
