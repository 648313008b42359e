"""The settings that a training had in release 0.1, whose interrupted jobs left no record of them but their key."""

from collections.abc import Collection, Mapping
from typing import Any

_KEYS = {  # by section
    "": "blueprint curriculum model seed training",
    "blueprint.": "classifier_weight context dropout image_size lora model normal_words precision prior processor "
    "small stage styles text thresholds views weights width writing",
    "blueprint.lora.": "alpha dropout rank targets",
    "blueprint.model.": "dropout width",
    "blueprint.small.": "dropout heads image_size layers vision_layers vocabulary width",
    "blueprint.text.": "context_loss context_tokens instruction max_tokens prior_tokens report_tokens",
    "blueprint.writing.": "drafts revisions",
    "curriculum.": "pacing reweighted route schedule",
    "curriculum.schedule.": "batching initial_competence power",
    "training.": "batch_size early_epochs early_validations epochs learning_rate max_gradient_norm patience selection "
    "warmup_steps weight_decay",
}


def without_later_settings(values: Any, defaults: Collection[str], section: str = "") -> Any:
    """A job's values without the keys that have been added since and are at their default."""
    if section not in _KEYS or not isinstance(values, Mapping):
        return values
    return {
        name: without_later_settings(value, defaults, f"{section}{name}.")
        for name, value in values.items()
        if name in _KEYS[section].split() or not any(f"{section}{name}.".startswith(f"{each}.") for each in defaults)
    }
