import re
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import torch
from PIL import Image
from safetensors.torch import load_file

from cxr_curriculum.config.reading import load_config
from cxr_curriculum.curriculum.protocol import Draw
from cxr_curriculum.data.imaging.resize import shorter_side
from cxr_curriculum.data.imaging.shards import write_crops, write_shard
from cxr_curriculum.data.inputs import Inputs
from cxr_curriculum.encoder.interface import load_backbone
from cxr_curriculum.errors import UserError
from cxr_curriculum.plan.checks import all_checks
from cxr_curriculum.plan.systems import plan_of
from cxr_curriculum.prediction.writer import ReportWriter
from cxr_curriculum.storage import read_json, read_table
from cxr_curriculum.training.protocol import pieces, report_losses
from cxr_curriculum.training.state import TrainingState
from tests.building import DATA, WORK, Builder, write_dataset
from tests.encoder.encoding import encode_dataset
from tests.encoder.tiny_resnet import save_tiny_resnet

CPU = torch.device("cpu")
ALL = ["crop", "rotate", "brightness", "contrast", "flip"]
ON_GRIDS = {"tower": "encoder", "image_size": 80}
MANUAL = (Path(__file__).parents[3] / "docs/extending.md").read_text()


@pytest.fixture
def project(tmp_path, monkeypatch):
    """Gives a function from experiments to their builder, over image files and a tiny ResNet at 64 pixels."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    write_dataset()
    rows = []
    for row, image in enumerate(read_table(DATA / "images.parquet")["image_id"]):
        blocks = np.random.default_rng(row).integers(0, 256, (5, 6), dtype=np.uint8)
        Image.fromarray(pixels := np.kron(blocks, np.ones((50, 50), np.uint8))).save(f"{row}.png")
        rows.insert(0, {"image_id": image, "stored_height": 224, "pixels": shorter_side(pixels).tobytes()})
    write_shard(rows, DATA / "pixels/shard-000.parquet")
    encoder = {"weights": str(save_tiny_resnet(tmp_path / "hub")), "source": "own", "depth": "head"}

    def builder(extensions=(), **experiments):
        sections = {"encoder": encoder, "images": {"size": 64}, "extensions": dict(extensions)}
        built = Builder(**sections, experiments=experiments, cmcl={"training": {"early_epochs": 0}})
        encode_dataset(built.config)
        return built

    return builder


def like(model="cnn_hlstm", train="none", augment=(), **keys):
    return {"like": model, "encoder": {"train": train}, "images": {"augment": list(augment)}, **keys}


def weights(builder, system):
    return load_file(builder.make(WORK / f"runs/{system}/seed0/weights.safetensors"))


def changed_layers(builder, system):
    start = load_backbone(WORK / "encoder/backbone.safetensors").state_dict()
    trained = weights(builder, system)
    changed = [name for name, value in start.items() if not torch.equal(value, trained[f"encoder.{name}"])]
    assert not any("running" in name for name in changed)
    return {name.split(".")[1] for name in changed}


def started(builder, system):
    run = builder.task(WORK / f"runs/{system}/seed0/weights.safetensors").run()
    return run.starting_model(inputs := run.inputs()), inputs


@pytest.mark.parametrize(
    ("keys", "layers"),
    [
        (like(augment=ALL), set()),
        (like(train="last_stage"), {"layer4"}),
        (like("spatial_attention", "last_stage", ["crop"]), {"layer4"}),
        (like(train="all"), {"conv1", "bn1", "layer1", "layer2", "layer3", "layer4"}),
    ],
)
def test_just_the_named_layers_learn(project, keys, layers):
    assert changed_layers(project(mine=keys), "mine") == layers


@pytest.mark.parametrize("keys", [{"augment": ["crop"]}, {"train": "last_stage"}, {"train": "all"}])
def test_before_training_it_is_the_model_on_stored_features(project, keys):
    builder = project(mine=like("spatial_attention", **keys))
    (frozen, stored), (joined, inputs) = started(builder, "spatial_attention"), started(builder, "mine")
    table = inputs["train"]
    expected = frozen.reference_losses(table, stored, 4)
    assert ("frozen_maps" in inputs) == (keys == {"train": "last_stage"}) and "regions" not in inputs
    assert joined.reference_losses(table, inputs, 4) == pytest.approx(expected, rel=1e-5)
    assert report_losses(joined, joined.examples(table, inputs), np.arange(7), 4)[0] == pytest.approx(
        expected, rel=1e-4
    )


def test_the_gradient_is_that_of_a_plain_pass_from_pixels_to_loss(project):
    model, inputs = started(project(mine=like("spatial_attention", "all")), "mine")
    table, rows = inputs["train"], np.array([3, 0, 3])
    first = model.eval().encoder.network.conv1.weight
    [ours] = torch.autograd.grad(model(model.examples(table, inputs).batch(rows, CPU)).objective, first)

    images = np.array(table["images"].to_list())[rows].ravel()
    maps = model.encoder(torch.from_numpy(np.stack([model.shown(inputs["radiographs"][row]) for row in images])))
    batch = model.decoder.examples(table, Inputs(pooled=inputs["frozen_pooled"])).batch(rows, CPU)
    batch.pooled, batch.regions = maps.mean((2, 3)).view(3, 2, -1), maps.flatten(2).mT.reshape(3, 8, -1)
    torch.testing.assert_close(ours, *torch.autograd.grad(model.decoder(batch).objective, first))
    assert ours.abs().max() > 1e-4


def test_a_batch_is_augmented_alike_however_it_is_shared_out_and_anew_at_each_step(project):
    model, inputs = started(project(mine=like(augment=ALL)), "mine")
    examples, draw = model.examples(inputs["train"], inputs, training=True), Draw(np.arange(5))
    whole = examples.training_piece(draw, slice(0, 5), CPU, rng := np.random.default_rng(0)).images
    for own in pieces(5, 2):
        examples.pass_over(draw, slice(0, own.start), other := np.random.default_rng(0))
        assert torch.equal(examples.training_piece(draw, own, CPU, other).images, whole[2 * own.start : 2 * own.stop])
        examples.pass_over(draw, slice(own.stop, 5), other)
        assert other.bit_generator.state == rng.bit_generator.state
    for again in (examples.training_piece(draw, slice(0, 5), CPU, rng), examples.batch(draw.rows, CPU)):
        assert (again.images != whole).flatten(1).any(1).all()


def test_a_killed_run_resumes_to_the_same_weights(project, monkeypatch):
    builder = project(mine=like(train="last_stage", augment=ALL))
    run = builder.task(WORK / "runs/mine/seed0/weights.safetensors").run()
    run.model_copy(update={"folder": Path("unbroken"), "workspace": Path("unbroken")})()
    run, save = run.model_copy(update={"checkpoint_seconds": 0}), TrainingState.save

    def killing(state):
        save(state)
        if state.progress.step == 1:
            raise KeyboardInterrupt

    monkeypatch.setattr(TrainingState, "save", killing)
    with pytest.raises(KeyboardInterrupt):
        run()
    run()
    assert (run.folder / "weights.safetensors").read_bytes() == Path("unbroken/weights.safetensors").read_bytes()
    assert read_table(run.folder / "curves.parquet").equals(read_table(Path("unbroken/curves.parquet")))


@pytest.mark.parametrize("keys", [{"findings": "prompt"}, {"images": {"augment": ["crop"], "centre_crop": True}}])
def test_an_export_reads_image_files_as_the_pipeline_does(project, keys, monkeypatch):
    builder = project(mine=like(train="all") | keys)
    model, seen = builder.model("mine"), []
    generate = type(model.decoder).generate
    monkeypatch.setattr(type(model.decoder), "generate", lambda *given: seen.append(given[1]) or generate(*given))
    writer = ReportWriter(builder.make(WORK / "exports/mine/seed0/export.json").parent)
    applied = builder.plan.applied(builder.plan.experiments["mine"])
    inputs = Inputs.of({name: Path(file.format(seed=0)) for name, file in applied.items() if name != "weights"})
    model.write_reports(inputs["test"].head(1), inputs, builder.plan.experiments["mine"].search)

    assert writer.write(["18.png", "19.png"]) == builder.predictions("mine")["prediction"][0]
    torch.testing.assert_close(seen[1].pooled, seen[0].pooled)
    assert not np.allclose(seen[0].pooled[0], np.load(WORK / "encoder/embeddings.npy")[18:20], atol=1e-4)
    losses = read_table(builder.run("mine") / "losses.parquet")
    assert len(losses) == 3 and (losses["own_images"] != losses["other_images"]).all()
    assert "hub at 64 px, trained too" in read_json(builder.run("mine") / "model.json")["description"]


def test_it_goes_with_a_curriculum_that_asks_the_model(project):
    builder = project(mine=like("nic", "last_stage", curriculum={"scores": ["d1", "d4"], "route": "dynamic"}))
    assert len(builder.predictions("mine")) == 3
    assert changed_layers(builder, "mine.judge") == changed_layers(builder, "mine") == {"layer4"}


def test_stages_hand_on_their_decoder_and_their_encoder(project):
    tuned = like(train="all", init_from="cnn_hlstm")
    builder = project(tuned=tuned, last=like(train="last_stage", init_from="tuned"), frozen=like(init_from="tuned"))
    model, _ = started(builder, "tuned")
    torch.testing.assert_close(model.decoder.state_dict(), weights(builder, "cnn_hlstm"), atol=0, rtol=0)
    for name in ("last", "frozen"):
        model, inputs = started(builder, name)
        torch.testing.assert_close(model.state_dict(), weights(builder, "tuned"), atol=0, rtol=0)
        # The stored maps are those of an encoder that has changed since.
        assert model.examples(inputs["train"], inputs).batch(np.arange(2), CPU).images.dtype == torch.uint8


def test_samples_are_scored_through_the_encoder(project):
    model, inputs = started(project(mine=like(train="last_stage", augment=["rotate"])), "mine")
    batch, reference = model.eval().examples(inputs["train"], inputs).batch(np.arange(2), CPU), model.reference()
    samples, weight = model.sample(batch, 2, 1.0), model.encoder.network.layer4[0].conv1.weight
    before, _ = model.log_probabilities(batch, samples, 1.0)
    assert torch.autograd.grad(before.sum(), weight)[0].any()
    with torch.no_grad():
        weight.neg_()
        torch.testing.assert_close(reference(batch, samples, 1.0)[0], before)
        assert not torch.allclose(model.log_probabilities(batch, samples, 1.0)[0], before)


def test_git_on_grids_trains_the_stages_up_to_them(project):
    builder = project(mine=like("git-mv-c", "all", ["crop"], small=ON_GRIDS))
    assert changed_layers(builder, "mine") == {"conv1", "bn1", "layer1", "layer2"}


def chooser(project, module, old="", new=""):
    code = re.search(r"```python\n(# my_method.py.*?)```", MANUAL, re.S)[1]
    assert old in code
    Path(f"{module}.py").write_text(code.replace(old, new).replace("my_method", module))
    own = {"methods": {"chooser": {"path": f"{module}:Chooser"}}}
    return project(own, mine=like("chooser", "last_stage", ["crop"], training={"epochs": 1, "early_epochs": 0}))


def test_the_manuals_own_method_trains_an_encoder_unchanged_and_is_exported(project):
    builder = chooser(project, "plain_chooser")
    assert changed_layers(builder, "mine") == {"layer4"}
    folder = builder.make(WORK / "exports/mine/seed0/export.json").parent
    assert (folder / "code/plain_chooser.py").exists()
    assert ReportWriter(folder).write(["18.png", "19.png"]) == builder.predictions("mine")["prediction"][0]


@pytest.mark.parametrize(
    ("module", "old", "new", "cause"),
    [
        ("numpy_chooser", "[rows]]).mean(1)", "[rows]].mean(1))", "changes them in NumPy"),
        ("eager_chooser", 'Choices(table, inputs["pooled"],', 'Choices(table, inputs["pooled"][:],', "outside `batch`"),
    ],
)
def test_a_method_that_would_cut_the_encoder_off_is_refused(project, module, old, new, cause):
    with pytest.raises(UserError, match=cause):
        weights(chooser(project, module, old, new), "mine")


def inputs_of(config, path):
    return plan_of(config, "demo").recipes.find(str(path))[0].files(0)


def test_each_size_reads_pixels_that_were_stored_at_least_that_large():
    sizes = {"like": "cnn_hlstm", "curriculum": {"scores": ["d1", "d2"]}, "grid": {"images.size": [112, 224, 384]}}
    published = {"like": "nic", "images": {"size": 384, "augment": {"crop": 448, "rotate": 5}, "centre_crop": True}}
    config = load_config({"experiments": {"at": sizes, "cvt": published}})
    for size, folder in {112: "pixels", 224: "pixels", 384: "pixels/384"}.items():
        pooled = inputs_of(config, WORK / f"runs/at-size_{size}/seed0/weights.safetensors")["pooled"]
        assert Path(inputs_of(config, pooled)["shards"][0]).parent == DATA / folder
        assert (pooled == f"{WORK}/encoder/embeddings.npy") == (size == 224)
        d1, d2 = inputs_of(config, WORK / f"curricula/at-size_{size}/seed0.parquet")["scores"]
        assert inputs_of(config, d1)["pooled"] == pooled
        assert Path(inputs_of(config, d2)["probabilities"]).parent == Path(pooled).parent
    radiographs = inputs_of(config, WORK / "runs/cvt/seed0/predictions.parquet")["radiographs"]
    assert radiographs == f"{DATA}/pixels/448/whole.arrow"
    export, _ = plan_of(config, "demo").recipes.find(f"{WORK}/exports/cvt/seed0/export.json")
    assert export.values["facts"]["image_size"] == 448


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        (like("best", "all"), "encoder.train` would do nothing: `best` reads images only through heads"),
        (like("best", augment=["crop"]), "images.augment` would do nothing: `best` reads images only through heads"),
        (like("git-mv-c", "last_stage", small=ON_GRIDS), "reads stage 2, and not the last"),
    ],
)
def test_a_key_that_would_do_nothing_is_refused(keys, cause):
    with pytest.raises(UserError, match=cause):
        plan_of(load_config({"experiments": {"mine": keys}}), "demo")


def test_the_sections_of_config_yaml_reach_each_experiment_that_can_follow_them():
    less = {"like": "cnn_hlstm", "images.augment.rotate": 10, "training": {"rates": {"encoder": 0.5}}}
    picked = {"like": "nic", "grid": {"encoder.train": ["none", "all"]}, "pick": "validation"}
    sections = {"images": {"augment": ["flip"]}, "encoder": {"train": "all"}}
    config = load_config(sections | {"experiments": {"mine": less, "picked": picked}})
    experiments = plan_of(config, "demo").experiments
    assert (experiments["mine"].images.augment.flip, experiments["mine"].images.augment.rotate) == (True, 10)
    assert [experiments[name].training.rates["encoder"] for name in ("nic", "mine")] == [1e-4, 0.5]
    assert experiments["best"].needs == ("grids",)
    [flipped] = [check for check in all_checks(config) if check.name == "flipped images"]
    assert "left from right" in flipped.run()


def test_a_mixture_and_another_test_set_bring_their_own_images_to_this_encoder():
    mixed = like(train="last_stage", data={"train_on": {"demo": 1, "iu_xray": 1}}) | {"images": {"size": 320}}
    config = load_config(
        {"experiments": {"mine": mixed}, "tables": {"far": {"rows": ["mine"], "test_on": ["iu_xray"]}}}
    )
    inputs, other = inputs_of(config, WORK / "runs/mine/seed0/weights.safetensors"), plan_of(config, "iu_xray")
    assert inputs["radiographs"] == [f"results/{name}/pixels/320/whole.arrow" for name in ("demo", "iu_xray")]
    for need in ("frozen_pooled", "frozen_maps"):
        lent = other.recipes[inputs[need][1]].inputs
        assert (lent["backbone"], lent["shards"][0]) == (
            inputs["backbone"],
            "results/iu_xray/pixels/320/shard-000.parquet",
        )
    tested = other.recipes[other.run_file("mine.from-demo", "predictions.parquet")].inputs
    assert tested["radiographs"] == inputs["radiographs"][1]


def test_a_mixtures_whole_images_keep_their_shapes(tmp_path):
    images = [np.full((2, 3 + number), number, np.uint8) for number in range(3)]
    for name, own in {"a": images[:1], "b": images[1:]}.items():
        rows = [{"image_id": str(at), "stored_height": 2, "pixels": each.tobytes()} for at, each in enumerate(own)]
        write_shard(rows[::-1], tmp_path / name)
        write_crops([row["image_id"] for row in rows], [tmp_path / name], tmp_path / f"{name}.arrow", None)
    stacked = Inputs.of({"radiographs": [tmp_path / "a.arrow", tmp_path / "b.arrow"]})["radiographs"]
    assert all(np.array_equal(stacked[row], image) for row, image in enumerate(images))


def test_attention_covers_the_regions_of_the_size_that_it_sees(project):
    model, inputs = started(project(mine=like("spatial_attention", "all")), "mine")
    sentences, attention = model.eval().attended(
        inputs["train"].head(1).with_columns(prediction=pl.lit("no mass .")), inputs
    )
    assert (sentences, attention.shape) == (["no mass."], (1, 2 * 2**2))


def test_a_loaded_run_encodes_each_test_image_once(project, monkeypatch):
    builder, shown = project(mine=like(train="last_stage")), []
    model, inputs = builder.model("mine"), started(builder, "mine")[1]
    frame = model.shown
    monkeypatch.setattr(model, "shown", lambda image: shown.append(image) or frame(image))
    first, second = (model.reference_losses(table, inputs, 2) for table in (inputs["train"], inputs["train"].reverse()))
    assert len(shown) == 14 and first == pytest.approx(second[::-1])
