import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from cxr_curriculum.data.layouts.iu_xray import read_catalogue
from cxr_curriculum.data.reading.archives import MAX_DOWNLOAD_BYTES, download_archive
from cxr_curriculum.data.settings import IuXraySettings
from cxr_curriculum.errors import UserError
from tests.data.ingesting import official_files, packed, script

FILES = official_files([1, 2])
REPORTS = packed({name: content for name, content in FILES.items() if name.endswith(".xml")}, "tgz")
IMAGES = packed({name: content for name, content in FILES.items() if name.endswith(".png")}, "tgz")
# By path: the length that is announced, and what is sent.
REPLIES = {
    "/NLMCXR_reports.tgz": (len(REPORTS), REPORTS),
    "/NLMCXR_png.tgz": (len(IMAGES), IMAGES),
    "/cut": (len(IMAGES), IMAGES[:100]),
    "/cut-without-length": (None, IMAGES[:-10]),
    "/page": (None, b"<html>Down for maintenance</html>"),
    "/huge": (MAX_DOWNLOAD_BYTES + 1, IMAGES),
}


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.server.asked.append(self.path)
            if self.path not in REPLIES:
                self.send_error(404)
                return
            length, content = REPLIES[self.path]
            self.send_response(200)
            if length:
                self.send_header("Content-Length", str(length))
            self.end_headers()
            self.wfile.write(content)

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.asked, server.url = [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def test_the_download_is_ready_to_read_and_is_not_repeated(server, tmp_path):
    (tmp_path / ".0123abcd.partial.NLMCXR_png.tgz").write_bytes(b"left by a kill")
    for _ in range(2):
        script("download_iu_xray")(server.url + "/", tmp_path)
    assert server.asked == ["/NLMCXR_reports.tgz", "/NLMCXR_png.tgz"]
    saved = {path.name: path.read_bytes() for path in tmp_path.iterdir()}
    assert saved == {"NLMCXR_reports.tgz": REPORTS, "NLMCXR_png.tgz": IMAGES}
    assert read_catalogue(tmp_path, IuXraySettings()).images["path"].to_list() == ["NLMCXR_png.tgz"] * 4


@pytest.mark.parametrize(
    ("path", "message"),
    [
        ("/cut", "closed after 100 of"),
        ("/cut-without-length", "not a whole archive"),
        ("/page", "not a whole archive"),
        ("/huge", "larger than 8 GB"),
        ("/absent", "Not Found"),
    ],
)
def test_a_failed_download_leaves_nothing(server, tmp_path, path, message):
    with pytest.raises(UserError, match=message):
        download_archive(server.url + path, tmp_path / "a.tgz")
    assert not list(tmp_path.iterdir())
