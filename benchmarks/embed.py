"""The pipeline's encoder against transformers' eager fp32 ResNet-50, on the same random weights and images."""

import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors.torch import save_file
from torch.utils.flop_counter import FlopCounterMode
from transformers import ResNetConfig, ResNetModel

from benchmarks.timing import compare
from cxr_curriculum.encoder.features import ImageEncoder
from cxr_curriculum.encoder.resnet.encoder import ResNetEncoder
from cxr_curriculum.runtime.devices import choose_device, mixed_precision


def _matrix_multiply_rate(device: torch.device) -> float:
    """Operations a second in the best of a few large products, at the precision that the encoder uses."""
    size = 2048 if device.type == "cpu" else 8192
    matrix, seconds = torch.randn(size, size, device=device), []
    with mixed_precision(device):
        matrix = (matrix @ matrix).normal_()
        for _ in range(6):
            started = time.perf_counter()
            (matrix @ matrix)[0, 0].item()
            seconds.append(time.perf_counter() - started)
    return 2 * size**3 / min(seconds)


@torch.inference_mode()
def run(rounds: int = 3) -> dict[str, Any]:
    torch.manual_seed(0)
    device, threads = choose_device(), torch.get_num_threads()
    theirs = ResNetModel(ResNetConfig()).eval()
    with tempfile.TemporaryDirectory() as folder:
        weights = Path(folder) / "model.safetensors"
        save_file(theirs.state_dict(), weights)
        resnet = ResNetEncoder.load(str(weights))
    encoder = ImageEncoder(resnet, device)
    theirs.to(device)
    count = encoder.batch_size * (threads if device.type == "cpu" else 32)
    images = np.random.default_rng(0).integers(0, 256, (count, resnet.size, resnet.size), dtype=np.uint8)
    mean, std = resnet.network.pixel_mean[:, None, None], resnet.network.pixel_std[:, None, None]
    results = {}

    def plainly(batch: torch.Tensor) -> torch.Tensor:
        return theirs((batch.to(device)[:, None] / 255 - mean) / std).pooler_output.flatten(1).cpu()

    def baseline() -> None:
        results["baseline"] = np.concatenate(list(map(plainly, torch.from_numpy(images).split(encoder.batch_size))))

    def ours() -> None:
        results["ours"] = np.concatenate([batch.pooled for batch in encoder.stream(images, threads)])

    timing = compare(ours, baseline, rounds)
    # Counted on the plain network: what folding and Winograd's convolution save counts as speed.
    with FlopCounterMode(display=False) as counter:
        plainly(torch.from_numpy(images[:1]))
    rate, peak = counter.get_total_flops() * count / timing["ours_seconds"], _matrix_multiply_rate(device)
    difference = np.abs(results["ours"] - results["baseline"]).max() / np.abs(results["baseline"]).max()
    return timing | {
        "images_per_second": count / timing["ours_seconds"],
        "matrix_multiply_gflops": peak / 1e9,
        "share_of_matrix_multiply_rate": rate / peak,
        "relative_difference": float(difference),
    }
