"""What metrics, scores and labellers declare, and what their jobs then ask of a scheduler."""

import json

import pytest

from cxr_curriculum.config.reading import load_config
from cxr_curriculum.engine.resources import needs_gpu, request
from cxr_curriculum.installation import SCRIPTS
from cxr_curriculum.plan.checks import all_checks
from cxr_curriculum.plan.scores import score_group
from cxr_curriculum.plan.specs import spec
from cxr_curriculum.plan.systems import plan_of

TRAINING = "runs/cnn_hlstm/seed{seed}/weights.safetensors"
DECLARED = {"device": "gpu", "memory_mb": 9000, "minutes": 50}


def job(config, file):
    plan = plan_of(config, "demo")
    recipe = plan.recipes[f"{plan.work}/{file}"]
    return json.loads(recipe.spec(0)), recipe.quick


def scoring(config):
    group = score_group(config, "table4", "demo")
    return json.loads(spec("score", loads=group.modules(), group=group))


def place(config, file):
    told, quick = job(config, file)
    return "gpu" if needs_gpu(config, told) else "local" if quick else "queue"


def test_a_request_follows_the_recipe():
    config = load_config({})
    expected = {
        "difficulty/d1.parquet": "local",
        "difficulty/d3.parquet": "local",
        "difficulty/d4/seed{seed}.parquet": "gpu",
        "examples/cmcl/vocabulary.json": "local",
        "best/findings.safetensors": "queue",
        "encoder/regions.npy": "gpu",
        "runs/best/seed{seed}/weights.safetensors": "gpu",
        "runs/git-sv/seed{seed}/predictions.parquet": "gpu",
        "runs/control-nearest-cmcl/seed{seed}/predictions.parquet": "queue",
    }
    assert {file: place(config, file) for file in expected} == expected

    def on_gpu(script, *loads):
        return needs_gpu(config, {"script": script, "loads": loads, "values": {}})

    labellers = [load_config({"labeller": {"name": name}}).labeller.module for name in ("chexbert", "rules")]
    assert [on_gpu("label_reports", module) for module in labellers] == [True, False]
    assert all(on_gpu(each.stem) for each in SCRIPTS.glob("*.py") if "choose_device(" in each.read_text())


def test_a_method_declares_which_of_its_files_take_a_gpu(tmp_path):
    config = load_config({"experiments": {"mine": {"model": "vlm", "weights": str(tmp_path)}}})
    assert [place(config, file) for file in ("tower.npy", "examples/cmcl/lengths.parquet")] == ["gpu", "local"]


@pytest.mark.parametrize("on_hub", [False, True])
def test_jobs_that_load_a_checkpoint_ask_for_its_memory(tmp_path, monkeypatch, on_hub):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    repository = tmp_path / "models--some--model"
    folder = repository / "snapshots/base"
    folder.mkdir(parents=True)
    (repository / "refs").mkdir()
    (repository / "refs/main").write_text("base")
    (folder / "config.json").write_text("{}")
    (folder / "model.safetensors.index.json").write_text(json.dumps({"weight_map": {"a": "one", "b": "two"}}))
    mine = {"model": "vlm", "weights": "some/model" if on_hub else str(folder), "curriculum": {"scores": ["d4"]}}
    config = load_config({"experiments": {"mine": mine}, "processes_per_run": 2})
    run = "runs/mine/seed{seed}"
    files = ("tower.npy", f"{run}/weights.safetensors", f"{run}/predictions.parquet", TRAINING)
    specs = [job(config, file)[0] for file in files]
    recipes = plan_of(config, "demo").recipes.values()
    specs += [json.loads(each.spec(0)) for each in recipes if "vlm" in str(each.values.get("judge"))]
    specs.append({"script": "apply_export", "loads": [], "values": {"export": str(folder.parent / "export.json")}})

    before = [request(config, each, 0, 1)["mem_mb"] for each in specs]
    for shard in ("one", "two"):
        (folder / shard).write_bytes(bytes(2**20))
    after = [request(config, each, 0, 1)["mem_mb"] for each in specs]

    assert [more - less for more, less in zip(after, before, strict=True)] == [4, 8, 4, 0, 4, 4]


@pytest.mark.parametrize(
    ("metric", "asked"),
    [
        ("cider", {"mem_mb": 4000, "runtime": 120}),
        ("radgraph", {"mem_mb": 8000, "runtime": 120, "gpu": 1}),
        ("green", {"mem_mb": 32000, "runtime": 1320, "gpu": 1}),
        ("mine", {"mem_mb": 13000, "runtime": 170, "gpu": 1}),
    ],
)
def test_scoring_asks_for_what_its_metrics_declare(metric, asked):
    own = {"metrics": {"mine": {"path": "operator:ne", **DECLARED}}}
    config = load_config({"scoring": {"metrics": [metric]}, "extensions": own})
    assert request(config, scoring(config), 0, 1) == asked


def test_a_declaration_above_the_limit_is_told_before_any_training():
    own = {"metrics": {"mine": {"path": "operator:ne", **DECLARED}}}
    config = load_config({"scoring": {"metrics": "mine"}, "extensions": own, "cluster": {"max_memory_mb": 8000}})
    (check,) = (each for each in all_checks(config) if each.name == "metric mine")
    assert "declares 9000 MB" in check.run()


def test_a_declaration_reaches_every_job_that_runs_the_code_and_reruns_none():
    def configured(**declared):
        own = {
            "metrics": {"mine": {"path": "operator:ne", **declared}},
            "difficulties": {"hard": {"path": "operator:abs", **declared}},
        }
        selected = {"training": {"selection": "mine"}}
        return load_config({"extensions": own, "scoring": {"metrics": "mine"}, "cmcl": selected})

    plain, declared = configured(), configured(**DECLARED)
    assert scoring(plain) == scoring(declared)
    for file in (TRAINING, "difficulty/hard.parquet", "runs/control-constant-cmcl/seed{seed}/predictions.parquet"):
        assert job(plain, file)[0] | {"rechecked": False} == job(declared, file)[0]
        before, after = (request(config, job(config, file)[0], 0, 1) for config in (plain, declared))
        assert after == {"mem_mb": before["mem_mb"] + 9000, "runtime": before["runtime"] + 50, "gpu": 1}
    places = [place(config, "difficulty/hard.parquet") for config in (plain, configured(memory_mb=9000), declared)]
    assert places == ["local", "queue", "gpu"]
