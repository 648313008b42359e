"""The whole configuration: typed defaults, then a preset, then the user's own values."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from cxr_curriculum.config.layers import given_keys, layered
from cxr_curriculum.config.messages import validated
from cxr_curriculum.config.model import Config
from cxr_curriculum.config.parsing import parse_pairs, read_settings
from cxr_curriculum.config.presets import preset_settings
from cxr_curriculum.data.settings import LAYOUTS
from cxr_curriculum.errors import UserError

BUILT_IN_DATASETS = [layout for layout in LAYOUTS if layout != "folder"]  # each is named as its layout


def _check_choices(config: Config) -> None:
    for name in (config.dataset, *config.compare_datasets):
        if name not in config.datasets_with_reports:
            known = ", ".join(config.datasets_with_reports)
            raise UserError(f"`{name}` is not a dataset with reports. Choose from {known}, or add it to `datasets:`.")
    if config.data_dir is not None and config.dataset == "demo":
        raise UserError("`data_dir` is set, but `dataset` is the generated demo. Add dataset=iu_xray or another name.")
    if len(set(config.seeds)) < len(config.seeds):
        raise UserError(f"`seeds` repeats a seed: {list(config.seeds)}. List each once.")


def load_config(user: Mapping[str, Any]) -> Config:
    """Validate the user's values, from config.yaml and `--config`, on top of their preset."""
    given = given_keys(user)
    preset = preset_settings(str(given.pop("preset", "demo" if given.get("dataset", "demo") == "demo" else "paper")))
    built_in = {"datasets": {name: {"layout": name} for name in BUILT_IN_DATASETS}}
    config: Config = validated(Config, layered(built_in, preset, given))
    _check_choices(config)
    if config.datasets[config.dataset].layout == "chexpert_plus" and config.encoder.source == "chexpert":
        # CheXpert holds this dataset's validation and test images.
        config = config.model_copy(update={"encoder": config.encoder.model_copy(update={"source": "own"})})
    return config


def project_config(settings: Sequence[str] = ()) -> Config:
    """For commands: the working folder's config.yaml, and `settings` as KEY=VALUE."""
    path = Path("config.yaml")
    return load_config(layered(read_settings(path) if path.exists() else {}, parse_pairs(settings)))
