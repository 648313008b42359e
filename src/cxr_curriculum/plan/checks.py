"""What must be in place before any training. `cxr check` runs all of these; a workflow run, those of its jobs."""

import filecmp
import shutil
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from functools import partial
from itertools import combinations

from cxr_curriculum.config.model import Config
from cxr_curriculum.data.imaging.settings import FLIP_WARNING
from cxr_curriculum.errors import UserError
from cxr_curriculum.evaluation.metrics import Metric, registered
from cxr_curriculum.evaluation.requirements import check_selection, java_warning
from cxr_curriculum.labelling.requirements import check_labeller
from cxr_curriculum.plan.digests import find_module
from cxr_curriculum.plan.encoder import CHEXPERT, check_encoder, encoder_variant, encoders_of
from cxr_curriculum.plan.experiments import Experiment, experiments_of
from cxr_curriculum.plan.hardware import check_gpus, gpu_names
from cxr_curriculum.plan.ingest import catalogue_of, check_root
from cxr_curriculum.plan.rewards import check_can_be_tuned
from cxr_curriculum.plan.selections import further_datasets
from cxr_curriculum.plan.starts import check_export
from cxr_curriculum.plan.tables import check_design
from cxr_curriculum.runtime.store.files import RESULTS, size_of

# Rough needs of all tables; docs/datasets.md has the sum. The rest is the encoder and the small models' runs.
BYTES_AN_IMAGE, OTHER_BYTES = 330e3, 0.5e9


@dataclass(frozen=True)
class Check:
    name: str
    run: Callable[[], str | None]  # raises UserError, or returns a warning, or returns None
    rules: tuple[str, ...] = ()  # a workflow run makes the check when one of these has a job to do
    paper: str | None = None  # when only one paper needs it
    downloads: bool = False  # it fetches what the hub's cache lacks


def _read_catalogue(config: Config, dataset: str) -> str | None:
    """Reads the dataset's tables as ingest will, and decodes a sample of its images."""
    from cxr_curriculum.data.trial import try_dataset

    check_root(config, dataset)
    settings = config.datasets[dataset]
    return None if settings.layout == "demo" else try_dataset(config.root(dataset), settings)


def _own_code_and_scores(config: Config) -> None:
    own = config.extensions
    for each in (
        *own.difficulties.values(),
        *own.models.values(),
        *own.pacing.values(),
        *own.routes.values(),
        *own.metrics.values(),
        *own.objectives.values(),
    ):
        if path := getattr(each, "path", None):
            find_module(path.partition(":")[0])
    for name, choice in own.difficulties.items():
        if choice.file and not choice.file.expanduser().is_file():
            raise UserError(f"{choice.file} does not exist. Correct `extensions.difficulties.{name}.file`.")


def check_outside_predictions(config: Config) -> None:
    for name, source in config.extensions.predictions.items():
        key = f"`extensions.predictions.{name}.file`"
        for file in source.file:
            if not file.expanduser().is_file():
                raise UserError(f"{file} does not exist. Correct {key}.")
        for first, second in combinations(source.file, 2):
            if filecmp.cmp(first.expanduser(), second.expanduser(), shallow=False):
                raise UserError(
                    f"{key} lists one run twice: {first} and {second} are identical. Give one file for each seed."
                )


def _decoders() -> None:
    try:
        import gdcm  # noqa: F401
    except ImportError:
        raise UserError("python-gdcm does not load, so compressed DICOM cannot be read. Reinstall it.") from None


def _image_count(config: Config) -> int:
    settings = config.datasets[config.dataset]
    if settings.layout == "demo":
        return 2 * settings.studies
    return len(catalogue_of(config, config.dataset).images)


def _disk(config: Config) -> str | None:
    free = shutil.disk_usage(RESULTS if RESULTS.is_dir() else ".").free
    try:
        images = _image_count(config)
    except UserError:  # the dataset's own check, or its first job, says why
        return "The dataset cannot be read, so its need of disk is unknown."
    needed = images * BYTES_AN_IMAGE + OTHER_BYTES - size_of(RESULTS / config.dataset)
    if free >= needed:
        return None
    return (
        f"{free / 1e9:.1f} GB are free, and all tables of {images:,} images may need {needed / 1e9:.1f} GB more. "
        "`cxr estimate TARGET` gives one target's need."
    )


def _data_checks(config: Config) -> list[Check]:
    teachers = [CHEXPERT for encoder in encoders_of(config).values() if encoder.source == "chexpert"]
    datasets = dict.fromkeys((config.dataset, *config.compare_datasets, *further_datasets(config), *teachers))
    return [
        Check("experiments and tables", partial(check_design, config)),
        *(Check(f"dataset {name}", partial(_read_catalogue, config, name)) for name in datasets),
        Check("outside predictions", partial(check_outside_predictions, config), ("import_predictions",)),
        Check("own models and scores", partial(_own_code_and_scores, config), ("score_difficulty",)),
        Check("DICOM decoders", _decoders),
        Check("disk", partial(_disk, config), ("decode_images",)),
    ]


def _weight_checks(config: Config, variants: Collection[str]) -> list[Check]:
    encoder_rules = ("prepare_backbone", "tune_encoder", "import_head")
    label_rules = ("label_studies", "label_references", "label_predictions")
    checks = []
    for variant, encoder in encoders_of(config).items():
        if variant in variants:
            name = f"encoder weights {encoder.start}" if variant else "encoder weights"
            users = (each for each in experiments_of(config).values() if encoder_variant(config, each) == variant)
            papers = {each.method.paper for each in users}
            paper = papers.pop() if variant and len(papers) == 1 else None
            checks.append(Check(name, partial(check_encoder, config, variant), encoder_rules, paper, downloads=True))
    labeller = partial(check_labeller, config.labeller)
    return [*checks, Check(f"labeller {config.labeller.name}", labeller, label_rules, downloads=True)]


def _check_metric(config: Config, name: str, metric: Metric) -> str | None:
    metric.check(config.scoring)
    if (declared := metric.demands.memory_mb) <= (limit := config.cluster.max_memory_mb):
        return None
    return f"`{name}` declares {declared} MB, but a cluster's job gets {limit} at most. Raise `cluster.max_memory_mb`."


def _metric_checks(config: Config, scored: Iterable[str] | None, experiments: Iterable[Experiment]) -> list[Check]:
    """For the metrics that are scored, those that choose a checkpoint, and rewards."""
    metrics = registered(config.extensions.metrics)
    if scored is None:
        scored = [*config.scoring.metrics, *(name for table in config.tables.values() for name in table.metrics)]
    selected = [str(each.training.selection) for each in experiments]
    selected += [name for each in experiments for name in each.objective.rewarded]
    checks = [
        Check(
            f"metric {name}",
            partial(_check_metric, config, name, metric),
            ("score", "train"),
            downloads=metric.downloads,
        )
        for name in dict.fromkeys([*scored, *selected])
        if (metric := metrics.get(name)) and metric.path
    ]
    if any(name in metrics and metrics[name].labelled for name in selected):
        checks.append(Check("labeller for training", partial(check_labeller, config.labeller), ("train",)))
    return checks


def _method_checks(experiments: Iterable[Experiment]) -> list[Check]:
    """Once for all the experiments that start from the same weights, or are selected by the same score."""
    checks = {}
    for experiment in experiments:
        method, settings = experiment.method, experiment.settings
        selection = str(experiment.training.selection)
        for own in method.checks(settings):
            checks[own.name, method.pretrained(settings)] = Check(
                own.name, own.run, ("train", "generate"), method.paper, own.downloads
            )
        if experiment.images.augment.flip:
            checks["flip", None] = Check("flipped images", lambda: FLIP_WARNING, ("train",), method.paper)
        if experiment.objective.rewarded:
            name = f"rewards of {experiment.name}"
            checks[name, None] = Check(name, partial(check_can_be_tuned, experiment), ("train",), method.paper)
        checks[selection, None] = Check(
            f"selection by {selection}", partial(check_selection, selection), ("train",), method.paper
        )
    return list(checks.values())


def _start_checks(config: Config, experiments: Iterable[Experiment]) -> list[Check]:
    folders = dict.fromkeys(start.folder for each in experiments if (start := each.first_export))
    return [
        Check(f"export {each}", partial(check_export, config, config.dataset, each), ("train",)) for each in folders
    ]


def all_checks(
    config: Config,
    variants: Collection[str] | None = None,
    experiments: Iterable[Experiment] | None = None,
    metrics: Iterable[str] | None = None,
) -> list[Check]:
    """For these encoders, experiments and metrics; by default, for all."""
    experiments = list(experiments_of(config).values() if experiments is None else experiments)
    return [
        *_data_checks(config),
        *_weight_checks(config, encoders_of(config) if variants is None else variants),
        *_method_checks(experiments),
        *_start_checks(config, experiments),
        *_metric_checks(config, metrics, experiments),
        Check("Java", java_warning, ("score",)),
        Check("GPU", partial(check_gpus, config.preset, config.processes_per_run), ("train", "tune_encoder")),
    ]


def opening_line(config: Config, on_cluster: bool) -> str:
    demo = " (generated phantoms, not patients)" if config.datasets[config.dataset].layout == "demo" else ""
    device = "chosen on each node" if on_cluster else ", ".join(gpu_names()) or "cpu"
    return f"Dataset: {config.dataset}{demo}. Preset: {config.preset}. Seeds: {list(config.seeds)}. Device: {device}."
