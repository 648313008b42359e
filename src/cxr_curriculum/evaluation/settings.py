"""How predictions are scored and tabulated."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, NonNegativeInt, PositiveInt, model_validator

from cxr_curriculum.runtime.demands import Demands
from cxr_curriculum.runtime.schema import ImportPath, Section

NLG_SELECTION = "cxr_curriculum.evaluation.gitcxr"
Protocol = Literal["r2gen", "coco", "verbatim", "gitcxr", "rexrank"]
Uncertain = Literal["negative", "positive"]


def listed(names: object) -> object:
    """`cider` and `cider,bertscore` mean lists."""
    return names.replace(",", " ").split() if isinstance(names, str) else names


class ShortenedReferences(Section):
    """R2Gen's own references, at its values for IU X-Ray."""

    max_tokens: PositiveInt = 60  # references are cut to this length; for MIMIC-CXR, R2Gen uses 100
    min_word_count: PositiveInt = 3  # words that are rarer in training are masked; for MIMIC-CXR, R2Gen uses 10


class BertScoreSettings(Section):
    model: str = "FacebookAI/roberta-base"  # a hub name or a folder
    layer: NonNegativeInt | None = None  # the layer to compare; null means the one that BERTScore's authors chose
    rescale: bool = False  # rescale, so that unrelated sentences score about 0
    # What unrelated sentences score before rescaling; null means the authors' figure.
    baseline: Annotated[float, Field(lt=1)] | None = None
    idf: bool = False  # weigh tokens by their rarity among the references
    prefix_space: bool = False  # give RoBERTa's first word a space, as bert-score did under transformers 4


class OwnMetric(Demands):
    """A function from references and predictions, two lists of texts, to one number for each report."""

    path: ImportPath  # `module:function`, from references and predictions to a number for each report
    higher_is_better: bool = True  # false if lower scores are better
    definition: str = ""  # how the HTML report explains it

    @model_validator(mode="before")
    @classmethod
    def _path_alone(cls, value: object) -> object:
        return {"path": value} if isinstance(value, str) else value


class Scorer(Section):
    """A metric as a job is told of it, so that no job's code includes the registry or another metric."""

    name: str
    path: ImportPath  # called with the references, the predictions and the `options`
    options: dict[str, Any] = Field(default_factory=dict)
    higher_is_better: bool = True
    tokenised: bool = False  # reads the protocol's tokens, joined by spaces, instead of the texts as written
    pairwise: bool = False  # a report's score depends on no other report, so each distinct pair is scored once
    whole_set: bool = False  # gives one number for all the reports, so it can only choose checkpoints
    variant: str | None = None  # what a table says of how it was computed
    loads: tuple[str, ...] = ()  # further modules that the function loads by name

    @property
    def modules(self) -> list[str]:
        return [self.path.partition(":")[0], *self.loads]


# What a training is told to choose its checkpoint by: a paper's own score, or any metric from `metrics.selection`.
PAPER_SELECTIONS = ("bleu4", "nlg", "nlg_without_meteor")
Selection = str | Scorer


def selection_modules(selection: Selection) -> list[str]:
    """What `validation_scores` loads by name."""
    if isinstance(selection, Scorer):
        return selection.modules
    return [] if selection == "bleu4" else [NLG_SELECTION]


class ScoringSettings(Section):
    # Further metrics for every table, such as `cider` or `bertscore`.
    metrics: Annotated[tuple[str, ...], BeforeValidator(listed)] = ()
    bertscore: BertScoreSettings = BertScoreSettings()  # options of BERTScore
    uncertain: Uncertain = "negative"  # how F1 counts an uncertain label
    resamples: Annotated[int, Field(ge=100, le=100_000)] = 2000  # resamples of the bootstrap
    r2gen_references: ShortenedReferences | None = None  # shorten references as R2Gen does; null keeps them whole
