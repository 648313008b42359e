"""`findings: prompt` through the rules' own programs, on grids that show two findings and pixels that show nothing."""

from contextlib import chdir

import numpy as np
import polars as pl
import pytest
import torch

from cxr_curriculum.data.inputs import Inputs
from cxr_curriculum.data.observations import ABNORMAL, OBSERVATIONS
from cxr_curriculum.encoder.features import open_encoder
from cxr_curriculum.encoder.interface import save_backbone
from cxr_curriculum.encoder.resnet.encoder import ResNetEncoder
from cxr_curriculum.installation import SCRIPTS
from cxr_curriculum.methods.findings.head import stated_findings
from cxr_curriculum.methods.findings.reader import prompt_of
from cxr_curriculum.methods.lstm.method import LSTM_MODELS
from cxr_curriculum.methods.lstm.statements import _plain_sentences
from cxr_curriculum.plan.digests import code_files
from cxr_curriculum.prediction.writer import ReportWriter
from cxr_curriculum.storage import read_table, write_table
from tests.building import WORK, Builder, write_array, write_dataset
from tests.data.imaging.image_files import raster
from tests.encoder.tiny_resnet import save_tiny_resnet

SPLITS = ["train"] * 48 + ["val"] * 16 + ["test"] * 12
FACTS = np.array([[number & 1, number & 2] for number in range(len(SPLITS))], bool)
TRAINING = {"epochs": 10, "batch_size": 16, "learning_rate": 0.02, "warmup_steps": 0}
GRIDS = {"tower": "encoder", "image_size": 80}  # any other size would ask for a tower of its own
EXPERIMENTS = {
    "lstm": {"like": "cnn_hlstm", "model": {"width": 32}, "examples": {"images": "single"}},
    "small_git": {"like": "git-sv", "small": {"width": 16}, "text": {"max_tokens": 32}},
}


def report(heart, effusion):
    return ("heart size is normal. ", "the heart is enlarged. ")[heart] + ("no effusion.", "small effusion.")[effusion]


def project(reported=FACTS):
    """The images always show FACTS."""
    write_dataset(SPLITS, [report(*row) for row in reported.tolist()], views=["PA"])
    write_array(np.zeros((len(SPLITS), 6), np.float32), WORK / "encoder/embeddings.npy")
    write_array(FACTS[:, None].astype(np.float16), WORK / "encoder/grids.npy")
    told = {"findings": "prompt", "training": TRAINING}
    return Builder(experiments={name: keys | told for name, keys in EXPERIMENTS.items()})


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    with chdir(folder := tmp_path_factory.mktemp("told")):
        return folder, project()


@pytest.fixture
def builder(built, monkeypatch):
    monkeypatch.chdir(built[0])
    return built[1]


@pytest.mark.parametrize("name", EXPERIMENTS)
def test_it_states_the_findings_of_the_images_that_it_is_shown(builder, name):
    for system, agrees in ((name, True), (f"{name}.shuffled", False)):
        table = builder.predictions(system)
        assert (stated_findings(table["prediction"]) == stated_findings(table["reference"])).all() == agrees


@pytest.mark.parametrize("name", EXPERIMENTS)
def test_no_test_report_or_label_reaches_it(builder, name, tmp_path, monkeypatch):
    """In a new folder, so that nothing comes from the store, every test report and label says the opposite."""
    honest, weights = builder.predictions(name), (builder.run(name) / "weights.safetensors").read_bytes()
    monkeypatch.chdir(tmp_path)
    is_test = np.array(SPLITS) == "test"
    misled, path = project(FACTS ^ is_test[:, None]), WORK / "labels/studies.parquet"
    write_table(
        read_table(path).with_columns(**{each: pl.Series(is_test, dtype=pl.Int8) for each in OBSERVATIONS}), path
    )
    table = misled.predictions(name)
    assert (table["reference"] != honest["reference"]).all() and table["prediction"].equals(honest["prediction"])
    assert (misled.run(name) / "weights.safetensors").read_bytes() == weights


@pytest.mark.parametrize("name", EXPERIMENTS)
def test_only_training_is_told_the_references_findings(builder, name):
    model, recipe = builder.model(name), builder.plan.recipes[builder.plan.run_file(name, "weights.safetensors")]
    inputs = Inputs.of({need: builder.make(file) for need, file in recipe.files(0).items()})
    inputs["grids"] = 1 - inputs["grids"]
    shown = [ABNORMAL.index("Cardiomegaly"), ABNORMAL.index("Pleural Effusion")]
    for split, training, expected in (
        ("train", True, FACTS[:48]),
        ("train", False, ~FACTS[:48]),
        ("val", False, ~FACTS[48:64]),
    ):
        batch = model.examples(inputs[split], inputs, training).batch(np.arange(len(expected)), torch.device("cpu"))
        assert (batch.findings[:, shown].numpy() == expected).all() and batch.findings.sum() == expected.sum()


@pytest.mark.parametrize("like", [*LSTM_MODELS, "git-mv-c-cls"])
def test_every_model_learns_from_what_it_is_told_under_cmcl(made_up_pixels, like):
    builder = Builder(experiments={"told": {"like": like, "findings": "prompt", "curriculum": "cmcl"}})
    model, recipe = builder.model("told"), builder.plan.recipes[builder.plan.run_file("told", "weights.safetensors")]
    inputs = Inputs.of({need: builder.make(file) for need, file in recipe.files(0).items()})
    batch = model.examples(inputs["train"], inputs, training=True).batch(np.arange(4), torch.device("cpu"))
    losses = model(batch).report_nll
    batch.findings = 1 - batch.findings
    assert (model(batch).report_nll != losses).all()


def test_a_hierarchical_model_that_has_learnt_nothing_still_states_what_it_is_told(builder):
    keys = EXPERIMENTS["lstm"] | {"findings": "prompt", "training": {"epochs": 1, "learning_rate": 1e-9}}
    table = Builder(experiments={"unlearnt": keys}).predictions("unlearnt")
    assert (stated_findings(table["prediction"]) == stated_findings(table["reference"])).all()


def test_it_does_not_call_every_effusion_small_as_its_training_reports_do(builder):
    table = builder.predictions("lstm")
    assert table["reference"].str.contains("small").any() and not table["prediction"].str.contains("small").any()


def test_plain_sentences_neither_repeat_nor_deny_what_is_told():
    offers = [
        ["the heart is normal", "no effusion", "no effusion"],
        ["there is a mass", "the lungs are clear"],
        ["no fracture"],
    ]
    told = torch.tensor([[name == "Cardiomegaly" for name in ABNORMAL]])
    written = _plain_sentences(torch.ones(1, 3, dtype=torch.bool), told, lambda places, opening: offers[opening])
    assert written == [["no fracture", "no effusion", "the lungs are clear"]]


def test_an_edit_to_the_labeller_retrains_only_told_models():
    plan = Builder(experiments={"told": {"like": "cnn_hlstm", "findings": "prompt"}}).plan
    for name in ("cnn_hlstm", "git-mv", "told"):
        loads = plan.recipes[plan.run_file(name, "weights.safetensors")].loads
        files = code_files(SCRIPTS / "train.py", [path.partition(":")[0] for path in loads])
        assert any(file.name == "lexicon.py" for file in files) == (name == "told")


def test_without_the_key_a_model_is_given_no_findings_and_has_no_reader(made_up_pixels):
    builder = Builder()
    for name in ("cnn_hlstm", "git-mv"):
        recipe = builder.plan.recipes[builder.plan.run_file(name, "weights.safetensors")]
        assert not any(word in str(recipe.files(0)) for word in ("findings", "grid"))
        assert builder.model(name).reader is None


@pytest.mark.parametrize("keys", [{"like": "cnn_hlstm"}, {"like": "git-mv", "small": GRIDS}])
def test_an_export_reads_the_features_that_the_run_did(made_up_pixels, tmp_path, keys):
    backbone = WORK / "encoder/backbone.safetensors"
    save_backbone(ResNetEncoder.load(str(save_tiny_resnet(tmp_path / "hub"))), backbone)
    write_array(open_encoder(backbone)(made_up_pixels).pooled, WORK / "encoder/embeddings.npy")
    write_array(open_encoder(backbone, grid_stage=2)(made_up_pixels).regions, WORK / "encoder/grids.npy")
    builder = Builder(experiments={"told": keys | {"findings": "prompt"}})
    files = [tmp_path / f"{row}.png" for row in (22, 23)]
    for file in files:
        file.write_bytes(raster(made_up_pixels[int(file.stem)]))
    writer = ReportWriter(builder.make(WORK / "exports/told/seed0/export.json").parent)
    assert writer.write(files) == builder.predictions("told")["prediction"][-1]


def test_the_wording_of_a_prompt():
    assert prompt_of([False] * 13) == "no finding."
    assert prompt_of(name in ("Edema", "Cardiomegaly") for name in ABNORMAL) == "cardiomegaly, edema."
