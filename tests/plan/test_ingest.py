import json
import os

import pytest

from cxr_curriculum.config.reading import load_config
from cxr_curriculum.data.catalogue import Catalogue
from cxr_curriculum.data.layouts import iu_xray
from cxr_curriculum.data.reading import files
from cxr_curriculum.errors import UserError
from cxr_curriculum.plan import listing
from cxr_curriculum.plan.ingest import catalogue_spec, check_root, pixel_shards
from tests.data.ingesting import ingest, write

FILES = {"table.csv": b"a,b\n" * 100_000, "deep/er/small.png": b"small", "large.dcm": bytes(2**20)}


@pytest.fixture
def root(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return write(FILES, tmp_path / "iu_xray")


def config(data_dir=".", **settings):
    return load_config({"dataset": "iu_xray", "data_dir": data_dir, "datasets": {"iu_xray": settings}})


def spec(**settings):
    listing.listing_digest.cache_clear()
    return catalogue_spec(config(**settings), "iu_xray")


def overwrite(path, offset):
    """Keeps the size and the modification time."""
    before = path.stat()
    with path.open("r+b") as file:
        file.seek(offset)
        file.write(b"!")
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


@pytest.mark.parametrize(
    "change",
    [
        lambda root: overwrite(root / "table.csv", 54_321),
        lambda root: overwrite(root / "deep/er/small.png", 2),
        lambda root: overwrite(root / "large.dcm", 100_000),
        lambda root: overwrite(root / "large.dcm", 2**20 - 1),
        lambda root: (root / "new.png").touch(),
        lambda root: (root / "large.dcm").unlink(),
        lambda root: (root / "large.dcm").rename(root / "other.dcm"),
    ],
)
def test_a_change_is_noticed(root, change):
    before = spec()
    change(root)
    assert spec() != before


def test_what_changes_nothing(root):
    before = spec()
    for path in root.rglob("*"):
        os.utime(path, (1, 1))
    (root / ".DS_Store").touch()
    (root / "deep" / "loop").symlink_to(root)
    (root / "broken").symlink_to(root / "nowhere")
    assert spec() == spec(pixel_recipe="equalised", max_lost_share=0.5) == before


def test_unchanged_files_are_not_read_again_and_a_frozen_dataset_is_not_listed(root, monkeypatch):
    before = spec()
    monkeypatch.setattr(files, "content_digest", None)
    assert spec() == before
    (root / "new.png").touch()
    assert spec(frozen=True) == before


def test_a_sampled_digest_of_an_earlier_release_is_not_trusted(root):
    fresh, status = spec(), (root / "large.dcm").stat()
    sampled = f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns} 0123456789abcdef"
    memory = root.parent / "results/iu_xray" / files.LISTING_MEMORY
    memory.write_text(json.dumps({"0/large.dcm": sampled, "iu_xray/large.dcm": sampled}))
    assert spec() == fresh


def test_decoding_takes_its_digests_from_the_listing(root, monkeypatch):
    spec(root=str(root))
    monkeypatch.setattr(files, "content_digest", None)
    settings = config().datasets["iu_xray"]
    catalogue = Catalogue.of(
        [{"study_id": "1", "patient_id": "1", "split": "train", "findings": "Clear."}],
        [{"image_id": name, "study_id": "1", "path": name} for name in ("large.dcm", "deep/er/small.png")],
    )
    monkeypatch.setattr(iu_xray, "read_catalogue", lambda *_: catalogue)
    with pytest.raises(UserError, match="2 of 2 images are lost"):  # so the shards were made
        ingest(root, settings, root.parent / "results/iu_xray")


def test_results_inside_the_dataset_folder_are_not_listed(root):
    before = spec(root=".")
    write({"results/iu_xray/studies.parquet": b"x"}, root.parent)
    assert spec(root=".") == before


def test_a_wrong_path(root):
    check_root(config(), "iu_xray")
    with pytest.raises(UserError, match=r"iu_xray/iu_xray does not exist\. Set `data_dir`"):
        check_root(config("iu_xray"), "iu_xray")
    with pytest.raises(UserError, match="is not a folder"):
        check_root(config(root="iu_xray/table.csv"), "iu_xray")


def test_shard_names():
    assert pixel_shards(config(shards=2), "iu_xray") == [f"results/iu_xray/pixels/shard-00{n}.parquet" for n in "01"]
