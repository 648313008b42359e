"""A user's mistake stops the run before any job, with one line and no traceback."""

import pytest

from tests.workflow.projects import TABLE4, Project

pytestmark = pytest.mark.workflow


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    project = Project.create(tmp_path_factory.mktemp("mistakes"))
    (project.folder / "half").mkdir()
    (project.folder / "half/model.safetensors").write_bytes(
        (project.folder / "resnet/model.safetensors").read_bytes()[:9000]
    )
    return project


@pytest.mark.parametrize(
    ("settings", "target", "message"),
    [
        (["dataset=iu_xray", "data_dir=nowhere"], TABLE4, "nowhere/iu_xray does not exist"),
        (["datset=iu_xray"], TABLE4, "`datset` is not a setting. Did you mean `dataset`?"),
        (["encoder={weights: ./absent}"], TABLE4, "./absent"),
        (["encoder={weights: half}"], TABLE4, "is not a complete weights file"),
        (["encoder={source: chexpert}"], TABLE4, "`encoder.source`"),
        (["labeller={name: chexbert, weights: absent.pth}"], TABLE4, "absent.pth does not exist"),
        (["git={weights: ./absent}"], "results/tables/gitcxr_table2.csv", "./absent is not a folder"),
    ],
)
def test_stops_before_any_job(project, settings, target, message):
    output = project.run(target, "--config", *settings, fails=True)
    assert message in output.strip().splitlines()[-1]
    assert "Traceback" not in output
    assert not list(project.folder.glob("results/**/*.log"))
