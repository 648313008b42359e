"""One step of GRPO on a small vision-language model with random weights, against a plain loop on transformers.

Both sides take the same adapter, studies, samples and rewards, and read the pixels at every step, which a real run of
ours does only once. Random weights hardly ever end a report, so both write to the same limit.
"""

import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from peft import LoraConfig, get_peft_model
from PIL import Image

from benchmarks.timing import compare
from benchmarks.vlm import INSTRUCTION, made_up_studies
from cxr_curriculum.curriculum.protocol import Plain
from cxr_curriculum.evaluation.settings import ScoringSettings
from cxr_curriculum.labelling.settings import LabellerSettings
from cxr_curriculum.methods.vlm import miniature
from cxr_curriculum.methods.vlm.adapter import adapter_config
from cxr_curriculum.methods.vlm.loading import load_processor
from cxr_curriculum.methods.vlm.model import Vlm
from cxr_curriculum.methods.vlm.settings import VlmStart, VlmTrainingSettings
from cxr_curriculum.runtime.devices import choose_device
from cxr_curriculum.training.loop import start_training, take_step
from cxr_curriculum.training.objectives.interface import Context
from cxr_curriculum.training.rewards.objectives import Grpo
from cxr_curriculum.training.rewards.scoring import Rewards
from cxr_curriculum.training.rewards.settings import GrpoSettings

STUDIES, TOKENS, GRPO = 4, 48, GrpoSettings()
TRAINING = VlmTrainingSettings(batch_size=STUDIES, warmup_steps=0)
SETTINGS = dict(GRPO.choice(ScoringSettings(), LabellerSettings(name="rules"), {}).settings)
# SmolVLM's design at about a fortieth of its weights. An image of 256 pixels gives 16 tokens.
LANGUAGE = {"hidden_size": 192, "intermediate_size": 512, "num_hidden_layers": 4, "num_attention_heads": 3}
LANGUAGE |= {"vocab_size": 8192}
VISION = {"hidden_size": 96, "intermediate_size": 384, "num_hidden_layers": 2, "num_attention_heads": 3}
VISION |= {"image_size": 256, "patch_size": 16}


def write_small_model(folder: Path) -> VlmStart:
    tokenizer = miniature.write_tokenizer(folder, ["<image>", "<fake_token_around_image>", "<global-img>"])
    tokenizer.add_tokens([f" w{number}" for number in range(LANGUAGE["vocab_size"] - len(tokenizer))])
    tokenizer.save_pretrained(folder)
    config = transformers.Idefics3Config(
        text_config=miniature.language(tokenizer) | LANGUAGE | {"initializer_range": 0.02},
        vision_config=VISION,
        image_token_id=tokenizer.convert_tokens_to_ids("<image>"),
        pad_token_id=tokenizer.pad_token_id,
        scale_factor=4,
    )
    images: dict[str, Any] = {"image_processor_type": "Idefics3ImageProcessor", "max_image_size": {"longest_edge": 256}}
    images.update(size={"longest_edge": 256}, do_image_splitting=False)
    miniature.write_network(folder, config, images, {"image_seq_len": 16})
    text = {"instruction": INSTRUCTION, "report_tokens": TOKENS}
    return VlmStart.model_validate({"weights": str(folder), "precision": "fp32", "text": text})


class Ours:
    """The pipeline's own step."""

    def __init__(self, start: VlmStart, device: torch.device) -> None:
        self.model, (self.table, self.pixels) = Vlm(start).to(device), made_up_studies(STUDIES)
        objective = Grpo(self.model, Context(SETTINGS, self.table))
        self.state = start_training(self.model, Plain(STUDIES, STUDIES, 0), TRAINING, 0, Path(), objective=objective)

    def __call__(self) -> None:
        studies = self.model.examples(self.table, {"pixels": self.pixels})  # type: ignore[arg-type]
        take_step(self.state, studies, TRAINING, budget=10**9)


class Baseline:
    """The processor's work is done beforehand, and is not timed."""

    def __init__(self, start: VlmStart, device: torch.device) -> None:
        network = transformers.AutoModelForImageTextToText.from_pretrained(start.weights).to(device)
        self.model = get_peft_model(network, LoraConfig(**adapter_config(network, start.lora))).eval()
        self.learning = [parameter for parameter in self.model.parameters() if parameter.requires_grad]
        self.optimizer = torch.optim.AdamW(self.learning, TRAINING.learning_rate, fused=True)
        self.processor, (table, pixels) = load_processor(start), made_up_studies(STUDIES)
        self.references, self.rewards = table["reference"].to_list(), Rewards(SETTINGS["rewards"], table["reference"])
        content = [{"type": "image"}, {"type": "image"}, {"type": "text", "text": INSTRUCTION}]
        prompt = self.processor.apply_chat_template([{"role": "user", "content": content}], add_generation_prompt=True)
        pairs = [[Image.fromarray(image).convert("RGB") for image in pixels[rows]] for rows in table["images"]]
        images = [pair for pair in pairs for _ in range(GRPO.samples)]
        self.prompts = self.processor(text=[prompt] * len(images), images=images, return_tensors="pt").to(device)

    def _log_probabilities(self, written: torch.Tensor) -> torch.Tensor:
        given = dict(self.prompts) | {"input_ids": written[:, :-1], "attention_mask": None}
        logits = self.model(**given, logits_to_keep=TOKENS, use_cache=False).logits
        return logits.log_softmax(-1).gather(-1, written[:, -TOKENS:, None])[..., 0]

    def __call__(self) -> None:
        drawing = {"do_sample": True, "top_k": 0, "suppress_tokens": [self.model.config.image_token_id]}
        written = self.model.generate(**self.prompts, **drawing, min_new_tokens=TOKENS, max_new_tokens=TOKENS)
        reports = self.processor.batch_decode(written[:, -TOKENS:], skip_special_tokens=True)
        rewards = self.rewards(self.references, np.reshape(reports, (STUDIES, -1)).tolist())
        standardised = (rewards - rewards.mean(-1, keepdims=True)) / (rewards.std(-1, keepdims=True) + 1e-4)
        advantages = torch.tensor(standardised.sum(0).reshape(-1, 1), dtype=torch.float32, device=written.device)
        with torch.no_grad(), self.model.disable_adapter():
            starting = self._log_probabilities(written)
        own = self._log_probabilities(written)
        (GRPO.kl * ((starting - own).exp() - (starting - own) - 1) - advantages * own).mean().backward()
        torch.nn.utils.clip_grad_norm_(self.learning, 1.0)
        self.optimizer.step()
        self.optimizer.zero_grad()


def run(rounds: int = 5) -> dict[str, Any]:
    device = choose_device()
    with tempfile.TemporaryDirectory() as folder:
        start = write_small_model(Path(folder))
        result = compare(Ours(start, device), Baseline(start, device), rounds)
    return result | {"studies": STUDIES, "samples": GRPO.samples, "report_tokens": TOKENS}
