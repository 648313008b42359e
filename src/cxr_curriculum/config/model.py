"""Every key of config.yaml, with its type and its default, which is that of the preset `paper`."""

from pathlib import Path
from typing import Annotated

from pydantic import BeforeValidator, Field, NonNegativeFloat, NonNegativeInt, PositiveInt

from cxr_curriculum.config.sections import ClusterSettings, Extensions, RawExperiments, TableSettings
from cxr_curriculum.curriculum.settings import CurriculumDefaults
from cxr_curriculum.data.settings import AnyDataset
from cxr_curriculum.encoder.settings import EncoderSettings
from cxr_curriculum.errors import UserError
from cxr_curriculum.evaluation.settings import ScoringSettings
from cxr_curriculum.labelling.settings import LabellerSettings
from cxr_curriculum.methods.consensus.settings import BestSettings
from cxr_curriculum.methods.git.settings import GitSettings
from cxr_curriculum.methods.lstm.settings import LstmMethodSettings
from cxr_curriculum.methods.vlm.settings import VlmSettings
from cxr_curriculum.reporting.pages.report.settings import ReportSettings
from cxr_curriculum.reporting.pages.review.settings import ReviewSettings
from cxr_curriculum.runtime.schema import Hardware, Name, Section, listed

DEMO_ROOT = Path("results/demo/raw")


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
    curriculum: CurriculumDefaults = CurriculumDefaults()
    cmcl: LstmMethodSettings = LstmMethodSettings()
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
