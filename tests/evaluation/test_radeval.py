"""RadEval's process, its card and its weights, with a stand-in for the package and for the hub."""

import json
import sys
from importlib import invalidate_caches

import numpy as np
import pytest
import torch
from safetensors.numpy import save_file

from cxr_curriculum.config.reading import load_config
from cxr_curriculum.errors import UserError
from cxr_curriculum.evaluation import radeval_adapter, radeval_worker
from cxr_curriculum.evaluation.metrics import METRICS
from cxr_curriculum.evaluation.radeval_adapter import radeval_scores
from cxr_curriculum.evaluation.settings import ScoringSettings
from cxr_curriculum.plan.checks import all_checks

STAND_IN = """
import os
from pathlib import Path

HERE = Path(__file__).parent

def RadEval(metrics, **_):
    print("loading")
    (HERE / "card").write_text(os.environ["CUDA_VISIBLE_DEVICES"])
    if not (HERE / "cache").exists():
        if os.environ.get("HF_HUB_OFFLINE") or not (HERE / "hub").exists():
            raise OSError("no such model")
        (HERE / (HERE / "hub").read_text()).touch()
    return lambda refs, hyps: os._exit(9) if "huge" in hyps else {"score": list(map(len, hyps))}
"""


@pytest.fixture
def stand_in(tmp_path, monkeypatch):
    """The file `hub` names the file that a download leaves, and `cache` is the one that loading needs."""
    (tmp_path / "radeval.py").write_text(STAND_IN)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    monkeypatch.delenv("HF_HUB_OFFLINE", raising=False)
    monkeypatch.delitem(sys.modules, "radeval", raising=False)
    monkeypatch.syspath_prepend(tmp_path)
    invalidate_caches()
    yield tmp_path
    while radeval_adapter._running:
        radeval_adapter._running.popitem()[1].close()
    radeval_adapter._evaluate.cache_clear()
    radeval_adapter.fetch_by_scoring.cache_clear()


def scores(*predictions):
    return radeval_scores(["x"] * len(predictions), predictions, "green", "score", 0.0)


@pytest.mark.parametrize(
    ("device", "visible", "shown"), [("cpu", "0,1", ""), ("cuda:1", None, "1"), ("cuda:1", "5,GPU-b", "GPU-b")]
)
def test_radeval_sees_only_the_card_that_the_job_holds(stand_in, device, visible, shown, monkeypatch, capfd):
    (stand_in / "cache").touch()
    monkeypatch.setattr("cxr_curriculum.runtime.devices.choose_device", lambda: torch.device(device))
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible or "")
    assert scores("größe\n", "", "ab") == [6, 0, 2] and scores("abc") == [3]
    assert (stand_in / "card").read_text() == shown
    assert capfd.readouterr() == ("", "loading\n")


def test_a_failure_is_told_without_a_traceback_and_the_next_call_starts_afresh(stand_in):
    with pytest.raises(UserError, match="could not run `green`: OSError: no such model"):
        scores("a")
    (stand_in / "hub").write_text("cache")
    with pytest.raises(UserError, match="died, perhaps for lack of memory"):
        scores("huge")
    assert scores("a") == [1]


def test_the_process_ends_with_its_job(stand_in):
    (stand_in / "cache").touch()
    process = radeval_adapter._Worker("green", "", offline=True).process
    process.communicate()  # closes its input, as a kill of the job does
    assert process.returncode == 0


def test_a_fetch_succeeds_only_if_the_metric_then_scores_without_the_hub(stand_in):
    config = load_config({"scoring": {"metrics": "cider,radgraph"}})
    (fetch,) = (each for each in all_checks(config) if each.downloads and each.name.startswith("metric"))
    with pytest.raises(UserError, match="no such model"):
        fetch.run()
    (stand_in / "hub").write_text("elsewhere")
    with pytest.raises(UserError, match="no such model"):
        fetch.run()
    (stand_in / "hub").write_text("cache")
    assert fetch.run() is None and (stand_in / "cache").exists()


@pytest.mark.parametrize("lacking", ["config.json", "b.safetensors", "tokenization_own.py", "tokenizer.model"])
def test_green_is_fetched_whole_and_not_loaded(stand_in, lacking, monkeypatch):
    monkeypatch.setattr("huggingface_hub.snapshot_download", {radeval_adapter.GREEN: stand_in}.get)
    for name, content in {
        "config.json": {},
        "tokenizer_config.json": {"auto_map": {"AutoTokenizer": ["tokenization_own.Tokenizer", None]}},
        "model.safetensors.index.json": {"weight_map": {"a": "a.safetensors", "b": "b.safetensors"}},
        "tokenization_own.py": {},
        "tokenizer.model": {},
    }.items():
        (stand_in / name).write_text(json.dumps(content))
    for shard in "ab":
        save_file({shard: np.ones(1)}, stand_in / f"{shard}.safetensors")
    METRICS["green"].check(ScoringSettings())
    assert not (stand_in / "card").exists()
    (stand_in / lacking).unlink()
    with pytest.raises(UserError, match="GREEN-radllama2-7b"):
        METRICS["green"].check(ScoringSettings())


def test_other_references_never_come_in_a_list_with_the_id_of_the_last(monkeypatch):
    monkeypatch.setattr(radeval_worker, "_evaluator", lambda _: lambda refs, hyps: {"id": [id(refs)]})
    first, again, other = (radeval_worker.answer("radcliq", [pair])["scores"] for pair in ("ab", "ac", "bc"))
    assert first == again != other
