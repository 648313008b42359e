"""A hospital's DICOM folder, from raw files to exported models that are used somewhere else."""

import shutil
import subprocess

import pytest

from benchmarks.fake_datasets import hospital
from cxr_curriculum.errors import UserError
from cxr_curriculum.prediction.writer import ReportWriter
from cxr_curriculum.storage import read_table
from tests.workflow.projects import Project
from tests.workflow.warm_python import warm_python

pytestmark = pytest.mark.workflow
SYSTEMS = {"spatial_attention": "cmcl", "git-mv-c": "git-mv", "best": "cmcl"}


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    folder = tmp_path_factory.mktemp("hospital")
    project = Project.create(
        folder, dataset="clinic", datasets={"clinic": hospital.SETTINGS | {"root": "export", "shards": 1}}
    )
    # Long enough that the reports differ from study to study.
    project.configure(
        cmcl={"model": {"width": 64}, "training": {"epochs": 10, "learning_rate": 0.01}},
        git={"training": {"epochs": 24, "batch_size": 4, "warmup_steps": 0}},
        best={"model": {"width": 64}, "training": {"epochs": 20}},
    )
    hospital.write_hospital(folder / "export")
    files = ("runs/{}/seed0/predictions.parquet", "exports/{}/seed0/export.json")
    project.run(*(f"results/clinic/demo/{file.format(system)}" for system in SYSTEMS for file in files))
    return project


def exported(project, system, folder):
    return shutil.copytree(project.folder / f"results/clinic/demo/exports/{system}/seed0", folder / "model")


def studies(project, system):
    """Each test study's image files, context, and the report that the pipeline wrote."""
    work = project.folder / "results/clinic/demo"
    paths = read_table(work.parent / "images.parquet")["path"]
    contexts = dict(read_table(work.parent / "studies.parquet", ["study_id", "indication"]).rows())
    examples = read_table(work / f"examples/{SYSTEMS[system]}/test.parquet")
    reports = read_table(work / f"runs/{system}/seed0/predictions.parquet")["prediction"]
    for study, rows, report in zip(examples["study_id"], examples["images"], reports, strict=True):
        files = [project.folder / "export" / paths[row] for row in rows]
        yield files, contexts[study] if system.startswith("git") else "", report


@pytest.mark.parametrize("system", SYSTEMS)
def test_an_export_writes_what_the_pipeline_wrote(project, system, tmp_path):
    writer = ReportWriter(exported(project, system, tmp_path))
    cases = list(studies(project, system))
    assert len({report for _, _, report in cases}) > 1
    # Lateral first: the DICOM headers put the views in order.
    assert [writer.write(files[::-1], context) for files, context, _ in cases] == [report for _, _, report in cases]
    assert "For research only" in (tmp_path / "model/README.md").read_text()


def test_the_command(project, tmp_path):
    files, context, report = next(studies(project, "git-mv-c"))
    arguments = ["predict", exported(project, "git-mv-c", tmp_path), *files, "--context", context]
    command = [warm_python(), "-c", "from cxr_curriculum.commands.cli import main; main()", *arguments]
    assert subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True).stdout == report + "\n"


def test_mistakes_in_using_an_export(project, tmp_path):
    folder = exported(project, "spatial_attention", tmp_path)
    files, _, _ = next(studies(project, "spatial_attention"))
    with pytest.raises(UserError, match="one or two images"):
        ReportWriter(folder).write(files * 2)
    with pytest.raises(UserError, match="without context"):
        ReportWriter(folder).write(files, "cough")
    with pytest.raises(UserError, match="not an exported model"):
        ReportWriter(tmp_path)
    (folder / "weights.safetensors").write_bytes(b"half")
    with pytest.raises(UserError, match="missing or has changed"):
        ReportWriter(folder)


def test_no_log_holds_a_name_a_birth_date_or_report_text(project):
    logs = "".join(path.read_text() for path in project.folder.rglob("*.log")).lower()
    findings = read_table(project.folder / "results/clinic/studies.parquet")["findings"]
    assert "selected step" in logs
    assert [text for text in (hospital.SURNAME, hospital.BIRTH_DATE, *findings) if text[:25].lower() in logs] == []
