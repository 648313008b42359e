import json
import os
import shutil
import subprocess
import sys
from contextlib import chdir
from importlib.metadata import version
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import yaml
from typer.testing import CliRunner

from cxr_curriculum.commands.cli import app
from cxr_curriculum.data.imaging.isolation import IsolatedDecoder
from cxr_curriculum.data.settings import FolderSettings
from cxr_curriculum.errors import UserError
from cxr_curriculum.evaluation.reading.prediction_files import read_runs
from cxr_curriculum.installation import SCRIPTS
from cxr_curriculum.methods.interface import ExampleSet
from cxr_curriculum.prediction.batch import predict_studies
from cxr_curriculum.prediction.export import read_export, write_code
from cxr_curriculum.prediction.studies import read_studies
from cxr_curriculum.prediction.writer import ReportWriter, Study
from cxr_curriculum.runtime import registry
from cxr_curriculum.runtime.jobs import job_of, load_script, task_of
from cxr_curriculum.runtime.migrations.exports import implied_by_family
from cxr_curriculum.storage import read_csv, write_json, write_table
from tests.building import WORK, Builder, write_dataset
from tests.data.imaging.image_files import Q, compressed, dicom, frontal, lateral, raster, saved

STUDIES = pl.DataFrame(
    {
        "study_id": ["seen", "pair", "lateral"],
        "patient_id": ["1", "2", "3"],
        "split": ["train", "test", "test"],
        "findings": ["Edema.", "Clear.", None],
        "impression": [None, "Normal.", "Stable."],
        "indication": [None, "Cough", None],
        "history": pl.Series([None] * 3, dtype=pl.String),
    }
)
IMAGES = pl.DataFrame(
    {"image_id": list("abcd"), "study_id": ["seen", "pair", "pair", "lateral"], "view": ["PA", "LL", "PA", "LL"]}
)
TARGET = "impression : normal. findings : clear."


@pytest.mark.parametrize(
    ("family", "views", "context", "rows"),
    [
        ("lstm", 2, False, [("pair", "Clear.", [2, 1], "")]),
        ("lstm", 1, False, [("b", "Clear.", [1], ""), ("c", "Clear.", [2], "")]),
        ("git", 2, True, [("pair", TARGET, [2, 1], "cough")]),
        ("git", 1, False, [("c", TARGET, [2], "")]),
    ],
)
def test_the_export_decides_images_reference_and_context(family, views, context, rows):
    made = ExampleSet(**implied_by_family(family, views, {"class": "a:B"})["examples"])
    examples, excluded = registry.load(made.function)(STUDIES.filter(split="test"), IMAGES, **made.values)
    assert examples.select("id", "reference", "images", context="context" if context else pl.lit("")).rows() == rows
    assert excluded["id"].to_list() == ["lateral"]


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    """A GIT of two views and context. Large random weights make its words depend on all that it is shown."""
    import torch
    from safetensors.torch import load_file, save_file

    from cxr_curriculum.runtime.store.files import file_digest

    with chdir(tmp_path_factory.mktemp("project")):
        write_dataset()
        described = Builder().make(WORK / "exports/git-mv-c/seed0/export.json").absolute()
    torch.manual_seed(0)
    weights = described.with_name("weights.safetensors")
    tensors = load_file(weights)
    save_file(
        {name: torch.randn_like(each) if each.ndim > 1 else each.clone() for name, each in tensors.items()}, weights
    )
    export = json.loads(described.read_text())
    export["sha256"][weights.name] = file_digest(weights)
    described.write_text(json.dumps(export))
    return described.parent


def picture(path, seed):
    path.parent.mkdir(parents=True, exist_ok=True)
    blocks = np.random.default_rng(seed).integers(0, 256, (4, 4), dtype=np.uint8)
    path.write_bytes(raster(blocks.repeat(8, 0).repeat(8, 1)))


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """Studies a to d, each a folder with 0.png and 1.png."""
    monkeypatch.chdir(tmp_path)
    for seed in range(8):
        picture(Path("in", "abcd"[seed // 2], f"{seed % 2}.png"), seed)
    return Path("in")


def predictions(path):
    return dict(read_csv(Path(path)).select("id", "prediction").rows())


def test_a_batch_gives_what_one_study_at_a_time_does(model, folder):
    writer, files = ReportWriter(model), sorted(folder.rglob("*.png"))
    studies = [Study(files[at : at + 1 + at % 2], "cough " * (at % 3)) for at in range(7)]
    alone = [writer.write(study.images, study.context) for study in studies]
    assert len(set(alone)) > 2
    results = list(writer.write_many([*studies[:2], Study([folder / "absent.png"]), *studies[2:]], batch_size=5))
    assert results.pop(2).problem == "image file is missing"
    assert [result.report for result in results] == alone


def test_a_sheet_gives_views_context_and_references_that_score_reads(model, folder):
    (folder / "reports.csv").write_text(
        "Study ID;File;view;report\n"
        "1;a/0.png;LL;INDICATION: Cough. FINDINGS: Clear. IMPRESSION: Normal.\n1;a/1.png;PA;\n2;b;;\n3;gone.png;;\n"
    )
    flags = ["--studies", "in", "--out", "out.csv", "--set", "columns.path=File", "--set", "guess_views=false"]
    result = CliRunner().invoke(app, ["predict", str(model), *flags])
    assert "cxr score out.csv --protocol gitcxr --references out.csv.references.csv" in result.output
    report = ReportWriter(model).write(["in/a/1.png", "in/a/0.png"], "Cough.")
    assert read_csv(Path("out.csv")).select("id", "images").rows() == [
        ("1", "a/1.png; a/0.png"),
        ("2", "b/0.png; b/1.png"),
    ]
    assert read_runs([Path("out.csv")], Path("out.csv.references.csv"))[0].rows() == [("1", "1", TARGET, report)]
    assert ("3", "image file is missing") in read_csv(Path("out.csv.exclusions.csv")).rows()
    with pytest.raises(UserError, match="would be overwritten"):
        predict_studies(model, folder, folder / "reports.csv")


@pytest.mark.parametrize("ending", ["csv", "parquet", "json", "jsonl"])
def test_score_reads_every_kind_of_output(model, folder, ending):
    (folder / "list.csv").write_text("study_id,path,findings,impression\n007,a,Clear.,Normal.\n")
    predict_studies(model, folder / "list.csv", out := Path(f"out.{ending}"))
    assert read_runs([out])[0].select("id", "reference").rows() == [("007", TARGET)]


def test_an_image_of_another_part_gets_no_report_unless_asked(model, folder):
    def predict(*words):
        return CliRunner().invoke(app, ["predict", str(model), *words])

    reason, hip, writer = "not a chest image: its header names HIP", folder / "hip.dcm", ReportWriter(model)
    hip.write_bytes(saved(dicom(BodyPartExamined="HIP")))
    with pytest.raises(UserError, match=f"hip.dcm: {reason}.*--any-body-part"):
        writer.write(hip)
    assert writer.write([hip, "in/a/0.png"]) == writer.write("in/a/0.png")
    assert predict(str(hip), "--any-body-part").stdout.strip() == ReportWriter(model, chest_only=False).write(hip)

    entries = {"hip": {"image_path": ["hip.dcm"]}, "both": {"image_path": ["hip.dcm", "a/0.png"]}}
    (folder / "test.json").write_text(json.dumps(entries))
    flags = ["--studies", "in/test.json", "--out", "out.csv"]
    predict(*flags, "--any-body-part")
    assert list(predictions("out.csv")) == ["hip", "both"]
    predict(*flags)  # and the earlier run's reports are not reused
    assert read_csv(Path("out.csv")).select("id", "images").rows() == [("both", "a/0.png")]
    assert read_csv(Path("out.csv.exclusions.csv")).rows() == [("hip", reason), ("hip.dcm", reason)]


def test_the_pixels_and_not_the_names_tell_which_image_is_the_frontal(model, folder):
    (folder / "a/0.png").write_bytes(lateral())
    (folder / "a/1.png").write_bytes(frontal())
    predict_studies(model, folder, Path("out.csv"))
    assert read_csv(Path("out.csv"))["images"][0] == "a/1.png; a/0.png"


def test_a_folder_without_a_sheet(folder):
    for name, tags in {"x/1": {"AccessionNumber": "A7"}, "y": {"AccessionNumber": "A7"}}.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_bytes(saved(dicom(**tags)))
    (folder / "x/2").write_bytes(saved(dicom(StudyInstanceUID="1.2.3")))
    picture(folder / "top.png", 0)
    found = read_studies(folder, None, FolderSettings(test_only=True)).studies
    sizes = {name: len(study.images) for name, study in found.items()}
    assert sizes == {"1.2.3": 1, "A7": 2, "top.png": 1} | dict.fromkeys("abcd", 2)
    for seed in range(7):
        picture(folder / f"heap/{seed}.png", seed)
    with pytest.raises(UserError, match="7 images, and nothing tells their studies apart"):
        read_studies(folder, None, FolderSettings(test_only=True))


def test_resuming_reuses_only_the_same_model_and_images(model, folder, monkeypatch):
    def run(export=model, out="out.csv"):
        return predict_studies(export, folder, Path(out), batch_size=2)

    decode, calls = IsolatedDecoder.decode, iter(range(5))
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(IsolatedDecoder, "decode", lambda *given: 1 / (4 - next(calls)) and decode(*given))
        run()
    with Path(".out.csv.progress").open("a") as journal:
        journal.write('["cut sho')
    assert "4 studies, 2 of them from an earlier run" in run()
    picture(folder / "a/0.png", 99)
    assert "3 of them" in run()
    run(out="fresh.csv")
    assert predictions("out.csv") == predictions("fresh.csv")
    other = shutil.copytree(model, Path("other"), ignore=shutil.ignore_patterns("code"))
    (other / "export.json").write_text((model / "export.json").read_text().replace('"beam_size": 1', '"beam_size": 2'))
    assert "earlier" not in run(other)


def test_inference_py_runs_rexrank_studies_with_the_code_that_it_carries(model, folder):
    entry = {"section_findings": "Clear.", "section_impression": float("nan")}
    entries = {
        "one": {"image_path": ["/a/0.png", "/a/1.png"], "frontal_lateral": ["Lateral", "Frontal"]} | entry,
        "two": {"image_path": ["b/0.png", "b/1.png"], "key_image_path": "b/1.png"} | entry,
        "bad": {"image_path": ["damaged.dcm"]} | entry,
    }
    entries["one"]["context"] = "Age:60-70.Gender:F.Indication: Cough. Comparison: None."
    Path("test.json").write_text(json.dumps(entries))
    damaged = compressed(dicom(np.tile(Q, (64, 16))), "JPEGLSLossless", Path())
    damaged.Rows += 7  # which aborts GDCM
    (folder / "damaged.dcm").write_bytes(saved(damaged))
    copy = shutil.copytree(model, Path("submission"))
    # Without `site`, the libraries are there and an editable install of this package is not.
    libraries = os.pathsep.join(path for path in sys.path if path.endswith("-packages"))
    flags = ["--input_json_file", "test.json", "--save_json_file", "out.json", "--img_root_dir", "in", "--device=cpu"]
    command = [sys.executable, "-S", copy / "inference.py", *flags]
    subprocess.run(command, env=os.environ | {"PYTHONPATH": libraries}, check=True)

    writer = ReportWriter(model)
    expected = [writer.write(["in/a/1.png", "in/a/0.png"], "Cough."), writer.write(["in/b/1.png", "in/b/0.png"]), ""]
    assert [entry["model_prediction"] for entry in json.loads(Path("out.json").read_text()).values()] == expected
    assert read_runs([Path("out.json")])[0]["reference"].to_list() == ["Clear."] * 3
    assert read_csv(Path("out.json.exclusions.csv"))["id"].to_list() == ["bad"]


def test_an_export_carries_a_users_modules_and_pins_their_libraries(model, folder):
    Path("mine").mkdir()
    Path("mine/net.py").write_text("import pytest\nfrom . import layers\n")
    Path("mine/layers.py").write_text("def late():\n    from shared import thing\n")
    for name in ("shared.py", "private.py"):
        Path(name).touch()
    write_code(read_export(model).model_copy(update={"model": "mine.net:Net"}), out := Path("export"))
    carried = {str(file.relative_to(out / "code")) for file in out.glob("code/**/*.py")}
    assert {name for name in carried if "cxr_" not in name} == {"mine/net.py", "mine/layers.py", "shared.py"}
    pins = yaml.safe_load((out / "environment.yaml").read_text())["dependencies"][-1]["pip"]
    assert {f"pytest=={version('pytest')}", f"torch=={version('torch').partition('+')[0]}"} <= set(pins)
    assert not any("cxr" in pin for pin in pins)


def test_the_rule_applies_an_export_to_a_test_split(model, folder):
    write_table(STUDIES, Path("studies.parquet"))
    files = pl.Series(["a/0.png", "b/0.png", "b/1.png", "c/0.png"])
    write_table(IMAGES.with_columns(path=files, member=None), Path("images.parquet"))
    write_json({"root": "in"}, Path("source.json"))
    inputs = {"studies": "studies.parquet", "images": "images.parquet", "source": "source.json"}
    outputs = {"predictions": "out.csv", "exclusions": "left.csv"}
    main = load_script(SCRIPTS / "apply_export.py")
    task = task_of(main, job_of({"values": {"export": model / "export.json"}}, inputs, outputs), {})
    main(task)
    assert predictions("out.csv") == {"pair": ReportWriter(model).write(["in/b/1.png", "in/b/0.png"], "cough")}
    (folder / "b/0.png").unlink()
    with pytest.raises(UserError, match=r"rows \[2, 1\]: image file is missing"):
        main(task)


def test_a_library_that_the_encoder_lacks_is_named(model, monkeypatch):
    export = read_export(model).model_copy(update={"needs": ["pooled"]})
    monkeypatch.setattr("cxr_curriculum.prediction.writer.read_export", lambda _: export)
    monkeypatch.setattr("cxr_curriculum.prediction.writer.open_encoder", lambda *_: __import__("absent_library"))
    with pytest.raises(UserError, match=r"needs a library .*absent_library"):
        ReportWriter(model)
