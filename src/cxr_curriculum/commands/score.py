"""`cxr score` and `cxr compare`: anybody's predictions under one of the scoring protocols."""

import filecmp
import inspect
import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import wraps
from itertools import combinations
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from cxr_curriculum.commands.label import Labeller
from cxr_curriculum.errors import UserError
from cxr_curriculum.evaluation.settings import BertScoreSettings, OwnMetric, Protocol, ScoringSettings, Uncertain
from cxr_curriculum.labelling.settings import LabellerSettings

if TYPE_CHECKING:
    import polars as pl

    from cxr_curriculum.evaluation.score_pairs import ScoreOptions

_CHEXBERT = LabellerSettings()
_DEBRIS_FLAGS = "--strip-debris/--keep-debris"
BETWEEN = Path("vs")
FORMATS = "CSV, Excel, Parquet, JSON, JSON lines or ReXrank's JSON"


def _files(text: str, *names: str) -> Any:
    return typer.Option(*names, help=text, rich_help_panel="Files")


def _bertscore(text: str, **limits: Any) -> Any:
    return typer.Option(help=text, rich_help_panel="BERTScore", **limits)


@dataclass(frozen=True)
class Options:
    """The flags that both commands take."""

    protocol: Annotated[Protocol, typer.Option(help="The tokens and metrics to use.")] = "r2gen"
    metrics: Annotated[
        list[str] | None, typer.Option(help="Further metrics, such as cider,bertscore, or your own module:function.")
    ] = None
    meteor: Annotated[
        bool | None, typer.Option(help="METEOR is slow. It is scored unless --metrics is given without it.")
    ] = None
    labeller: Annotated[Labeller | None, typer.Option(help="Also give the clinical F1 scores.")] = None
    uncertain: Annotated[Uncertain, typer.Option(help="How F1 counts uncertain labels.")] = "negative"
    weights: Annotated[str, typer.Option(help="CheXbert's weights, as for `cxr label`.")] = _CHEXBERT.weights
    bert: Annotated[str, typer.Option(help="CheXbert's vocabulary, as for `cxr label`.")] = _CHEXBERT.bert
    resamples: Annotated[int, typer.Option(min=100, max=100_000, help="Of the bootstrap.")] = 2000
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False
    references: Annotated[Path | None, _files("The references, when they are in a file of their own.")] = None
    id_column: Annotated[str | None, _files("When it is not called id.")] = None
    prediction_column: Annotated[str | None, _files("When it is not called prediction.")] = None
    reference_column: Annotated[str | None, _files("When it is not called reference.")] = None
    patient_column: Annotated[str | None, _files("When it is not called patient_id.")] = None
    encoding: Annotated[str, _files("The files' text encoding.")] = "utf-8-sig"
    strip_debris: Annotated[
        bool | None,
        _files("Remove <s>, [PAD], ## and the like. Default: yes, but not in verbatim and rexrank.", _DEBRIS_FLAGS),
    ] = None
    bertscore_model: Annotated[str | None, _bertscore("A hub name or a folder. Default: roberta-base.")] = None
    bertscore_layer: Annotated[int | None, _bertscore("Default: its authors' choice for the model.", min=0)] = None
    bertscore_rescale: Annotated[bool | None, _bertscore("Rescale with its authors' baseline.")] = None
    bertscore_baseline: Annotated[float | None, _bertscore("Rescale with this baseline.", min=0, max=0.999)] = None
    bertscore_idf: Annotated[bool | None, _bertscore("Weigh tokens by their rarity in the references.")] = None
    bertscore_prefix_space: Annotated[bool | None, _bertscore("As bert-score did under transformers 4.")] = None

    def runs(self, *files: Path) -> "list[pl.DataFrame]":
        from cxr_curriculum.evaluation.reading.prediction_files import ReadOptions, read_runs

        columns = self.id_column, self.reference_column, self.prediction_column, self.patient_column
        reading = ReadOptions(self.encoding, *columns, self.strip_debris, self.protocol)
        return read_runs(list(files), self.references, reading)

    def _settings(self) -> ScoringSettings:
        from cxr_curriculum.evaluation.metrics import REXRANK_BERTSCORE

        usual = REXRANK_BERTSCORE if self.protocol == "rexrank" else BertScoreSettings()
        flags = {name: getattr(self, f"bertscore_{name}") for name in BertScoreSettings.model_fields}
        bertscore = usual.model_copy(update={name: value for name, value in flags.items() if value is not None})
        return ScoringSettings(bertscore=bertscore, uncertain=self.uncertain, resamples=self.resamples)

    def measures(self) -> "ScoreOptions":
        """Whatever is missing for a metric is found here, before any is scored."""
        from cxr_curriculum.evaluation.metrics import check_of_texts, chosen, scorers
        from cxr_curriculum.evaluation.score_pairs import ScoreOptions

        names = [name for given in self.metrics or [] for name in given.replace(",", " ").split()]
        metrics = chosen([name.rpartition(":")[2] for name in names], "--metrics", _own_metrics(names))
        check_of_texts(metrics, "--metrics")
        if not self.labeller and (labelled := [name for name, metric in metrics.items() if metric.labelled]):
            raise UserError(f"{labelled[0]} needs a labeller. Add --labeller chexbert, or --labeller rules.")
        if "meteor_nltk" in metrics and self.protocol != "gitcxr":
            raise UserError("meteor_nltk is GIT-CXR's METEOR. Add --protocol gitcxr, or ask for meteor.")
        settings = self._settings()
        further = scorers(metrics, settings)
        for metric in metrics.values():
            metric.check(settings)
        labeller = self.labeller and LabellerSettings(name=self.labeller.value, weights=self.weights, bert=self.bert)
        meteor = not names or any(name.startswith("meteor") for name in metrics) if self.meteor is None else self.meteor
        return ScoreOptions(self.protocol, labeller or None, meteor, further, settings)


def _own_metrics(names: list[str]) -> dict[str, OwnMetric]:
    """Those given as module:function and, if a name is left that is not built in, those of config.yaml."""
    from pydantic import ValidationError

    from cxr_curriculum.config.reading import project_config
    from cxr_curriculum.evaluation.metrics import METRICS

    try:
        own = {name.rpartition(":")[2]: OwnMetric(path=name) for name in names if ":" in name}
    except ValidationError as error:
        raise UserError(f"--metrics: {error.errors()[0]['input']} is not of the form module:function.") from None
    if all(name in METRICS or ":" in name for name in names) or not Path("config.yaml").is_file():
        return own
    return project_config().extensions.metrics | own


def _with_options(command: Callable[..., None]) -> Callable[..., None]:
    """Shows typer the fields of Options as flags, and hands the command one object."""
    own = [each for each in inspect.signature(command).parameters.values() if each.name != "options"]
    shared = inspect.signature(Options).parameters

    @wraps(command)
    def with_flags(**values: Any) -> None:
        command(options=Options(**{name: values.pop(name) for name in shared}), **values)

    parameters = [each.replace(kind=each.KEYWORD_ONLY) for each in (*own, *shared.values())]
    with_flags.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    with_flags.__annotations__ = {each.name: each.annotation for each in parameters}
    return with_flags


@_with_options
def score(
    options: Options, file: Annotated[Path, typer.Argument(help=f"{FORMATS}, with id, reference and prediction.")]
) -> None:
    """Score predicted reports against their references, with 95% intervals."""
    from cxr_curriculum.evaluation.score_pairs import score_pairs
    from cxr_curriculum.evaluation.uncertainty import TOO_FEW

    scores = score_pairs(options.runs(file)[0], options.measures())
    if options.as_json:
        typer.echo(json.dumps(scores))
        return
    for name, value in scores.items():
        if not name.endswith(("_low", "_high")):
            shown = f"{value:.5f}" if isinstance(value, float) else "-" if value is None else value
            bounds = [f"{scores[end]:.5f}" for end in (f"{name}_low", f"{name}_high") if end in scores]
            typer.echo(f"{name:<12} {shown}" + (f"  ({' to '.join(bounds)})" if bounds else ""))
    if "bleu1_low" not in scores:
        typer.echo(f"{TOO_FEW.capitalize()}.", err=True)


def _sides(files: list[Path]) -> tuple[list[Path], list[Path]]:
    if files.count(BETWEEN) == 1 and BETWEEN not in (files[0], files[-1]):
        sides = files[: files.index(BETWEEN)], files[files.index(BETWEEN) + 1 :]
    elif len(files) == 2 and BETWEEN not in files:
        sides = files[:1], files[1:]
    else:
        raise UserError("Give two files, or each side's seeds with vs between: a0.csv a1.csv vs b0.csv b1.csv.")
    for side in sides:
        for first, second in combinations(filter(Path.is_file, side), 2):
            if filecmp.cmp(first, second, shallow=False):
                raise UserError(
                    f"{first} and {second} are identical. One run given twice on one side would pass for seeds that "
                    "agree. Remove one."
                )
    return sides


@_with_options
def compare(
    options: Options,
    files: Annotated[
        list[Path],
        typer.Argument(
            metavar="A B | A... vs B...", help=f"The baseline's predictions, then the others, a file a seed: {FORMATS}."
        ),
    ],
    out: Annotated[list[Path] | None, typer.Option(help="Also write the table to a .csv, .md or .tex file.")] = None,
) -> None:
    """Compare two files of predictions, or two methods' seeds: each metric's B less A, with an interval and p-value."""
    from cxr_curriculum.evaluation.score_pairs import circumstances, compare_pairs
    from cxr_curriculum.reporting.tables.comparison import Comparison, check_target

    a, b = _sides(files)
    for target in out or []:
        check_target(target, [*a, *b, *filter(None, [options.references])])
    runs, measures = options.runs(*a, *b), options.measures()
    lower = [scorer.name for scorer in measures.metrics if not scorer.higher_is_better]
    metrics, untested = compare_pairs(runs[: len(a)], runs[len(a) :], measures)
    seeds = {"seeds": f"{len(a)} of A, {len(b)} of B"} if len(runs) > 2 else {}
    comparison = Comparison(a, b, metrics, untested, circumstances(runs[0], measures) | seeds, lower)
    for target in out or []:
        comparison.write(target)
    if options.as_json and untested:
        typer.echo(f"{untested.capitalize()}.", err=True)
    typer.echo(json.dumps(metrics) if options.as_json else comparison.markdown().rstrip())
