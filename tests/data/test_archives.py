import io
import tarfile

import pytest

from cxr_curriculum.data import limits
from cxr_curriculum.data.reading.archives import members
from cxr_curriculum.data.settings import IuXraySettings
from cxr_curriculum.errors import UserError
from tests.data.ingesting import ingest, official_files, packed, write


def contents(archive):
    return {name: read() for name, _, read in members(archive)}


@pytest.mark.parametrize("kind", ["tgz", "zip"])
def test_names_that_point_outside_lead_to_no_write(kind, tmp_path):
    outside = {"../escaped.png": b"x", str(tmp_path / "absolute.png"): b"x", "a/../../../7.xml": b"<a/>"}
    root = write({f"a.{kind}": packed(official_files([1]) | outside, kind)}, tmp_path / "data" / "iu")
    assert len(ingest(root, IuXraySettings(shards=1), tmp_path / "out").images) == 2
    written = {path.name for path in tmp_path.rglob("*") if tmp_path / "out" not in path.parents}
    assert written == {"data", "iu", f"a.{kind}", "out"}


def test_links_are_not_followed(tmp_path):
    (tmp_path / "private").write_text("private")
    with tarfile.open(tmp_path / "a.tar", "w") as archive:
        for kind in (tarfile.SYMTYPE, tarfile.LNKTYPE):
            link = tarfile.TarInfo("1.xml")
            link.type, link.linkname = kind, str(tmp_path / "private")
            archive.addfile(link)
        archive.addfile(tarfile.TarInfo("empty"))
    assert contents(tmp_path / "a.tar") == {"empty": b""}


@pytest.mark.parametrize("kind", ["tgz", "zip"])
def test_a_truncated_archive_is_named(kind, tmp_path):
    whole = packed(official_files([1, 2]), kind)
    for size in (0, len(whole) // 2, len(whole) - 5):
        (tmp_path / f"a.{kind}").write_bytes(whole[:size])
        with pytest.raises(UserError, match=rf"a\.{kind} is truncated"):
            contents(tmp_path / f"a.{kind}")


def test_an_oversized_file_is_refused_on_its_header(tmp_path):
    entry = tarfile.TarInfo("1.xml")
    entry.size = limits.MAX_MEMBER_BYTES + 1
    (tmp_path / "a.tar").write_bytes(entry.tobuf())
    with pytest.raises(UserError, match="over the limits"):
        contents(tmp_path / "a.tar")


@pytest.mark.parametrize("kind", ["tgz", "zip"])
@pytest.mark.parametrize(
    "lowered", [{"MAX_ARCHIVE_BYTES": 2**19}, {"MAX_ARCHIVE_FILES": 3}, {"SMALL_ARCHIVE_BYTES": 0, "MAX_EXPANSION": 50}]
)
def test_limits(kind, lowered, tmp_path, monkeypatch):
    archive = tmp_path / f"a.{kind}"
    archive.write_bytes(packed(dict.fromkeys("abcd", bytes(2**18)), kind))
    assert contents(archive) == dict.fromkeys("abcd", bytes(2**18))
    for name, value in lowered.items():
        monkeypatch.setattr(limits, name, value)
    with pytest.raises(UserError, match="over the limits"):
        contents(archive)


def test_headers_count_towards_the_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_ARCHIVE_BYTES", 2**16)
    with tarfile.open(tmp_path / "a.tgz", "w:gz") as archive:
        archive.addfile(tarfile.TarInfo("x" * 2**17), io.BytesIO())
    with pytest.raises(UserError, match="over the limits"):
        contents(tmp_path / "a.tgz")
