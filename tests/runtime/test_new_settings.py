"""A release that adds a setting: what was stored before it still matches, as long as it is at its default."""

import json
from pathlib import Path

import pytest

from cxr_curriculum.plan import specs
from cxr_curriculum.runtime import jobs
from cxr_curriculum.runtime.schema import Section
from cxr_curriculum.runtime.store.entries import Entry


class Before(Section):
    rate: float = 0.1


class After(Before):
    smoothing: float = 0


class OtherDefault(After):
    rate: float = 0.2


def is_made(settings, code, monkeypatch, interrupted=False):
    """Whether the work was done, and what it found in its workspace."""
    monkeypatch.setattr(specs, "code_digest", lambda *_: code)
    job = jobs.job_of(json.loads(specs.spec("train", training=settings)), {}, {"weights": "results/weights"})
    found = []

    def main(task):
        found.append([file.name for file in task.workspace.iterdir()])
        (task.workspace / "state").touch()
        if interrupted:
            raise KeyboardInterrupt
        Path("results/weights").write_text(code)

    jobs.run_task(main, jobs.StoredTask(job=job))
    return found


@pytest.mark.parametrize(
    ("now", "made"),
    [(After(), False), (After(smoothing=0.1), True), (After(rate=0.2), True), (OtherDefault(), True)],
)
def test_a_kept_result_matches_only_with_the_new_setting_at_its_default(tmp_path, monkeypatch, now, made):
    monkeypatch.chdir(tmp_path)
    is_made(Before(), "old", monkeypatch)
    next(Entry.all()).accept("new")
    assert bool(is_made(now, "new", monkeypatch)) == made
    assert Path("results/weights").read_text() == ("new" if made else "old")


@pytest.mark.parametrize("kept", [False, True])
def test_an_interrupted_job_is_carried_on_after_an_upgrade_only_if_it_was_kept(tmp_path, monkeypatch, kept):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(KeyboardInterrupt):
        is_made(Before(), "old", monkeypatch, interrupted=True)
    if kept:
        next(Entry.all()).accept_unfinished()
    assert is_made(Before(), "new", monkeypatch) == [["state"] if kept else []]


class Released(Section):
    learning_rate: float = 0.1


class Grown(Released):
    smoothing: float = 0


@pytest.mark.parametrize(
    ("now", "found"), [(Grown(), ["state"]), (Grown(smoothing=0.1), []), (Grown(learning_rate=0.2), [])]
)
def test_an_interrupted_training_is_carried_on_with_a_new_setting_at_its_default(tmp_path, monkeypatch, now, found):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(KeyboardInterrupt):
        is_made(Released(), "old", monkeypatch, interrupted=True)
    next(Entry.all()).accept_unfinished()
    assert is_made(now, "new", monkeypatch) == [found]
