import socket
from pathlib import Path
from types import SimpleNamespace

import pytest
import snakemake.api  # noqa: F401 - it settles the order of Snakemake's own imports

from cxr_curriculum.config.reading import load_config
from cxr_curriculum.engine import tracking
from cxr_curriculum.engine.tracking import log_runs, track, tracked_runs
from cxr_curriculum.errors import UserError
from cxr_curriculum.reporting.tracking.runs import FOLDER
from cxr_curriculum.storage import write_json, write_table
from tests.reporting import made_up_results as made_up

RUN, SCORES = Path("results/demo/demo/runs/nic/seed0"), Path("results/demo/demo/scores/mine.parquet")
TRAINED = {"rule": "train", "wildcards": {"dataset": "demo", "system": "nic", "seed": "0"}, "outputs": [RUN / "x"]}
SCORED = {"rule": "score", "wildcards": {"dataset": "demo"}, "outputs": [SCORES]}
CURVE = [(40, 0.1), (80, 0.3), (120, 0.2)]


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, value in {"WANDB_MODE": "offline", "WANDB_ERROR_REPORTING": "false", "HOME": tmp_path / "home"}.items():
        monkeypatch.setenv(name, str(value))
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    settings = {
        "training": {"epochs": 3},
        "encoder": {"checkpoint": "/wards/east wing/net.pt"},
        "own_code": {"a:b": "1"},
    }
    write_json({"experiment": settings, "fingerprint": "f0", "pretrained": ["/wards/x"]}, RUN / "provenance.json")
    write_table(made_up.curve(), RUN / "curves.parquet")
    written = {"nic": made_up.REFERENCES, "nic.shuffled": made_up.REFERENCES[::-1]}
    write_table(made_up.scores(written), SCORES)


def log_in_turn(tracker, capsys):
    """A run, then the same with its scores, and then both again, which must add nothing."""
    config = load_config({"tracking": {"to": tracker}})
    for jobs in ([TRAINED], [TRAINED, SCORED], [TRAINED, SCORED], [TRAINED]):
        log_runs(config, tracked_runs(config, jobs))
    printed = capsys.readouterr()
    assert printed.out == 2 * f"Logged to {tracker}: 1 of 1 runs.\n", printed.err


def assert_private(sent):
    assert "net.pt" in sent
    for secret in ("wards", "east wing", "ZQ0", "lungs", str(Path.cwd()), f'"{socket.gethostname()}"', "pytest"):
        assert secret not in sent


def test_mlflow_gets_settings_curves_and_scores_once(capsys):
    mlflow = pytest.importorskip("mlflow")
    log_in_turn("mlflow", capsys)
    client = mlflow.MlflowClient(f"sqlite:///{FOLDER.absolute()}/mlflow/mlflow.db")
    (run,) = client.search_runs([client.get_experiment_by_name("cxr-curriculum").experiment_id])
    assert (run.info.run_name, run.data.params["training.epochs"]) == ("nic/seed0", "3")
    assert [(point.step, point.value) for point in client.get_metric_history(run.info.run_id, "score")] == CURVE
    assert run.data.metrics["test/demo/bleu4"] == pytest.approx(1)
    assert_private(str([run.data, run.info.user_id]))


def test_wandb_gets_settings_curves_and_scores_once(capsys):
    wandb = pytest.importorskip("wandb")
    from wandb.proto.wandb_internal_pb2 import Record

    log_in_turn("wandb", capsys)
    wandb.teardown()
    # An offline run's file is all that would be uploaded. Each record follows 7 bytes, of which two give its length.
    records = []
    for file in sorted(FOLDER.glob("wandb/offline-run-*/*.wandb")):
        content, at = file.read_bytes(), 7
        while at < len(content):
            end = at + 7 + int.from_bytes(content[at + 4 : at + 6], "little")
            records.append(Record.FromString(content[at + 7 : end]))
            at = end
    runs = [record.run for record in records if record.HasField("run")]
    assert len({run.run_id for run in runs}) == 1
    assert {item.key or item.nested_key[0]: item.value_json for item in runs[0].config.update}[
        "training.epochs"
    ] == '"3"'
    history = [{item.key or item.nested_key[0]: item.value_json for item in each.history.item} for each in records]
    assert [(int(point["_step"]), float(point["score"])) for point in history if point] == CURVE
    summary = {item.key: item.value_json for record in records for item in record.summary.update}
    assert float(summary["test/demo/bleu4"]) == pytest.approx(1)
    assert not [file for file in FOLDER.glob("wandb/offline-run-*/files/**/*") if file.is_file()]
    assert_private(str(records))


def test_tensorboard_gets_settings_curves_and_scores_once(capsys):
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    log_in_turn("tensorboard", capsys)
    (folder,) = FOLDER.glob("tensorboard/nic/seed0-*")
    events = EventAccumulator(str(folder), purge_orphaned_data=False).Reload()
    assert [(point.step, round(point.value, 6)) for point in events.Scalars("score")] == CURVE
    assert [point.value for point in events.Scalars("test/demo/bleu4")] == pytest.approx([1])
    assert_private(str(events.PluginTagToContent("hparams")))


def test_a_tracker_that_fails_costs_a_warning_and_the_others_are_served(capsys):
    pytest.importorskip("mlflow")
    config = load_config({"tracking": {"to": ["mlflow", "tensorboard"], "mlflow_uri": "nonsense:"}})
    log_runs(config, tracked_runs(config, [TRAINED]))
    printed = capsys.readouterr()
    assert "Logging to mlflow failed" in printed.err
    assert printed.out.startswith("Logged to tensorboard")


def test_logging_follows_every_run_but_a_dry_one_and_only_when_asked_for(monkeypatch):
    monkeypatch.setattr(tracking, "planned_jobs", lambda dag: {0: TRAINED})
    for to, dryrun, is_logged in (([], False, False), (["tensorboard"], True, False), (["tensorboard"], False, True)):
        workflow = SimpleNamespace(is_main_process=True, dryrun=dryrun, dag=None, execute=lambda: None)
        workflow.execution_settings = SimpleNamespace(no_hooks=False)
        track(workflow, load_config({"tracking": {"to": to}}))
        workflow.execute()
        assert FOLDER.exists() == is_logged


def test_a_missing_library_is_named_before_any_job(monkeypatch):
    monkeypatch.setattr(tracking, "find_spec", lambda name: None)
    with pytest.raises(UserError, match=r"cxr-curriculum\[wandb\]"):
        track.__wrapped__(SimpleNamespace(is_main_process=True), load_config({"tracking": {"to": "wandb"}}))
