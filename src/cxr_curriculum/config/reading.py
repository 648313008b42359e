"""The whole configuration: typed defaults, then a preset, then the user's own values."""

import difflib
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, get_args

from pydantic import BaseModel, BeforeValidator, Field, NonNegativeFloat, NonNegativeInt, PositiveInt, ValidationError
from pydantic_core import ErrorDetails

from cxr_curriculum.config.sections import ClusterSettings, Extensions, RawExperiments, TableSettings
from cxr_curriculum.data.settings import AnyDataset
from cxr_curriculum.encoder.settings import EncoderSettings
from cxr_curriculum.errors import UserError
from cxr_curriculum.evaluation.settings import ScoringSettings
from cxr_curriculum.installation import PRESETS
from cxr_curriculum.labelling.settings import LabellerSettings
from cxr_curriculum.methods.consensus.settings import BestSettings
from cxr_curriculum.methods.git.settings import GitSettings
from cxr_curriculum.methods.lstm.settings import CmclSettings
from cxr_curriculum.methods.vlm.settings import VlmSettings
from cxr_curriculum.reporting.pages.report.settings import ReportSettings
from cxr_curriculum.reporting.pages.review.settings import ReviewSettings
from cxr_curriculum.runtime.documents import parse_yaml
from cxr_curriculum.runtime.schema import Hardware, Name, Section, listed, merged

BUILT_IN_DATASETS = ("demo", "iu_xray", "mimic_cxr", "chexpert", "chexpert_plus")
BUILT_IN_PRESETS = ("paper", "cpu", "demo")
DEMO_ROOT = Path("results/demo/raw")
_DATASET_FOLDERS = ("applied", "catalogue", "logs", "pixels", "raw")  # which lie beside a preset's


class Config(Section):
    dataset: Name = "demo"
    data_dir: Path | None = None
    preset: str = "paper"  # of a user's own file, its name without the suffix
    seeds: Annotated[tuple[NonNegativeInt, ...], BeforeValidator(listed), Field(min_length=1)] = (0, 1, 2)
    compare_datasets: Annotated[tuple[Name, ...], BeforeValidator(listed)] = ()
    checkpoint_seconds: NonNegativeFloat = 120  # between saves of a training in progress
    processes_per_run: Hardware[PositiveInt] = 1  # of one training, each on a GPU of its own
    cluster: ClusterSettings = ClusterSettings()
    datasets: dict[Name, AnyDataset]
    labeller: LabellerSettings = LabellerSettings()
    encoder: EncoderSettings = EncoderSettings()
    cmcl: CmclSettings = CmclSettings()
    git: GitSettings = GitSettings()
    best: BestSettings = BestSettings()
    vlm: VlmSettings = VlmSettings()
    experiments: RawExperiments = Field(default_factory=dict)
    tables: dict[str, TableSettings] = Field(default_factory=dict)
    scoring: ScoringSettings = ScoringSettings()
    report: ReportSettings = ReportSettings()
    review: ReviewSettings = ReviewSettings()
    extensions: Extensions = Extensions()

    def __hash__(self) -> int:
        """So that what is planned from a configuration can be cached."""
        return hash((self.dataset, self.preset, self.seeds))

    def work_folder(self, dataset: str) -> Path:
        """Holds all of a dataset's results that depend on the preset."""
        return Path("results", dataset, self.preset)

    def root(self, dataset: str) -> Path:
        """The folder that holds a dataset's raw files."""
        settings = self.datasets[dataset]
        if settings.layout == "demo":
            return DEMO_ROOT
        if settings.root is not None:
            return settings.root.expanduser()
        if self.data_dir is None:
            raise UserError(f"Set `data_dir` to the folder that holds {dataset}/, or set `datasets.{dataset}.root`.")
        return self.data_dir.expanduser() / dataset

    @property
    def datasets_with_reports(self) -> list[str]:
        return [name for name, settings in self.datasets.items() if settings.layout != "chexpert"]


def nearest(name: object, known: Iterable[str]) -> str:
    """The end of a message about an unknown name."""
    known = list(known)
    if similar := difflib.get_close_matches(str(name), known, n=1):
        return f"Did you mean `{similar[0]}`?"
    return f"Choose from {', '.join(known[:12])}{' and others' * (len(known) > 12)}."


def _check_homes(settings: Mapping[str, Any]) -> None:
    for key, value in settings.items():
        if isinstance(value, Mapping):
            _check_homes(value)
        elif key not in ("title", "definition") and os.path.expanduser(str(value)).startswith("~"):  # noqa: PTH111
            raise UserError(f"{value} names the home of an unknown user. For your own, start the path with ~/.")


def _known_keys(model: type[BaseModel]) -> set[str]:
    keys = set(model.model_fields)
    pending: list[Any] = [field.annotation for field in model.model_fields.values()]
    while pending:
        annotation = pending.pop()
        if isinstance(annotation, type) and issubclass(annotation, BaseModel):
            keys |= _known_keys(annotation)
        pending.extend(get_args(annotation))
    return keys


def _explain(error: ErrorDetails, model: type[BaseModel], within: Sequence[str], owner: str, others: set[str]) -> str:
    location = [*within, *map(str, error["loc"])]
    if location[0] == "datasets":
        del location[2:3]  # pydantic inserts the layout's name
    key = ".".join(location)
    if error["type"] == "union_tag_not_found":
        return f"`{key}` needs a `layout`: folder, iu_xray, mimic_cxr, chexpert or chexpert_plus."
    if error["type"] == "extra_forbidden" and "." in location[-1]:
        return f"`{key}` must be written nested, as in 'cmcl={{training: {{epochs: 5}}}}' for cmcl.training.epochs."
    if error["type"] != "extra_forbidden":
        got = "" if isinstance(error["input"], dict) and within else f" (got {error['input']!r})"
        return f"`{key}`: {error['msg'].removeprefix('Value error, ')}{got}."
    similar = difflib.get_close_matches(location[-1], (_known_keys(model) | others) - {location[-1]}, n=1)
    otherwise = f"It has {', '.join(model.model_fields)}." if within else "See config.yaml."
    return f"`{key}` is not a setting{owner}. " + (f"Did you mean `{similar[0]}`?" if similar else otherwise)


def validated(
    model: type[BaseModel], values: Any, within: Sequence[str] = (), owner: str = "", others: Iterable[str] = ()
) -> Any:
    """`within` are the keys that lead to these values, and `others` further keys that may stand beside them."""
    try:
        return model.model_validate(values)
    except ValidationError as error:
        faults = (_explain(each, model, within, owner, set(others)) for each in error.errors())
        raise UserError("In config.yaml or --config: " + " ".join(faults)) from None


def _check_choices(config: Config) -> None:
    for name in (config.dataset, *config.compare_datasets):
        if name not in config.datasets_with_reports:
            known = ", ".join(config.datasets_with_reports)
            raise UserError(f"`{name}` is not a dataset with reports. Choose from {known}, or add it to `datasets:`.")
    if config.data_dir is not None and config.dataset == "demo":
        raise UserError("`data_dir` is set, but `dataset` is the generated demo. Add dataset=iu_xray or another name.")
    if len(set(config.seeds)) < len(config.seeds):
        raise UserError(f"`seeds` repeats a seed: {list(config.seeds)}. List each once.")


def read_settings(path: Path) -> dict[str, Any]:
    settings = parse_yaml(path.read_bytes(), path) or {}
    if not isinstance(settings, dict):
        raise UserError(f"{path} is not a list of `key: value` lines.")
    return settings


def _preset(name: str) -> dict[str, Any]:
    """A built-in one by name, or a user's file, which starts from the built-in one that its own `preset` names."""
    if name in BUILT_IN_PRESETS:
        return ({} if name == "paper" else read_settings(PRESETS / f"{name}.yaml")) | {"preset": name}
    path = Path(name).expanduser()
    if not path.is_file():
        raise UserError(f"`preset`: {name} is neither a preset nor a file. {nearest(name, BUILT_IN_PRESETS)}")
    if path.stem in (*BUILT_IN_PRESETS, *_DATASET_FOLDERS) or not re.fullmatch(r"[A-Za-z0-9][\w-]*", path.stem, re.A):
        raise UserError(f"`preset`: `{path.stem}` is taken, or is no safe name for a folder of results. Rename {path}.")
    own = read_settings(path)
    if (base := own.get("preset", "paper")) not in BUILT_IN_PRESETS:
        raise UserError(f"{path}: `preset` names the one to start from. {nearest(base, BUILT_IN_PRESETS)}")
    return merged(_preset(base), _given(own)) | {"preset": path.stem}


def _given(settings: Mapping[str, Any]) -> dict[str, Any]:
    """A key left empty in config.yaml is unset."""
    _check_homes(settings)
    return {key: value for key, value in settings.items() if value is not None}


def load_config(user: Mapping[str, Any]) -> Config:
    """Validate the user's values, from config.yaml and `--config`, on top of their preset."""
    given = _given(user)
    preset = _preset(str(given.pop("preset", "demo" if given.get("dataset", "demo") == "demo" else "paper")))
    base = merged({"datasets": {name: {"layout": name} for name in BUILT_IN_DATASETS}}, preset)
    config: Config = validated(Config, merged(base, given))
    _check_choices(config)
    if config.datasets[config.dataset].layout == "chexpert_plus" and config.encoder.source == "chexpert":
        # CheXpert holds this dataset's validation and test images.
        config = config.model_copy(update={"encoder": config.encoder.model_copy(update={"source": "own"})})
    return config


def overridden(given: Mapping[str, Any], settings: Iterable[str]) -> dict[str, Any]:
    """The VALUE of each KEY=VALUE is YAML, and so means what it would in the file."""
    result = dict(given)
    for setting in settings:
        key, equals, value = setting.partition("=")
        if not equals:
            raise UserError(f"`{setting}` is not of the form KEY=VALUE.")
        result = merged(result, {key: parse_yaml(value, f"The setting `{key}`")})
    return result


def project_config(settings: Sequence[str] = ()) -> Config:
    """For commands: the working folder's config.yaml, and `settings` as KEY=VALUE."""
    return load_config(overridden(read_settings(path) if (path := Path("config.yaml")).exists() else {}, settings))
