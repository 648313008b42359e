"""SmolVLM-256M with random weights, on made-up two-view studies, against transformers' Trainer with peft.

Each side has a process of its own, so that its peak memory is its own too.
"""

import tempfile
import time
from collections.abc import Callable, Mapping
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import torch
import transformers
from peft import LoraConfig, get_peft_model
from PIL import Image

from benchmarks.timing import summary
from cxr_curriculum.curriculum.protocol import Plain
from cxr_curriculum.data.imaging.size import STORED_SIZE
from cxr_curriculum.methods.vlm import miniature
from cxr_curriculum.methods.vlm.adapter import adapter_config
from cxr_curriculum.methods.vlm.loading import is_held_in_bf16, is_quick_in_bf16, load_processor
from cxr_curriculum.methods.vlm.model import Vlm
from cxr_curriculum.methods.vlm.settings import VlmStart, VlmTrainingSettings
from cxr_curriculum.runtime.devices import choose_device
from cxr_curriculum.runtime.jobs import peak_megabytes
from cxr_curriculum.training.loop import start_training, take_step

IGNORED = -100
SMOL_LANGUAGE = {"hidden_size": 576, "intermediate_size": 1536, "num_hidden_layers": 30, "num_attention_heads": 9}
SMOL_LANGUAGE |= {"num_key_value_heads": 3, "vocab_size": 49280}
SMOL_VISION = {"hidden_size": 768, "intermediate_size": 3072, "num_hidden_layers": 12, "num_attention_heads": 12}
SMOL_VISION |= {"image_size": 512, "patch_size": 16}
INSTRUCTION = "The lungs are clear. The heart is enlarged."  # in the made-up tokeniser, as long as the default one
# The middles of 16 equal bins of the findings of IU X-Ray's training split, in SmolVLM's tokens.
IU_TOKENS = (21, 27, 31, 34, 37, 40, 42, 45, 48, 51, 54, 58, 62, 69, 77, 95)


def write_random_smol(folder: Path) -> None:
    tokenizer = miniature.write_tokenizer(folder, ["<image>", "<fake_token_around_image>", "<global-img>"])
    config = transformers.Idefics3Config(
        text_config=miniature.language(tokenizer) | SMOL_LANGUAGE | {"initializer_range": 0.02},
        vision_config=SMOL_VISION,
        image_token_id=tokenizer.convert_tokens_to_ids("<image>"),
        pad_token_id=tokenizer.pad_token_id,
        scale_factor=4,
        dtype="bfloat16",
    )
    images = {"image_processor_type": "Idefics3ImageProcessor", "max_image_size": {"longest_edge": 512}}
    miniature.write_network(folder, config, images, {})


def made_up_studies(count: int) -> tuple[pl.DataFrame, np.ndarray]:
    """With their pixels. The reports' lengths are evenly spaced quantiles of IU X-Ray's."""
    rng = np.random.default_rng(0)
    lengths = np.interp((np.arange(count) + 0.5) / count, (np.arange(16) + 0.5) / 16, IU_TOKENS).astype(int)
    reports = [" ".join(rng.choice(["lungs", "are", "clear", "heart", "is"], length)) for length in lengths]
    table = pl.DataFrame({"id": reports, "reference": reports, "images": np.arange(2 * count).reshape(-1, 2).tolist()})
    return table, rng.integers(0, 256, (2 * count, STORED_SIZE, STORED_SIZE), dtype=np.uint8)


def _now(device: torch.device) -> float:
    """On one thread of a CPU it is processor time, which other work on the machine disturbs far less."""
    torch.get_device_module(device).synchronize()
    return time.process_time() if device.type == "cpu" and torch.get_num_threads() == 1 else time.perf_counter()


class Ours:
    """The pipeline's own step, with the making of its batch."""

    def __init__(self, start: VlmStart, batch_size: int, device: torch.device) -> None:
        torch.manual_seed(0)
        self.model, self.device = Vlm(start).to(device), device
        table, pixels = made_up_studies(batch_size)
        self.model.tower.row(pixels[0])  # to warm up
        started = _now(device)
        features = np.stack([self.model.tower.row(image) for image in pixels])
        self.tower_seconds = _now(device) - started
        self.studies = self.model.examples(table, {"tower": features})  # type: ignore[arg-type]
        self.settings = VlmTrainingSettings(batch_size=batch_size, warmup_steps=0)
        self.state = start_training(self.model, Plain(batch_size, batch_size, 0), self.settings, 0, Path())

    def step(self) -> float:
        started = _now(self.device)
        take_step(self.state, self.studies, self.settings, budget=10**9)
        return _now(self.device) - started


class Baseline(transformers.TrainerCallback):
    """In the same precision, with fused AdamW. Only the step is timed: not the processor, nor the Trainer's start."""

    tower_seconds = 0.0

    def __init__(self, start: VlmStart, batch_size: int, device: torch.device) -> None:
        self.device, self.seconds, settings = device, 0.0, VlmTrainingSettings()
        bf16 = is_held_in_bf16(start) and is_quick_in_bf16(device)
        network = transformers.AutoModelForImageTextToText.from_pretrained(
            start.weights, dtype=torch.bfloat16 if bf16 else torch.float32
        )
        torch.manual_seed(0)
        self.model = get_peft_model(network, LoraConfig(**adapter_config(network, start.lora)))
        batch = self._batch(start, batch_size) | {"use_cache": False}
        arguments = transformers.TrainingArguments(
            output_dir=str(Path(start.weights, "trainer")),
            per_device_train_batch_size=batch_size,
            max_steps=1,
            learning_rate=settings.learning_rate,
            lr_scheduler_type="constant",
            max_grad_norm=settings.max_gradient_norm,
            optim="adamw_torch_fused",
            bf16=bf16,
            use_cpu=device.type == "cpu",
            remove_unused_columns=False,
            save_strategy="no",
            logging_strategy="no",
            disable_tqdm=True,
        )
        arguments._n_gpu = min(1, arguments.n_gpu)  # or it would spread the batch over all cards
        studies = list(range(batch_size))
        self.trainer = transformers.Trainer(self.model, arguments, lambda _: batch, studies, callbacks=[self])
        self.trainer.remove_callback(transformers.PrinterCallback)

    @staticmethod
    def _batch(start: VlmStart, count: int) -> dict[str, Any]:
        """Padded to its longest text, with labels on the reports alone."""
        processor, (table, pixels) = load_processor(start), made_up_studies(count)
        content = [{"type": "image"}, {"type": "image"}, {"type": "text", "text": start.text.instruction}]
        prompt = processor.apply_chat_template([{"role": "user", "content": content}], add_generation_prompt=True)
        images = [[Image.fromarray(image).convert("RGB") for image in pixels[rows]] for rows in table["images"]]
        texts = [f"{prompt} {report}{processor.tokenizer.eos_token}" for report in table["reference"]]
        batch = dict(processor(text=texts, images=images, padding=True, return_tensors="pt"))
        batch["labels"] = batch["input_ids"].where(batch["attention_mask"].bool(), IGNORED)
        batch["labels"][:, : len(processor(text=[prompt], images=images[:1])["input_ids"][0])] = IGNORED
        return batch

    def on_step_begin(self, *_: Any, **__: Any) -> None:
        self.seconds = -_now(self.device)

    def on_step_end(self, *_: Any, **__: Any) -> None:
        self.seconds += _now(self.device)

    def step(self) -> float:
        self.trainer.train()
        return self.seconds


_side: Ours | Baseline


def _open(kind: Callable[..., Ours | Baseline], start: VlmStart, batch_size: int, device: torch.device) -> float:
    global _side
    if device.type == "cuda":
        torch.cuda.set_device(device)
    _side = kind(start, batch_size, device)
    return _side.tower_seconds


def _step() -> float:
    return _side.step()


def _peaks() -> Mapping[str, float]:
    on_gpu = {"peak_gpu_memory_mb": torch.cuda.max_memory_allocated() / 2**20} if _side.device.type == "cuda" else {}
    return {"peak_memory_mb": peak_megabytes()} | on_gpu


def vlm_train(rounds: int = 5) -> dict[str, Any]:
    """One step. On a CPU the images have the 256 pixels of the preset `cpu`, and on a GPU the checkpoint's 512."""
    device, spawn = choose_device(), get_context("spawn")
    batch_size, image_size = (16, 512) if device.type == "cuda" else (4, 256)
    with (
        tempfile.TemporaryDirectory() as folder,
        ProcessPoolExecutor(1, spawn) as ours,
        ProcessPoolExecutor(1, spawn) as baseline,
    ):
        write_random_smol(Path(folder))
        start = VlmStart.model_validate(
            {"weights": folder, "image_size": image_size, "text": {"instruction": INSTRUCTION}}
        )
        tower = ours.submit(_open, Ours, start, batch_size, device).result()
        baseline.submit(_open, Baseline, start, batch_size, device).result()
        pairs = [(ours.submit(_step).result(), baseline.submit(_step).result()) for _ in range(rounds + 1)][1:]
        sides = {"ours": ours.submit(_peaks).result(), "baseline": baseline.submit(_peaks).result()}
    result, epochs = summary(pairs), VlmTrainingSettings().epochs
    return result | {
        "rounds": rounds,
        "clock": "processor" if device.type == "cpu" and torch.get_num_threads() == 1 else "wall",
        "batch_size": batch_size,
        "bf16": is_quick_in_bf16(device),
        "studies_per_second": batch_size / result["ours_seconds"],
        "tower_seconds": tower,  # for the batch's images, once
        "ratio_of_one_run": result["baseline_seconds"] / (result["ours_seconds"] + tower / epochs),
        **{f"{side}_{name}": round(peak) for side, peaks in sides.items() for name, peak in peaks.items()},
    }
