import numpy as np
import polars as pl
import pytest

from cxr_curriculum.data.observations import OBSERVATIONS
from cxr_curriculum.encoder import features as encoder_features
from cxr_curriculum.encoder.features import open_encoder
from cxr_curriculum.encoder.head import Head, read_labelled
from cxr_curriculum.encoder.head_fitting import mean_loss
from cxr_curriculum.encoder.interface import save_backbone
from cxr_curriculum.encoder.resnet.encoder import ResNetEncoder
from cxr_curriculum.encoder.settings import TuningSettings
from cxr_curriculum.installation import SCRIPTS
from cxr_curriculum.runtime.jobs import Job, load_script, run_task, task_of
from cxr_curriculum.storage import write_table
from tests.encoder.tiny_resnet import save_tiny_resnet
from tests.scripts import script

IDS = [str(number) for number in range(12)]
PIXELS = [np.random.default_rng(row).integers(0, 20 * row + 20, (224, 260), dtype=np.uint8) for row in range(12)]


@pytest.fixture
def tables(tmp_path):
    paths = {name: tmp_path / f"{name}.parquet" for name in ("studies", "images", "labels")}
    bright = pl.Series([0] * 7 + [1] * 5, dtype=pl.Int8)
    write_table(pl.DataFrame({"study_id": IDS, "split": ["test", "train", "val", "train"] * 3}), paths["studies"])
    write_table(pl.DataFrame({"study_id": IDS, "image_id": IDS}), paths["images"])
    write_table(pl.DataFrame({"study_id": IDS, **dict.fromkeys(OBSERVATIONS, bright)}), paths["labels"])
    return paths


def spec_of(script, **values):
    return {"script": script, "code": "0", "own_code": "", "loads": [], "content": {}, "values": values}


def store(monkeypatch, rows):
    monkeypatch.setattr(encoder_features, "iter_pixels", lambda shards: [(IDS[row], PIXELS[row]) for row in rows])


@pytest.mark.parametrize("depth", ["all", "last_stage"])
def test_the_saved_encoder_is_the_one_that_validation_chose(tables, tmp_path, monkeypatch, depth):
    # Without the test images, which tuning must not need.
    store(monkeypatch, [row for row in reversed(range(12)) if row % 4])
    outputs = {name: tmp_path / name for name in ("auroc", "curve")}
    outputs |= {name: tmp_path / f"{name}.safetensors" for name in ("backbone", "head")}
    settings = TuningSettings(epochs=2, batch_size=2, learning_rate=3e-3, head_learning_rate=1e-2)
    monkeypatch.chdir(tmp_path)
    job, weights = Job(spec_of("tune_encoder"), tables | {"shards": []}), str(save_tiny_resnet(tmp_path / "hub"))

    script("tune_encoder")(weights, depth, settings, 8, job=job, shards=[], **tables, **outputs)

    pooled = open_encoder(outputs["backbone"])(PIXELS).pooled
    loss = mean_loss(Head.load(outputs["head"]), pooled, read_labelled(**tables, split="val"))
    assert loss == pytest.approx(pl.read_csv(outputs["curve"])["val_loss"].min(), abs=1e-3)
    assert pl.read_csv(outputs["auroc"]).select("positive", "negative").unique().rows() == [(1, 2)]


def test_regions_spare_the_embeddings_their_own_pass(tables, tmp_path, monkeypatch):
    backbone, regions, embeddings = (tmp_path / name for name in ("b.safetensors", "regions.npy", "embeddings.npy"))
    save_backbone(ResNetEncoder.load(str(save_tiny_resnet(tmp_path / "hub"))), backbone)
    monkeypatch.chdir(tmp_path)
    main = load_script(SCRIPTS / "embed.py")
    for kind, output, rows in (("regions", regions, range(12)), ("pooled", embeddings, [])):
        store(monkeypatch, rows)
        inputs = {"backbone": backbone, "images": tables["images"], "shards": []}
        job = Job(spec_of("embed", kind=kind, stage=None), inputs, {"features": output})
        run_task(main, task_of(main, job, {"gpu_batch_size": 8}))

    expected = open_encoder(backbone)(PIXELS)
    np.testing.assert_array_equal(np.load(embeddings), expected.pooled)
    np.testing.assert_array_equal(np.load(regions), expected.regions)
