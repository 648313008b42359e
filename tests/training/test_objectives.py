import math
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import torch
from safetensors.torch import load_file
from torch.nn import functional

from cxr_curriculum.data.inputs import Inputs
from cxr_curriculum.data.observations import OBSERVATIONS
from cxr_curriculum.errors import UserError
from cxr_curriculum.storage import read_table, write_table
from cxr_curriculum.training.feed import MicroBatch
from cxr_curriculum.training.objectives.interface import Context
from cxr_curriculum.training.objectives.tokenwise import CrossEntropy, Focal
from cxr_curriculum.training.objectives.weights import example_weights
from tests.building import DATA, Builder
from tests.methods.lstm.toy_reports import toy_examples, toy_model

ROWS = np.arange(4)
OWN = """
def scaled(tokens, examples, training, word, factor):
    assert len(training) == 7 and tokens.reports.max() == len(examples) - 1 and "Edema" in examples.columns
    return tokens.nll * tokens.nll.new_tensor([factor if each == word else 1 for each in tokens.words])

def mean(tokens):
    return tokens.nll.mean()

def number(tokens):
    return tokens.nll.mean().item()
"""


@pytest.fixture
def toy(tmp_path):
    examples, vocabulary = toy_examples(tmp_path)
    return lambda name: (toy_model(name, examples, vocabulary), MicroBatch(examples.batch(ROWS, "cpu"), ROWS))


def weights_of(builder, name):
    return torch.cat([value.flatten() for value in load_file(builder.run(name) / "weights.safetensors").values()])


def test_label_smoothing_is_torchs(toy):
    model, piece = toy("nic")
    tokens = model(piece.batch).tokens()
    expected = functional.cross_entropy(tokens.logits, tokens.ids, label_smoothing=0.2)
    assert CrossEntropy(model, Context({"label_smoothing": 0.2}))(piece).value.item() == pytest.approx(expected.item())


def test_focal_loss_replaces_the_tokens_likelihood_and_keeps_the_stop_loss(toy):
    model, piece = toy("cnn_hlstm")
    losses = model(piece.batch)
    nll = losses.tokens().nll
    stop = losses.objective - nll.mean()
    expected = ((1 - (-nll).exp()) ** 2 * nll).mean() + stop
    assert stop > 0.01 and Focal(model, Context({"gamma": 2}))(piece).value.item() == pytest.approx(expected.item())


def test_an_example_weighs_by_its_row_and_not_by_its_place_in_the_batch(tmp_path):
    examples, vocabulary = toy_examples(tmp_path)
    model, rows = toy_model("nic", examples, vocabulary), np.array([2, 0])
    training = pl.DataFrame({"study_id": list("abcd")})
    inputs = Inputs(attributes=pl.DataFrame({"study_id": list("dcba"), "trust": ["0", " 0,8", "0", "0"]}))
    objective = CrossEntropy(model, Context({"label_smoothing": 0, "weights": "trust"}, training, inputs))
    losses = model(batch := examples.batch(rows, "cpu"))
    expected = 4 * losses.report_nll[0] / losses.token_counts.sum()
    assert objective(MicroBatch(batch, rows)).value.item() == pytest.approx(expected.item(), rel=1e-5)


def test_rarity_follows_the_rarest_finding():
    labels = pl.DataFrame(dict.fromkeys(OBSERVATIONS, [None] * 5), schema=dict.fromkeys(OBSERVATIONS, pl.Int8))
    labels = labels.with_columns(Edema=pl.Series([1, 1, 1, 1, 0]), Fracture=pl.Series([1, -1, 0, None, 0]))
    weights = example_weights(labels, "rarity")
    assert weights.mean() == pytest.approx(1) and weights / weights[1] == pytest.approx([2, 1, 1, 1, 2])


@pytest.mark.parametrize(
    ("column", "said"),
    [(["1", None], "Study b has none"), (["1", "-2"], "'-2'"), (["high", "1"], "'high'"), (["0", "0"], "0 for every")],
)
def test_a_column_that_is_no_weight_is_refused(column, said):
    with pytest.raises(UserError, match=said):
        example_weights(pl.DataFrame({"study_id": ["a", "b"], "trust": column}), "trust")


def test_a_users_objective_with_a_grid_over_its_setting(made_up_pixels):
    Path("own_losses.py").write_text(OWN)
    own = {"path": "own_losses:scaled", "settings": {"word": "mass", "factor": 1}, "needs": ["labels"]}
    builder = Builder(
        extensions={"objectives": {"scaled": own, "mean": "own_losses:mean", "number": "own_losses:number"}},
        experiments={
            "x": {"like": "cnn_hlstm", "objective": "scaled", "grid": {"objective.factor": [1, 5]}},
            "mean": {"like": "cnn_hlstm", "objective": "mean"},
            "number": {"like": "cnn_hlstm", "objective": "number"},
        },
    )
    plain = weights_of(builder, "cnn_hlstm")
    for same in ("x-factor_1", "mean"):
        torch.testing.assert_close(weights_of(builder, same), plain)
    assert not torch.allclose(weights_of(builder, "x-factor_5"), plain, atol=1e-6)
    with pytest.raises(UserError, match="own_losses:number must return a tensor"):
        builder.run("number")


@pytest.mark.parametrize("model", ["nic", "git-sv", "best"])
def test_pieces_of_a_weighted_batch_add_up(made_up_pixels, model):
    write_table(
        pl.DataFrame({"study_id": [f"s{n}" for n in range(12)], "w": list("123456789123")}), DATA / "attributes.parquet"
    )
    objective = {"weights": "w", "label_smoothing": 0.1}
    quiet = {"cmcl": {"model": {"dropout": 0}}, "git": {"small": {"dropout": 0}}, "best": {"model": {"dropout": 0}}}
    experiments = {
        f"size{size}": {
            "like": model,
            "objective": objective,
            "training": {"epochs": 1 + size // 4, "micro_batch_size": size},
        }
        for size in (1, 4)
    }
    builder = Builder(experiments=experiments, **quiet)
    first = {name: read_table(builder.run(name) / "trace.parquet")["loss"][0] for name in (*experiments, model)}
    assert first["size1"] == pytest.approx(first["size4"], rel=1e-5) != first[model] and math.isfinite(first[model])


def test_the_default_spelt_out_is_the_same_run(made_up_pixels):
    builder = Builder(experiments={"x": {"like": "cnn_hlstm", "objective": {"name": "cross_entropy"}}})
    builder.run("x")
    assert builder.trained == ["cnn_hlstm"]


def test_another_objective_inherits_only_the_keys_that_it_has():
    smooth = {"like": "nic", "objective": {"label_smoothing": 0.1, "weights": "rarity"}}
    builder = Builder(experiments={"smooth": smooth, "x": {"like": "smooth", "objective": "focal"}})
    assert dict(builder.plan.experiments["x"].objective) == {"name": "focal", "weights": "rarity", "gamma": 2}


@pytest.mark.parametrize(
    ("objective", "said"),
    [
        ("focl", "Did you mean `focal`"),
        ({"name": "focal", "label_smoothing": 0.1}, "not a setting of `focal`"),
        ({"name": "mine", "power": 2}, "extensions.objectives.mine.settings"),
        (["focal"], "is no objective"),
    ],
)
def test_mistakes_are_refused_before_any_job(objective, said):
    with pytest.raises(UserError, match=said):
        Builder(extensions={"objectives": {"mine": "a:b"}}, experiments={"x": {"like": "nic", "objective": objective}})
