"""`svm2k download`, against a server on the loopback interface and a miniature archive."""

import hashlib
import io
import tarfile
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from svm2k.cli import main
from svm2k.images import _download as download

FILES = {"BACKGROUND_Google/image_0001.jpg": b"one", "watch/image_0001.jpg": b"two"}


@pytest.fixture(scope="module")
def archive():
    inner, outer = io.BytesIO(), io.BytesIO()
    with tarfile.open(fileobj=inner, mode="w:gz") as tar:
        for name, content in {**FILES, "../stray": b""}.items():
            member = tarfile.TarInfo(f"101_ObjectCategories/{name}")
            member.size = len(content)
            tar.addfile(member, io.BytesIO(content))
    with zipfile.ZipFile(outer, "w") as zipped:
        zipped.writestr("__MACOSX/caltech-101/._101_ObjectCategories.tar.gz", b"litter")
        zipped.writestr("caltech-101/101_ObjectCategories.tar.gz", inner.getvalue())
    return outer.getvalue()


@pytest.fixture(scope="module")
def server(archive):
    replies = {
        "/good": (200, archive, len(archive)),
        "/page": (200, b"<html>Busy</html>", 17),
        "/missing": (404, b"", 0),
        "/broken": (200, archive[:100], len(archive)),
        "/altered": (200, archive + b"!", len(archive) + 1),
    }

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            status, body, length = replies[self.path]
            self.send_response(status)
            self.send_header("Content-Length", str(length))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as running:
        threading.Thread(target=running.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{running.server_port}"
        running.shutdown()


@pytest.fixture(autouse=True)
def _miniature(monkeypatch, tmp_path, archive, server):
    monkeypatch.setattr(download, "CALTECH101_URL", f"{server}/good")
    monkeypatch.setattr(download, "CALTECH101_MD5", hashlib.md5(archive).hexdigest())
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.chdir(tmp_path)


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def test_download_leaves_the_class_folders_and_nothing_else(tmp_path, capsys):
    assert main(["download"]) == 0
    assert contents(tmp_path) == {f"caltech101/{name}": data for name, data in FILES.items()}
    assert "Perona" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("reply", "cause"),
    [("page", "MD5 hash"), ("missing", "404"), ("broken", "ncomplete"), ("altered", "MD5 hash")],
)
def test_a_bad_transfer_keeps_nothing_and_gives_the_manual_route(
    tmp_path, server, capsys, reply, cause
):
    assert main(["download", "--quiet", "--from", f"{server}/{reply}"]) == 2
    message = capsys.readouterr().err
    assert cause in message
    assert "svm2k download --from caltech-101.zip" in message
    assert list(tmp_path.iterdir()) == []


def test_the_manual_route_works_and_keeps_the_users_copy(tmp_path, archive):
    (tmp_path / "caltech-101.zip").write_bytes(archive)
    assert main(["download", "--from", "caltech-101.zip", "--out", "data/set"]) == 0
    assert contents(tmp_path / "data/set") == FILES
    assert (tmp_path / "caltech-101.zip").read_bytes() == archive


def test_a_folder_in_use_is_left_alone(tmp_path, capsys):
    (tmp_path / "mine.txt").write_bytes(b"mine")
    assert main(["download", "--out", "."]) == 2
    assert "exists already" in capsys.readouterr().err
    assert contents(tmp_path) == {"mine.txt": b"mine"}
