"""What report.html and report_shareable.html show.

Tables and figures that are wanted are the rule's inputs. Those that are merely found are not, since a stale one would
then start its trainings: their digests are in the rule's param, so that the page still follows them.
"""

import hashlib
import json
import re
from collections.abc import Collection, Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

from cxr_curriculum.config.model import Config
from cxr_curriculum.config.reading import load_config
from cxr_curriculum.encoder.settings import RESNET
from cxr_curriculum.errors import UserError, stop_on_mistake
from cxr_curriculum.evaluation.metrics import registered
from cxr_curriculum.labelling.settings import LabellerSettings
from cxr_curriculum.pipeline.figures import CMCL_FIGURES, EXTREMES, GIT_EXAMPLES, GIT_FIGURES, LABEL_MIX
from cxr_curriculum.plan import figures
from cxr_curriculum.plan.curves import has_curves
from cxr_curriculum.plan.encoder import describe_backbone, encoder_kind
from cxr_curriculum.plan.experiments import BASELINE_MODEL, with_cmcl
from cxr_curriculum.plan.ingest import pixel_shards
from cxr_curriculum.plan.scores import MAIN_TABLES, table_plan
from cxr_curriculum.plan.shipped import shipped
from cxr_curriculum.plan.systems import plan_of
from cxr_curriculum.plan.tables import tables_of
from cxr_curriculum.reporting.pages.report.plan import SHAREABLE_MARK, ExampleFiles, Item, ReportPlan, RunFiles
from cxr_curriculum.reporting.tables.plan import COMPARISONS, TablePlan
from cxr_curriculum.runtime.store.entries import settings_agree
from cxr_curriculum.training.provenance import flattened

DEFAULT = (*MAIN_TABLES, *CMCL_FIGURES)  # for a project with no tables of its own
EXAMPLE_SYSTEMS = 3
# What the Snakefile's named targets build, besides what the page always has.
_OF_TARGET = {
    "cmcl": DEFAULT,
    "cmcl_models": ("table1", "table2"),
    "gitcxr": ("gitcxr_table1", "gitcxr_table2", "gitcxr_table3", GIT_EXAMPLES, *GIT_FIGURES),
    "beyond": ("beyond", "best_controls", LABEL_MIX),
    "baselines": ("baselines",),
    "findings": ("told_findings", "best_by_finding"),
}
_CONTROLS = {
    "constant": "One common training report, given for every study.",
    "random": "A training report drawn at random.",
    "nearest": "The report of the most similar training image.",
}
_PAIR = f"(?:{figures.PAIR_PATTERN})"
_PLOTS = [name for name in CMCL_FIGURES if name not in EXTREMES]
# Only what is listed here as holding no text, image or id of a study reaches a shareable page.
_AGGREGATE_FIGURES = re.compile(
    "|".join([*_PLOTS, LABEL_MIX, f"{_PAIR}_figure[34]", r"(?!extremes_|attention_)[\w-]+_(curve|validation|schedule)"])
)
_STUDY_TABLES = re.compile(f"{_PAIR}_examples")
_STUDY_FIGURES = re.compile(r"(extremes|attention)_[\w.-]+(?<!\.paper)")


def _aggregate_tables(config: Config) -> re.Pattern[str]:
    return re.compile("|".join(map(re.escape, [*tables_of(config), "table3"])))


def _is_known(config: Config, name: str) -> bool:
    kinds = (_aggregate_tables(config), _AGGREGATE_FIGURES, _STUDY_TABLES, _STUDY_FIGURES)
    return any(kind.fullmatch(name) for kind in kinds)


def _wanted(config: Config, dataset: str, targets: Collection[str]) -> list[str]:
    """The tables and figures that the page waits for, which include those asked for in the same command."""
    for name in config.report.include:
        if not _is_known(config, name):
            raise UserError(
                f"`report.include` names `{name}`, which is no table or figure. Give a file's name without folder "
                "or suffix, such as table1 or gitcxr_figure3."
            )
    roots = [config.work_folder(dataset)] + ([Path("results")] if dataset == config.dataset else [])
    asked = sorted(
        Path(target).stem.removesuffix(".paper").removesuffix(".comparisons")
        for target in targets
        if Path(target).parent.parent in roots
    )
    asked += [name for target, names in _OF_TARGET.items() if target in targets for name in names]
    names = [*(config.tables or DEFAULT), *config.report.include, *(name for name in asked if _is_known(config, name))]
    names += [f"{name}_curve" for name in config.tables if has_curves(config, name)]
    # One job draws both of a pair's figures.
    twins = [name[:-1] + number for name in names if name.endswith(("_figure3", "_figure4")) for number in "34"]
    return list(dict.fromkeys(twins + names))


def _items(config: Config, folder: Path, suffix: str, kind: re.Pattern[str], wanted: Collection[str]) -> list[Item]:
    """The user's own and the main results, then the rest of CMCL's, then GIT-CXR's."""
    items = [Item(folder / f"{name}{suffix}") for name in wanted if kind.fullmatch(name)]
    found = [
        path for path in sorted(folder.glob(f"*{suffix}")) if kind.fullmatch(path.stem) and path.stem not in wanted
    ]
    items += [Item(path, hashlib.sha256(path.read_bytes()).hexdigest()[:16]) for path in found]
    first = {name: place for place, name in enumerate([*config.tables, *DEFAULT])}
    return sorted(items, key=lambda item: (first.get(item.name, len(first)), item.name.startswith("git"), item.name))


def _systems(config: Config, dataset: str, tables: Iterable[str]) -> list[str]:
    plans = [
        each for name in tables if name in tables_of(config) for each in table_plan(config, name, dataset).datasets
    ]
    return list(dict.fromkeys(row.system for each in plans if each.name == dataset for row in each.rows))


def _is_trained(config: Config, dataset: str, system: str) -> bool:
    """Whether its run was made with the present settings and code, so that using it does not train it again."""
    plan, seed = plan_of(config, dataset), config.seeds[0]
    provenance = config.work_folder(dataset) / "runs" / system / f"seed{seed}" / "provenance.json"
    if not provenance.is_file():
        return False
    stored = json.loads(provenance.read_bytes())
    present = json.loads(plan.recipes[plan.run_file(system, "weights.safetensors")].spec(seed))
    same_code = stored.get("kept", stored)["code_digest"] == present["code"]
    told = {"curriculum": present["values"]["curriculum"]} | stored["settings"]  # a baseline's names none
    return same_code and settings_agree(told, present["values"], present["defaults"])


def _attention_figures(config: Config, dataset: str, wanted: Iterable[str]) -> list[str]:
    """One for each attention model that is trained, or that a wanted table will train."""
    coming, names = _systems(config, dataset, wanted), []
    for model in (name for name in figures.attention_systems(config) if with_cmcl(name) in shipped("experiments")):
        ready = [each for each in (model, with_cmcl(model)) if each in coming or _is_trained(config, dataset, each)]
        names += [f"attention_{system}" for system in ready[:1]]
    return names


def _runs(config: Config, dataset: str, tables: Iterable[str]) -> list[RunFiles]:
    work, trained = config.work_folder(dataset), plan_of(config, dataset).trained
    return [
        RunFiles(
            system, seed, work / "runs" / system / f"seed{seed}", figures.duration_file(config, dataset, system, seed)
        )
        for system in _systems(config, dataset, tables)
        if system in trained
        for seed in config.seeds
    ]


def meaning_of(config: Config, dataset: str, system: str) -> str:
    """A sentence that tells a reader what a table's row is."""
    if system.startswith("control-"):
        return _CONTROLS[system.split("-")[1]]
    experiment = plan_of(config, dataset).systems[system].experiment
    if experiment is None:
        return "Predictions that were made elsewhere."
    curriculum, route = experiment.curriculum, experiment.curriculum.chosen_route
    scores, direction = "+".join(curriculum.scores), "hardest first" if curriculum.reverse else ""
    order = ", ".join(filter(None, [scores, "" if route == "single" else f"{route} route", direction]))
    said = f"The model {experiment.model} with " + (f"a curriculum ({order})" if route else "no curriculum")
    said += f", started from {experiment.init_from.name}" if experiment.init_from else ""
    said += f", rewarded on {' and '.join(experiment.rewarded)}" if experiment.rewarded else ""
    if experiment.name in config.experiments or experiment.cell:
        said += ", and your own settings"
    return f"{said}, given other studies' images." if system.endswith(".shuffled") else f"{said}."


def _stand_ins(config: Config, dataset: str, systems: Iterable[str]) -> dict[str, str]:
    """The parts that were used in place of the papers' own."""
    encoder, known = config.encoder, plan_of(config, dataset).systems
    parts: dict[str, str] = {}
    if config.labeller.name != LabellerSettings().name:  # the default is the papers'
        parts["labeller"] = config.labeller.name
    if (encoder.source, encoder.depth, encoder_kind(config, encoder).path) != ("chexpert", "all", RESNET):
        parts["encoder"] = describe_backbone(encoder)
    experiments = [experiment for system in systems if (experiment := known[system].experiment)]
    if models := {each.model for each in experiments if getattr(each.settings, "weights", "") is None}:
        parts["model"] = f"{', '.join(sorted(models))} trained from scratch, not from the pretrained weights"
    return parts


def _scoring(config: Config, dataset: str, shareable: bool) -> dict[str, Any]:
    """The settings behind the scores that no run records. A table's notes give the variant of BERTScore."""
    data = config.datasets[dataset]
    own = {} if shareable else data.model_dump(mode="json", exclude_defaults=True)  # `exclude` lists studies' ids
    return {
        "seeds": config.seeds,
        "datasets": {dataset: {"layout": data.layout} | own},
        "labeller": {"name": config.labeller.name}
        | config.labeller.used.model_dump(mode="json", exclude_defaults=True),
        "scoring": config.scoring.model_dump(mode="json", exclude={"bertscore", "metrics"}),
    }


def _public() -> list[str]:
    """The names of weights that we ship as settings, which are on the hub and so tell nothing of this machine."""
    presets = (flattened(load_config({"preset": name}).model_dump(mode="json")) for name in ("paper", "cpu"))
    return sorted({value for settings in presets for key, value in settings.items() if key.endswith("weights")})


def _example_files(config: Config, dataset: str, wanted: Collection[str]) -> ExampleFiles:
    work, known = config.work_folder(dataset), plan_of(config, dataset).systems
    systems: tuple[str, ...] = BASELINE_MODEL, figures.FULL_CMCL
    if own := _systems(config, dataset, config.tables):
        own.sort(key=lambda system: system not in plan_of(config, dataset).trained)
        alike = [system for system in own if known[system].family == known[own[0]].family]
        systems = tuple(alike[:EXAMPLE_SYSTEMS])
    return ExampleFiles(
        count=config.report.examples,
        normal_words=config.curriculum.difficulty.normal_words,
        test=work / "examples" / known[systems[0]].family / "test.parquet",
        predictions=list(zip(systems, figures.first_predictions(config, dataset, systems), strict=True)),
        scored=_items(config, work / "tables", ".parquet", _STUDY_TABLES, wanted),
        images=work.parent / "images.parquet",
        shards=[Path(shard) for shard in pixel_shards(config, dataset)],
    )


def _bare(plan: TablePlan) -> TablePlan:
    """Without what the page reads from the table itself."""
    return replace(plan, datasets=[replace(part, rows=[], shared={}) for part in plan.datasets])


@stop_on_mistake()
def report_plan(config: Config, dataset: str, targets: Collection[str] = (), shareable: bool = False) -> ReportPlan:
    """All that the report shows, given the `targets` of the command line."""
    work, wanted = config.work_folder(dataset), _wanted(config, dataset, targets)
    shareable = shareable or config.report.shareable
    tables = _items(config, work / "tables", ".md", _aggregate_tables(config), wanted)
    drawn = _items(config, work / "figures", ".png", _AGGREGATE_FIGURES, wanted)
    if not shareable:
        wanted = list(dict.fromkeys(wanted + _attention_figures(config, dataset, wanted)))
        drawn += _items(config, work / "figures", ".png", _STUDY_FIGURES, wanted)
    names = [table.name for table in tables]
    plans = [table_plan(config, name, dataset) for name in names if name in tables_of(config)]
    plans.sort(key=lambda plan: plan.name not in (*config.tables, "controls"))  # these answer all three questions
    parts = [part for plan in plans for part in plan.datasets]
    return ReportPlan(
        origin=figures.origin_of(config, dataset),
        tables=tables,
        figures=drawn,
        runs=_runs(config, dataset, names),
        examples=None if shareable else _example_files(config, dataset, wanted),
        shareable=shareable,
        compared=list(map(_bare, plans)),
        on_errors_page=[] if shareable else _systems(config, dataset, config.tables or ["controls"]),
        meanings={row.system: meaning_of(config, part.name, row.system) for part in parts for row in part.rows},
        definitions={each.title: each.definition for each in registered(config.extensions.metrics).values()},
        source=work.parent / "catalogue" / "source.json",
        stand_ins=_stand_ins(config, dataset, _systems(config, dataset, names)),
        settings=_scoring(config, dataset, shareable),
        public=_public() if shareable else [],
    )


def withdraw_full_pages(config: Config) -> None:
    """With `report.shareable`, a full page must not wait under that name for a build that may fail."""
    if config.report.shareable:
        for page in (Path("results/report.html"), config.work_folder(config.dataset) / "report.html"):
            if page.is_file() and SHAREABLE_MARK.encode() not in page.read_bytes():
                page.unlink(missing_ok=True)


def report_inputs(config: Config, plan: ReportPlan) -> list[str]:
    wanted_tables = [table for table in plan.tables if table.found_digest is None]
    files = [plan.source, *(table.path.with_suffix(suffix) for table in wanted_tables for suffix in (".md", ".csv"))]
    files += [table.path.with_suffix(COMPARISONS) for table in wanted_tables if table.name in tables_of(config)]
    files += [config.work_folder(plan.origin.dataset) / "errors.html"] if plan.on_errors_page else []
    files += [file for figure in plan.figures if figure.found_digest is None for file in (figure.path, figure.narrow)]
    for run in _runs(config, plan.origin.dataset, [table.name for table in wanted_tables]):
        files.append(run.folder / "provenance.json")
        files += [run.folder / "trace.parquet", run.duration] if run.duration else []
    if examples := plan.examples:
        files += [examples.test, examples.images, *examples.shards, *(path for _, path in examples.predictions)]
        files += [table.path for table in examples.scored if table.found_digest is None]
    return [str(file) for file in dict.fromkeys(files)]
