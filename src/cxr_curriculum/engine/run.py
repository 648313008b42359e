"""What a workflow does on loading its settings, before its first job and after its last."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from cxr_curriculum.config.layers import layered, normalised
from cxr_curriculum.config.model import Config
from cxr_curriculum.config.parsing import parse_pairs, read_settings
from cxr_curriculum.config.reading import load_config
from cxr_curriculum.engine.dag import PlannedJob, first_output, planned_jobs
from cxr_curriculum.engine.resources import allow_resubmissions
from cxr_curriculum.engine.rules import uses_conda
from cxr_curriculum.engine.staleness import retire_copies, warn
from cxr_curriculum.engine.terminal import announce
from cxr_curriculum.errors import stop_on_mistake
from cxr_curriculum.plan.checks import all_checks, opening_line
from cxr_curriculum.plan.hardware import may_have_gpu
from cxr_curriculum.plan.report import withdraw_full_pages
from cxr_curriculum.plan.scores import score_group
from cxr_curriculum.plan.systems import plan_of
from cxr_curriculum.plan.tables import check_design
from cxr_curriculum.runtime.migrations import first_results
from cxr_curriculum.runtime.schema import merged
from cxr_curriculum.runtime.store.entries import Submission

MOST_TABLES = 3  # that are shown in full


def _is_all_text(value: Any) -> bool:
    if isinstance(value, Mapping | list):
        return all(map(_is_all_text, value.values() if isinstance(value, Mapping) else value))
    return isinstance(value, str)


@stop_on_mistake()
def checked_config(workflow: Any) -> Config:
    """Snakemake reads every value nested in `--config` as text, so those settings are read again as they were typed."""
    given = workflow.config_settings
    as_text = {key for key, value in given.config.items() if _is_all_text(value)}
    typed = parse_pairs(setting for setting in given.config_args or () if setting.partition("=")[0] in as_text)
    # Snakemake has merged the layers, so only they show which of a curriculum setting's two names was given last.
    files = sorted(map(Path, workflow.configfiles), key=lambda file: file in given.configfiles)
    curriculum = layered(*map(read_settings, files), merged(given.config, typed)).get("curriculum") or {}
    settings = normalised(merged(workflow.config, typed), check=False)
    config = load_config(merged(settings, {"curriculum": curriculum}))
    if not workflow.output_settings.dryrun:
        withdraw_full_pages(config)
    check_design(config)
    return config


def _preflight(config: Config, due: Sequence[PlannedJob], on_cluster: bool, conda: bool) -> None:
    """Check what these jobs will need, so as to stop before the first if something is missing."""
    runs, scored = ([job["wildcards"] for job in due if job["rule"] == rule] for rule in ("train", "score"))
    variants = {job["wildcards"]["variant"] for job in due if "variant" in job["wildcards"]}
    experiments = [each for run in runs for each in plan_of(config, run["dataset"]).trained[run["system"]]]
    metrics = [
        scorer.name for each in scored for scorer in score_group(config, each["scored"], each["dataset"]).metrics
    ]
    # Without a card, only `paper` is worth a warning. With one, the torch to ask is the jobs' own.
    no_gpu_check = conda if may_have_gpu() else config.preset != "paper"
    elsewhere = {"GPU": on_cluster or no_gpu_check, "Java": conda}
    elsewhere |= {f"metric {name}": conda for name in config.extensions.metrics}
    rules = {job["rule"].removesuffix("_locally") for job in due}
    for check in all_checks(config, variants, experiments, metrics):
        if rules.intersection(check.rules) and not elsewhere.get(check.name) and (warning := check.run()):
            warn(warning)


@stop_on_mistake()
def start(workflow: Any, config: Config) -> None:
    planned = list(planned_jobs(workflow.dag).values())
    due = [job for job in planned if job["due"]]
    announce(opening_line(config, workflow.non_local_exec))
    _preflight(config, due, workflow.non_local_exec, uses_conda(workflow))
    if first_results.take_over():
        warn(
            "results/ is from an earlier release. Nothing in it is lost, but its runs are trained again unless you "
            "first accept them: stop, run `cxr keep` with the same settings, and start again."
        )
    for job in due:
        Submission(job["lineage"], job["forced"]).save(first_output(job))
    allow_resubmissions(workflow, config)
    retire_copies(planned, str(config.work_folder(config.dataset)))
    runs = [job["due"] for job in planned if job["rule"] == "train"]
    to_train = f" Runs to train, or to take from the store: {sum(runs)}." if any(runs) else ""
    jobs = "1 job" if len(due) == 1 else f"{len(due)} jobs"
    announce(f"Plan: {jobs}.{to_train} --dry-run lists them.", jobs=len(due), current_runs=runs.count(False))


def table_lines(markdown: str) -> list[str]:
    """The title, the measured figures, and the notes on how to read them. The file has the rest."""
    head, *sections = markdown.split("\n## ")
    shown = [*head.splitlines(), *(sections[0].splitlines()[1:] if sections else ())]
    notes = [line for section in sections[1:] for line in section.splitlines() if line.startswith("- ")]
    return [line.removeprefix("# ") for line in (*shown, *notes) if line]


def _shown(targets: Iterable[str]) -> Iterator[str]:
    asked = (Path(file).with_suffix(".md") for file in targets if Path(file).parent.name == "tables")
    tables = [file for file in dict.fromkeys(asked) if file.exists()]
    for file in tables:
        if len(tables) <= MOST_TABLES:
            yield from ["", *table_lines(file.read_text(encoding="utf-8"))]
        yield f"In full: {file.absolute()}"


def finish(workflow: Any, succeeded: bool) -> None:
    """Show the tables that were asked for, by name or through a rule such as `cmcl`."""
    gathered = [file for job in workflow.dag.targetjobs if not job.output for file in job.input]
    lines = _shown([*workflow.dag.targetfiles, *gathered]) if succeeded else ()
    announce("\n".join(lines), succeeded=succeeded)
