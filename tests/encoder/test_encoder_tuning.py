import numpy as np
import pytest
import torch

from cxr_curriculum.encoder import features as encoder_features
from cxr_curriculum.encoder import tuning as encoder_tuning
from cxr_curriculum.encoder.features import CPU, ImageEncoder, cache_pixels, write_features
from cxr_curriculum.encoder.head import LabelledImages
from cxr_curriculum.encoder.resnet.checkpoints import Checkpoint
from cxr_curriculum.encoder.resnet.encoder import ResNetEncoder
from cxr_curriculum.encoder.settings import TuningSettings
from cxr_curriculum.encoder.tuning import Classifier, Tuning
from tests.encoder.tiny_resnet import WIDTH, save_tiny_resnet

STRIPED = np.arange(32) % 2 == 0
IMAGES = np.random.default_rng(0).integers(0, 100, (32, 32, 32), dtype=np.uint8)
IMAGES[STRIPED, ::4] += 150


def labelled(rows, positive=STRIPED):
    return LabelledImages(rows, np.tile(positive[rows, None], 14), np.ones((len(rows), 14), bool))


TRAIN, VAL = labelled(np.arange(22)), labelled(np.arange(22, 32))


@pytest.fixture(scope="module")
def pretrained(tmp_path_factory):
    weights = save_tiny_resnet(tmp_path_factory.mktemp("hub")) / "model.safetensors"
    return lambda: Checkpoint(weights).backbone()


def tuning_of(body, inputs=IMAGES, train=TRAIN, val=VAL, piece_size=8, device=CPU, epochs=3):
    settings = TuningSettings(epochs=epochs, batch_size=8, learning_rate=2e-3, head_learning_rate=5e-3)
    return Tuning(Classifier(body, WIDTH, train), inputs, train, val, settings, device, piece_size)


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_it_learns_what_the_images_show(pretrained, tmp_path, device):
    network = pretrained()
    tuning = tuning_of(network, device=torch.device(device), epochs=8, piece_size=4)
    tuning.run(tmp_path / "state.pt")
    with torch.no_grad():
        pooled = network.cpu()(torch.from_numpy(IMAGES[VAL.rows])).mean((2, 3)).numpy()
    assert tuning.curve[-1]["val_auroc"] == 1
    np.testing.assert_array_equal(tuning.model.head().probabilities(pooled) > 0.5, VAL.positive)
    assert not torch.equal(network.conv1.weight, pretrained().conv1.weight)


def test_the_best_epoch_is_kept(pretrained, tmp_path):
    # Labels turned round, so that validation only gets worse.
    tuning = tuning_of(pretrained(), val=labelled(VAL.rows, ~STRIPED), epochs=4)
    tuning.run(tmp_path / "state.pt")
    losses = [point["val_loss"] for point in tuning.curve]
    kept = torch.nn.functional.softplus(tuning.validation_logits() * torch.from_numpy(VAL.positive * 2.0 - 1)).mean()
    assert kept.item() == pytest.approx(min(losses), abs=1e-5)
    assert min(losses) < losses[-1] - 0.01


def test_neither_accumulation_nor_uncertain_labels_change_the_result(pretrained, tmp_path):
    certain = np.random.default_rng(0).random(TRAIN.certain.shape) < 0.6
    masked = TRAIN._replace(positive=TRAIN.positive & certain, certain=certain)
    whole, pieces = tuning_of(pretrained(), train=masked), tuning_of(pretrained(), train=masked, piece_size=3)
    pieces.train = masked._replace(positive=masked.positive | ~certain)
    for tuning in (whole, pieces):
        tuning.run(tmp_path / "state.pt")
    torch.testing.assert_close(pieces.validation_logits(), whole.validation_logits(), atol=1e-3, rtol=0)


def test_an_interrupted_run_resumes_to_the_same_weights(pretrained, tmp_path, monkeypatch, caplog):
    class Interrupting:
        def __init__(self, reads):
            self.reads = reads

        def __getitem__(self, rows):
            self.reads -= 1
            if self.reads < 0:
                raise KeyboardInterrupt
            return IMAGES[rows]

    unbroken = tuning_of(pretrained())
    unbroken.run(tmp_path / "other.pt")
    monkeypatch.setattr(encoder_tuning, "SAVE_SECONDS", 0)
    # An epoch reads three training batches and two validation batches.
    with pytest.raises(KeyboardInterrupt):
        tuning_of(pretrained(), Interrupting(6)).run(tmp_path / "state.pt")
    resumed = tuning_of(pretrained(), Interrupting(15 - 6))
    resumed.run(tmp_path / "state.pt")

    assert resumed.curve == unbroken.curve
    torch.testing.assert_close(resumed.model.state_dict(), unbroken.model.state_dict(), atol=0, rtol=0)

    with (tmp_path / "state.pt").open("rb+") as file:
        file.seek((tmp_path / "state.pt").stat().st_size // 2)
        file.write(bytes(4096))
    (anew := tuning_of(pretrained(), images := Interrupting(15))).run(tmp_path / "state.pt")
    assert (anew.curve, images.reads) == (unbroken.curve, 0) and "state.pt is damaged" in caplog.text


def test_the_last_stage_learns_alone_from_cached_maps(pretrained, tmp_path, monkeypatch):
    monkeypatch.setattr(encoder_features, "iter_pixels", lambda shards: reversed(list(enumerate(IMAGES))))
    network, image_ids = pretrained(), list(range(32))
    pixels = cache_pixels([], image_ids, tmp_path, 224)
    encoder = ResNetEncoder(network)
    last_stage, frozen = encoder.tuning("last_stage")
    maps = np.load(*write_features(ImageEncoder(encoder, stages=frozen), [], image_ids, ["regions"], tmp_path))
    expected = network(torch.tensor(pixels[:2]))
    assert (pixels.mean((1, 2)) > 70).tolist() == STRIPED.tolist()
    torch.testing.assert_close(last_stage(torch.tensor(maps[:2])), expected, atol=0.02, rtol=0.01)

    tuning_of(last_stage, maps).run(tmp_path / "state.pt")

    before = pretrained().state_dict()
    changed = {key.split(".")[0] for key, value in network.state_dict().items() if not torch.equal(value, before[key])}
    assert changed == {"layer4"}
