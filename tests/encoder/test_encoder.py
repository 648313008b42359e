import numpy as np
import pytest
import torch
from PIL import Image
from torch.nn import functional as F

from cxr_curriculum.encoder import features as encoder_features
from cxr_curriculum.encoder.features import ImageEncoder, open_encoder
from cxr_curriculum.encoder.interface import load_backbone, save_backbone
from cxr_curriculum.encoder.resnet.encoder import ResNetEncoder
from cxr_curriculum.encoder.resnet.winograd import WinogradConvolution
from cxr_curriculum.errors import UserError
from tests.encoder.tiny_resnet import WIDTH, save_tiny_resnet


def random_images(count):
    random = np.random.default_rng(0)
    return [random.integers(0, 256, (224, 224 + 7 * number), dtype=np.uint8) for number in range(count)]


@pytest.fixture
def network(tmp_path):
    return ResNetEncoder.load(str(save_tiny_resnet(tmp_path / "hub")))


def test_features_equal_those_of_transformers(tmp_path):
    from transformers import ResNetModel

    # Wide enough in two stages for Winograd's convolution.
    folder = save_tiny_resnet(tmp_path, widths=(16, 32, 512, 512), depths=(2, 2, 2, 2))
    save_backbone(ResNetEncoder.load(str(folder)), tmp_path / "backbone.safetensors")
    images = random_images(3)
    squares = np.stack([Image.fromarray(image).resize((224, 224), Image.Resampling.BICUBIC) for image in images])
    mean, std = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[:, :, None, None]
    with torch.no_grad():
        expected = ResNetModel.from_pretrained(folder).eval()((torch.from_numpy(squares)[:, None] / 255 - mean) / std)
        unfolded = load_backbone(tmp_path / "backbone.safetensors")(torch.from_numpy(squares))

    features = open_encoder(tmp_path / "backbone.safetensors")(images)

    maps = expected.last_hidden_state.numpy()
    rounding = 1e-5 * maps.max()
    assert (features.pooled.dtype, features.regions.dtype) == (np.float32, np.float16)
    np.testing.assert_allclose(unfolded, maps, atol=rounding)
    np.testing.assert_allclose(features.pooled, maps.mean((2, 3)), atol=rounding)
    np.testing.assert_allclose(features.regions, maps.reshape(3, 512, 49).transpose(0, 2, 1), rtol=1e-3, atol=rounding)


@pytest.mark.parametrize("shape", [(7, 7), (14, 14), (8, 5), (1, 1)])
def test_winograd_equals_direct_convolution(shape):
    torch.manual_seed(0)
    maps, weight, bias = torch.randn(2, *shape, 5), torch.randn(3, 5, 3, 3), torch.randn(3)
    expected = F.conv2d(maps.permute(0, 3, 1, 2), weight, bias, padding=1).permute(0, 2, 3, 1)
    torch.testing.assert_close(WinogradConvolution(weight, bias)(maps), expected, atol=2e-4, rtol=0)


def test_streaming_keeps_order_and_values_whatever_the_threads(network):
    encoder, images = ImageEncoder(network), random_images(17)
    encoder.batch_size = 2
    one, three = (np.concatenate([part.pooled for part in encoder.stream(images, threads)]) for threads in (1, 3))
    np.testing.assert_array_equal(one, three)
    np.testing.assert_allclose(one, [encoder([image]).pooled[0] for image in images], atol=1e-4)


def test_rows_follow_the_table_and_an_interrupted_pass_carries_on(network, tmp_path, monkeypatch):
    encoder, stored = ImageEncoder(network), dict(zip("abcdefghij", random_images(10), strict=True))
    encoder.batch_size = 1
    wanted = list("jihgfdcba")
    expected = encoder([stored[name] for name in wanted])

    def interrupted(shards):
        yield from list(stored.items())[:7]
        raise KeyboardInterrupt

    monkeypatch.setattr("cxr_curriculum.encoder.row_files.SAVE_SECONDS", 0)
    monkeypatch.setattr(encoder_features, "iter_pixels", interrupted)
    with pytest.raises(KeyboardInterrupt):
        encoder_features.write_features(encoder, [], wanted, ["pooled", "regions"], tmp_path)
    # Were these two encoded again, their rows would come out wrong.
    stored["a"] = stored["b"] = np.zeros((224, 224), np.uint8)
    monkeypatch.setattr(encoder_features, "iter_pixels", lambda shards: stored.items())
    pooled, regions = map(
        np.load, encoder_features.write_features(encoder, [], wanted, ["pooled", "regions"], tmp_path)
    )

    assert regions.shape == (9, 49, WIDTH)
    np.testing.assert_allclose(pooled, expected.pooled, atol=1e-4)
    np.testing.assert_allclose(regions, expected.regions, atol=1e-3, rtol=2e-3)


def test_an_image_without_pixels_is_an_error(network, tmp_path, monkeypatch):
    monkeypatch.setattr(encoder_features, "iter_pixels", lambda shards: [("a", random_images(1)[0])])
    with pytest.raises(UserError, match="lacks 1 of the images"):
        encoder_features.write_features(ImageEncoder(network), [tmp_path / "shard"], ["a", "b"], ["pooled"], tmp_path)


@pytest.mark.gpu
def test_the_gpu_agrees_with_the_cpu(network):
    images = random_images(5)
    expected = ImageEncoder(network)(images).pooled
    batches = ImageEncoder(network, torch.device("cuda"), gpu_batch_size=2).stream(images, threads=2)
    np.testing.assert_allclose(np.concatenate([part.pooled for part in batches]), expected, atol=0.03 * expected.max())
