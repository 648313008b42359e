"""Through the plan's own jobs, in this process. tests/workflow/test_store.py has what needs Snakemake."""

import json
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from cxr_curriculum.commands import upkeep
from cxr_curriculum.config.reading import load_config
from cxr_curriculum.data.inputs import contents_for
from cxr_curriculum.plan import digests, recipes
from cxr_curriculum.runtime.store import files
from cxr_curriculum.runtime.store.entries import Entry, Submission
from cxr_curriculum.storage import read_json, read_table, write_json, write_table
from cxr_curriculum.training import loop
from tests.building import DATA, WORK, Builder, write_array, write_pixels

WEIGHTS = WORK / "runs/nic/seed0/weights.safetensors"
WIDE = {"cmcl": {"model": {"width": 12}}}
pytestmark = pytest.mark.usefixtures("made_up_pixels")


def built(*systems, **settings):
    """The runs that had to be trained."""
    builder = Builder(**settings)
    for system in systems or ["nic"]:
        builder.run(system)
    return builder.trained


def test_going_to_other_settings_and_back_trains_nothing():
    assert built() == ["nic"]
    first = {file.name: file.read_bytes() for file in WEIGHTS.parent.glob("*.*")}
    assert built(**WIDE) == ["nic"] and WEIGHTS.read_bytes() != first[WEIGHTS.name]
    assert built() == []
    assert {file.name: file.read_bytes() for file in WEIGHTS.parent.glob("*.*")} == first


def test_an_interrupted_run_resumes_after_a_visit_to_other_settings(monkeypatch, caplog):
    take_step = loop.take_step

    def interrupted(state, *others):
        if state.progress.step == 2:
            raise KeyboardInterrupt
        take_step(state, *others)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(loop, "take_step", interrupted)
        built(checkpoint_seconds=0)
    built(**WIDE)
    built()
    assert "Resuming results/demo/demo/runs/nic/seed0 from step 2" in caplog.text
    resumed = WEIGHTS.read_bytes()
    Submission(forced=True).save(WEIGHTS)
    assert built() == ["nic"] and WEIGHTS.read_bytes() == resumed
    assert sum(entry.is_set_aside and entry.finished for entry in Entry.all()) == 1


@pytest.mark.parametrize(("study", "trains"), [(11, False), (8, True), (0, True)])
@pytest.mark.parametrize("change", ["image", "report"])
def test_only_a_training_or_validation_study_retrains(made_up_pixels, study, trains, change):
    systems = ["co_attention", "git-mv-c-cls", "best"] + ["cnn_hlstm-d1-d2-d3-d4-dynamic"] * (not trains)
    built(*systems)
    if change == "image":
        for name in ("embeddings", "regions", "grids", "probabilities"):
            array = np.load(WORK / f"encoder/{name}.npy")
            array[2 * study] /= 2
            write_array(array, WORK / f"encoder/{name}.npy")
        made_up_pixels[2 * study] //= 2
        write_pixels(made_up_pixels)
    else:
        edited = pl.col("study_id") == f"s{study}"
        for path, column, value in (
            (DATA / "studies.parquet", "findings", "edema."),
            (WORK / "labels/studies.parquet", "Fracture", 1),
        ):
            write_table(
                read_table(path).with_columns(pl.when(edited).then(pl.lit(value)).otherwise(column).alias(column)), path
            )
    assert built(*systems) == (systems if trains else [])


@pytest.mark.parametrize(("largest_copied", "trains"), [(2**26, []), (0, ["nic"])])
def test_an_output_edited_in_place_never_comes_back_from_the_store(monkeypatch, caplog, largest_copied, trains):
    monkeypatch.setattr(files, "LARGE_FILE_BYTES", largest_copied)
    built()
    whole = WEIGHTS.read_bytes()
    with WEIGHTS.open("r+b") as file:
        file.write(b"edited")
    assert built() == trains and WEIGHTS.read_bytes() == whole
    assert ("was edited or damaged" in caplog.text) == bool(trains)


@pytest.mark.parametrize("record", ["entries/train/*/entry.json", "entries/train/*/uses/*", "receipts/*", "digests/*"])
def test_a_truncated_record_of_the_store_stops_nothing(monkeypatch, caplog, record):
    monkeypatch.setattr(files, "REMEMBERED_BYTES", 0)
    built()
    whole = WEIGHTS.read_bytes()
    damaged = list(files.STORE.glob(record))
    assert damaged
    for file in damaged:
        file.write_bytes(file.read_bytes()[:40])
    assert built() == (["nic"] if record.endswith("entry.json") else []) and WEIGHTS.read_bytes() == whole
    assert ("entry.json is damaged" in caplog.text) == record.endswith("entry.json")
    assert built() == []


PACED = {
    "extensions": {"pacing": {"mine": "own_pacing:share"}},
    "experiments": {"paced": {"model": "nic", "curriculum": {"scores": "d3", "duration": 3, "pacing": "mine"}}},
}


@pytest.fixture
def own_pacing(monkeypatch):
    def write(text):
        Path("own_pacing.py").write_text(f"import os, pathlib, polars as pl\n{text}\n")
        for cache in (digests._syntax, digests._parse, digests.code_digest, digests.own_digest):
            cache.cache_clear()
        sys.modules.pop("own_pacing", None)

    monkeypatch.syspath_prepend(Path.cwd())
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setenv("SHARES", "lists/shares.csv")
    Path("lists").mkdir()
    Path("lists/shares.csv").write_text("0.5")
    yield write
    sys.modules.pop("own_pacing", None)


@pytest.mark.parametrize(
    "code",
    [
        "def share(*_): return float(open(os.environ['SHARES']).read())",
        "def share(*_): return pl.read_csv('lists/shares.csv', has_header=False).item()",
        "def share(*_, n='shares'): return pl.read_csv(pathlib.Path('lists', n + '.csv'), has_header=False)[0, 0]",
        "def share(*_): return pl.read_csv(os.environ['SHARES'], has_header=False).item()",
        "def share(*_, n='list'): return pl.read_csv(f'{n}s/sha' + '*.csv', has_header=False).item()",
        "FILE = os.environ['SHARES']\ndef share(*_): return pl.read_csv(FILE, has_header=False).item()",
    ],
)
def test_a_file_that_a_users_code_reads_counts_and_one_that_it_writes_does_not(own_pacing, code):
    own_pacing(code + "\nopen('calls.log', 'a').write('imported')")
    assert built("paced", **PACED) == ["paced"]
    Path("calls.log").write_text("other")
    Path("notes.txt").write_text("unread")
    assert built("paced", **PACED) == []
    Path("lists/shares.csv").write_text("0.9")
    assert built("paced", **PACED) == ["paced"]
    assert read_table(WORK / "runs/paced/seed0/trace.parquet")["competence"][0] == 0.9


@pytest.mark.parametrize("folder", ["lib", "results/mine"])
def test_a_helper_module_counts_however_it_is_imported_but_its_comments_do_not(own_pacing, monkeypatch, folder):
    def build(text):
        Path(folder, "own_helper.py").write_text(text)
        monkeypatch.delitem(sys.modules, "own_helper", raising=False)
        own_pacing("import importlib\ndef share(*_): return importlib.import_module('own_' + 'helper').SHARE")
        return built("paced", **PACED)

    Path(folder).mkdir()
    monkeypatch.syspath_prepend(Path(folder).absolute())
    assert [build(text) for text in ("SHARE = 0.5", "SHARE = 0.5  # half", "SHARE = 0.9")] == [["paced"], [], ["paced"]]
    del sys.modules["own_helper"]


@pytest.mark.parametrize("edited", [False, True])
def test_a_run_is_not_resumed_once_a_file_that_it_read_has_changed(own_pacing, caplog, edited):
    own_pacing(
        "def share(step, *_):\n"
        "    if step == 3 and os.path.exists('lists/' + 'stop'): raise KeyboardInterrupt\n"
        "    return float(open(os.environ['SHARES']).read())"
    )
    Path("lists/stop").touch()
    with pytest.raises(KeyboardInterrupt):
        built("paced", checkpoint_seconds=0, **PACED)
    Path("lists/stop").unlink()
    Path("lists/shares.csv").write_text("0.9" if edited else "0.5")
    built("paced", **PACED)
    assert ("Resuming" in caplog.text) != edited


@pytest.mark.parametrize("stored_by", ["this release", "0.1"])
@pytest.mark.parametrize("edited", [None, "own_pacing.py", "lists/shares.csv"])
def test_keep_accepts_no_edit_of_the_users_own(own_pacing, monkeypatch, stored_by, edited):
    code = "def share(*_): return float(open('lists/shares.csv').read())"
    own_pacing(code)
    built("nic", "paced", **PACED)
    for file in files.STORE.glob("entries/*/*/entry.json") if stored_by == "0.1" else ():
        write_json({key: value for key, value in read_json(file).items() if key not in ("own_code", "reads")}, file)
    monkeypatch.setattr("cxr_curriculum.plan.specs.code_digest", lambda *_: "upgraded")
    if edited == "own_pacing.py":
        own_pacing(code + " / 2")
    elif edited:
        Path(edited).write_text("0.25")
    kept = upkeep.keep_results(load_config({}), [])
    assert [Path(run).parent.name for run in kept] == (["nic"] if edited else ["nic", "paced"])
    assert built("paced", **PACED) == (["paced"] if edited else [])
    Path("lists/shares.csv").write_text("0.75")
    assert built("paced", **PACED) == ["paced"]


def test_a_remembered_digest_follows_an_edit_of_the_same_size(monkeypatch, tmp_path):
    monkeypatch.setattr(files, "REMEMBERED_BYTES", 0)
    (file := tmp_path / "large").write_text("one")
    before = files.content_of(file)
    (other := tmp_path / "other").write_text("two")
    other.replace(file)
    assert files.content_of(file) == files.file_digest(file) != before


def test_keep_accepts_a_change_of_code_and_of_nothing_else(monkeypatch):
    def upgrade(code):
        monkeypatch.setattr("cxr_curriculum.plan.specs.code_digest", lambda *_: code)

    built()
    first = read_json(WEIGHTS.with_name("provenance.json"))
    upgrade("second")
    assert upkeep.keep_results(load_config({}), []) == [str(WEIGHTS.parent)]
    assert built() == []
    provenance = read_json(WEIGHTS.with_name("provenance.json"))
    assert provenance.pop("kept")["code_digest"] == "second" and provenance == first
    assert upkeep.keep_results(load_config({}), []) == []
    assert built(**WIDE) == ["nic"]
    upgrade("third")
    assert built() == ["nic"]
    upgrade("second")  # the third version is given up, and so is not the one to keep
    assert built() == []
    upgrade("fourth")
    upkeep.keep_results(load_config({}), [])
    assert built() == [] and read_json(WEIGHTS.with_name("provenance.json"))["code_digest"] == first["code_digest"]


@pytest.mark.parametrize(("lineage", "due"), [("narrow", False), ("wide", True), ("moved", True)])
def test_clean_spares_what_a_job_may_still_want(lineage, due):
    """The lineage `moved` is that of the wide run after its data has gone to another folder."""
    specs = {}
    for name, settings in (("wide", WIDE), ("narrow", {})):
        Submission(name).save(WEIGHTS)
        built(**settings)
        recipe, seed = Builder(**settings).plan.recipes.find(str(WEIGHTS))
        specs[name] = json.loads(recipe.spec(seed)), recipe.machine
    wanted, machine = specs.get(lineage, specs["wide"])
    job = {"spec": wanted, "outputs": [str(WEIGHTS)], "lineage": lineage, "due": due, "machine": machine}
    unused = upkeep.unused_results(load_config({}), [job])[0]
    listed = [Entry(each.folder) for each in unused]
    assert [each.record["values"] != wanted["values"] for each in listed if each.kind == "train"] == [True]
    width = ("model.width: 8, not ", ", not 8")[lineage == "narrow"]
    assert [width in difference for each in unused for difference in each.differs] == [True]


def test_a_prepared_file_without_examples_rests_on_every_row():
    pooled = {"pooled": WORK / "encoder/embeddings.npy"}
    before = contents_for(pooled, ("train", "val"))
    write_array(np.load(pooled["pooled"]) + 1, pooled["pooled"])
    assert contents_for(pooled, ("train", "val")) != before


def test_weights_on_the_hub_count_by_their_revision(tmp_path, monkeypatch):
    model = tmp_path / "hub/models--someone--git"
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(model.parent))
    specs = set()
    for revision in ("a" * 40, "b" * 40):
        for file, text in ((model / "refs/main", revision), (model / f"snapshots/{revision}/config.json", "{}")):
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(text)
        recipes.identity.cache_clear()
        plan = Builder(git={"weights": "someone/git"}).plan
        specs.add(plan.recipes[plan.run_file("git-sv", "weights.safetensors")].spec(0))
    assert len(specs) == 2
