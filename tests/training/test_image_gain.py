import numpy as np
import polars as pl
import pytest

from cxr_curriculum.commands.selftest.building import write_images, write_studies
from cxr_curriculum.data.inputs import Inputs
from cxr_curriculum.storage import read_table
from cxr_curriculum.training.image_gain import image_losses
from cxr_curriculum.training.protocol import ReportModel
from cxr_curriculum.training.runs import with_shuffled_images
from tests.building import WORK, Builder, write_dataset


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def gains(builder, system, seed=0):
    losses = read_table(builder.run(system, seed) / "losses.parquet")
    return (losses["other_images"] - losses["own_images"]).to_numpy()


def test_a_model_that_reads_the_image_gains_and_one_that_ignores_it_gets_zero():
    kinds = np.arange(24) % 2
    reports = [("no effusion.", "a large mass.")[kind] for kind in kinds]
    write_images(write_studies(["train"] * 12 + ["val"] * 2 + ["test"] * 10, reports), np.repeat(kinds, 2))
    builder = Builder(cmcl={"model": {"width": 16}, "training": {"epochs": 12, "learning_rate": 0.03}})
    test = read_table(builder.make(WORK / "examples/cmcl/test.parquet"))
    donors = with_shuffled_images(test, 1)["images"].list.first().to_numpy() // 2
    unlike = kinds[donors] != kinds[-10:]
    gained = gains(builder, "nic", seed=1)
    assert unlike.any() and (gained[unlike] > 0.1).all() and gained[~unlike] == pytest.approx(0, abs=1e-4)
    assert len(gains(builder, "nic.shuffled", seed=1)) == 0 and builder.trained == ["nic"]

    blind = builder.model("nic")
    blind.image[1].weight.data.zero_()
    losses = image_losses(blind, test, Inputs(pooled=np.load(WORK / "encoder/embeddings.npy")), 1, 4)
    assert losses["own_images"].min() > 0 and losses["own_images"].equals(losses["other_images"])


@pytest.mark.parametrize("system", ["hlstm_att_dual", "co_attention", "git-mv-c-cls", "best"])
def test_a_loss_needs_nothing_that_only_training_has(system):
    write_dataset()
    gained = gains(Builder(), system)
    assert len(gained) == 3 and gained.any()


class Unscored(ReportModel):
    pass


class Needy(ReportModel):
    def forward(self, batch):
        raise AssertionError("never reached")

    def examples(self, table, inputs, training=False):
        return inputs["labels"]


@pytest.mark.parametrize(("model", "warned"), [(Unscored, False), (Needy, True)])
def test_a_model_without_such_a_loss_gets_none(model, warned, caplog):
    test = pl.DataFrame({"id": ["a", "b"], "images": [[0], [1]]})
    assert image_losses(model(), test, Inputs(), 0, 2).is_empty()
    assert ("`image_gain` stays empty" in caplog.text) == warned
