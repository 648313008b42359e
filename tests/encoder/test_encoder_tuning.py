import numpy as np
import pytest
import torch

from cxr_curriculum.curriculum.protocol import Plain
from cxr_curriculum.encoder import features as encoder_features
from cxr_curriculum.encoder.features import CPU, ImageEncoder, cache_pixels, write_features
from cxr_curriculum.encoder.head import LabelledImages
from cxr_curriculum.encoder.resnet.checkpoints import Checkpoint
from cxr_curriculum.encoder.resnet.encoder import ResNetEncoder
from cxr_curriculum.encoder.settings import TuningSettings
from cxr_curriculum.runtime.checkpoints import save_checkpoint
from cxr_curriculum.runtime.migrations.tuning import take_over_tuning
from cxr_curriculum.training import loop
from cxr_curriculum.training.classifier import Classifier, LabelledExamples, loop_settings
from cxr_curriculum.training.settings import SearchSettings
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


class Tuning:
    def __init__(self, body, folder, inputs=IMAGES, train=TRAIN, val=VAL, piece_size=8, device=CPU, epochs=3):
        tuning = TuningSettings(epochs=epochs, batch_size=8, learning_rate=2e-3, head_learning_rate=5e-3)
        self.settings, self.folder = loop_settings(tuning, len(train.rows), piece_size), folder
        self.model, self.order = Classifier(body, WIDTH, train, piece_size).to(device), Plain(len(train.rows), 8, 0)
        self.splits = LabelledExamples(inputs, train), LabelledExamples(inputs, val)

    def start(self):
        return loop.start_training(self.model, self.order, self.settings, 0, self.folder)

    def run(self):
        given = self.model, self.order, *self.splits, self.settings, SearchSettings()
        self.curve = loop.train(*given, seed=0, run_folder=self.folder, workspace=self.folder).curves
        self.logits = self.model.logits(self.splits[1])
        return self


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_it_learns_what_the_images_show(pretrained, tmp_path, device):
    network = pretrained()
    tuning = Tuning(network, tmp_path, device=torch.device(device), epochs=8, piece_size=4).run()
    with torch.no_grad():
        pooled = network.cpu()(torch.from_numpy(IMAGES[VAL.rows])).mean((2, 3)).numpy()
    assert tuning.curve["val_auroc"][-1] == 1
    np.testing.assert_array_equal(tuning.model.fitted_head().probabilities(pooled) > 0.5, VAL.positive)
    assert not torch.equal(network.conv1.weight, pretrained().conv1.weight)
    assert torch.equal(network.bn1.running_mean, pretrained().bn1.running_mean)


def test_the_folded_pass_has_the_plain_networks_gradient(tmp_path):
    folder = save_tiny_resnet(tmp_path, widths=(512, 16, 32, WIDTH))  # the first stage is wide enough for Winograd
    plain, folded = (ResNetEncoder.load(str(folder)).eval().requires_grad_() for _ in range(2))
    folded.tuning("all")
    for encoder in (plain, folded):
        encoder(torch.from_numpy(IMAGES[:3])).square().mean().backward()
    for ours, expected in zip(folded.parameters(), plain.parameters(), strict=True):
        assert (ours.grad - expected.grad).norm() < 1e-3 * expected.grad.norm()
    assert not torch.equal(folded.network.conv1.weight.grad, plain.network.conv1.weight.grad)


def test_the_best_epoch_is_kept(pretrained, tmp_path):
    # Labels turned round, so that validation only gets worse.
    tuning = Tuning(pretrained(), tmp_path, val=labelled(VAL.rows, ~STRIPED), epochs=4).run()
    losses = tuning.curve["val_loss"]
    kept = torch.nn.functional.softplus(tuning.logits * torch.from_numpy(VAL.positive * 2.0 - 1)).mean()
    assert kept.item() == pytest.approx(min(losses), abs=1e-5)
    assert min(losses) < losses[-1] - 0.01


def test_neither_accumulation_nor_uncertain_labels_change_the_result(pretrained, tmp_path):
    certain = np.random.default_rng(0).random(TRAIN.certain.shape) < 0.6
    masked = TRAIN._replace(positive=TRAIN.positive & certain, certain=certain)
    whole = Tuning(pretrained(), tmp_path / "whole", train=masked)
    pieces = Tuning(pretrained(), tmp_path / "pieces", train=masked, piece_size=3)
    pieces.splits[0].images = masked._replace(positive=masked.positive | ~certain)
    torch.testing.assert_close(pieces.run().logits, whole.run().logits, atol=1e-3, rtol=0)


def test_a_tuning_that_the_first_release_left_unfinished_carries_on(pretrained, tmp_path):
    train = labelled(np.arange(24))  # whole batches, so that both releases take the same steps
    unbroken, broken, resumed = (Tuning(pretrained(), tmp_path / name, train=train) for name in "abb")
    state = broken.start()
    for _ in range(4):
        loop.take_step(state, broken.splits[0], broken.settings, 72)
    weights = {name.removeprefix("head."): value for name, value in broken.model.state_dict().items()}
    point = {"epoch": 1, "step": 3, "val_loss": 9.0, "val_auroc": None}
    broken.folder.mkdir()
    save_checkpoint((weights, state.optimizer.state_dict(), (4, [point], weights, 9.0)), broken.folder / "state.pt")

    take_over_tuning(resumed.start(), 24, 8)

    assert torch.equal(resumed.run().logits, unbroken.run().logits)
    assert resumed.curve["val_loss"].to_list() == [9.0, *unbroken.curve["val_loss"][1:]]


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

    Tuning(last_stage, tmp_path, maps).run()

    before = pretrained().state_dict()
    changed = {key.split(".")[0] for key, value in network.state_dict().items() if not torch.equal(value, before[key])}
    assert changed == {"layer4"}
