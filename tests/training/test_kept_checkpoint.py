import pytest

from cxr_curriculum.errors import UserError
from cxr_curriculum.storage import read_json, read_table
from cxr_curriculum.training import loop
from cxr_curriculum.training.curves import kept_point
from tests.building import WORK, Builder, write_dataset


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_dataset()


def test_the_last_checkpoint_is_kept_though_it_scores_worst(monkeypatch):
    monkeypatch.setattr(loop, "_judge_reports", lambda state, *_: {"score": -state.progress.step})
    training = {"early_epochs": 0, "epochs": 3}
    experiments = {"last": {"like": "nic", "training": training | {"keep": "last"}}}
    builder = Builder(experiments=experiments | {"first": {"like": "nic", "training": training}})
    runs = [builder.make(WORK / f"runs/{name}/seed0/weights.safetensors") for name in ("first", "last")]
    assert [read_json(run.with_name("provenance.json"))["selected_step"] for run in runs] == [2, 6]
    assert [kept_point(read_table(run.with_name("curves.parquet")))["score"] for run in runs] == [-2, -6]
    assert runs[0].read_bytes() != runs[1].read_bytes()


@pytest.mark.parametrize(("duration", "steps"), [("25%", 5), ("12.5 %", 2), ("1%", 1), (7, 7)])
def test_a_duration_is_steps_or_a_share_of_them(duration, steps):
    curriculum, training = {"scores": "d0", "duration": duration}, {"epochs": 11}
    builder = Builder(experiments={"ours": {"like": "nic", "curriculum": curriculum, "training": training}})
    file = builder.plan.recipes[builder.plan.run_file("ours", "weights.safetensors")].files(0)["duration"]
    assert read_json(builder.make(file)) == {"steps": steps, "share": steps / 20}


@pytest.mark.parametrize("duration", [0.25, "0%", "a quarter"])
def test_any_other_duration_is_refused_with_the_right_spelling(duration):
    with pytest.raises(UserError, match="25%"):
        Builder(experiments={"ours": {"like": "nic", "curriculum": {"scores": "d0", "duration": duration}}})
