"""Every key of config.yaml, with its type and its default, which is that of the preset `paper`."""

from functools import cached_property
from pathlib import Path
from typing import Annotated

from pydantic import BeforeValidator, Field, NonNegativeFloat, NonNegativeInt, PositiveInt

from cxr_curriculum.config.sections import ClusterSettings, Extensions, RawExperiments, TableSettings
from cxr_curriculum.curriculum.settings import CurriculumDefaults
from cxr_curriculum.data.imaging.settings import ImageSettings
from cxr_curriculum.data.selection.settings import DataSettings
from cxr_curriculum.data.settings import AnyDataset
from cxr_curriculum.encoder.settings import EncoderSettings
from cxr_curriculum.errors import UserError
from cxr_curriculum.evaluation.settings import ScoringSettings
from cxr_curriculum.labelling.settings import LabellerSettings
from cxr_curriculum.methods.consensus.settings import BestSettings
from cxr_curriculum.methods.git.settings import GitSettings
from cxr_curriculum.methods.lstm.settings import LstmMethodSettings
from cxr_curriculum.methods.transformer.settings import R2GenCmnSection, R2GenSection
from cxr_curriculum.methods.vlm.settings import VlmSettings
from cxr_curriculum.methods.warm_start.settings import WarmStartSection
from cxr_curriculum.reporting.pages.errors.settings import ExampleFigure
from cxr_curriculum.reporting.pages.report.settings import ReportSettings
from cxr_curriculum.reporting.pages.review.settings import ReviewSettings
from cxr_curriculum.reporting.pages.suspects.settings import SuspectSettings
from cxr_curriculum.reporting.tracking.settings import TrackingSettings
from cxr_curriculum.runtime.schema import Hardware, Name, Section, listed

DEMO_ROOT = Path("results/demo/raw")


class Config(Section):
    dataset: Name = "demo"  # `demo`, `iu_xray`, `mimic_cxr`, `chexpert_plus`, or a name under `datasets`
    data_dir: Path | None = None  # the folder that holds `iu_xray/`, `mimic_cxr/` and the other downloads
    preset: str = "paper"  # `paper`, `cpu`, `demo` or your own file; if unset, the demo dataset takes `demo`
    # Each experiment is trained once with each seed.
    seeds: Annotated[tuple[NonNegativeInt, ...], BeforeValidator(listed), Field(min_length=1)] = (0, 1, 2)
    # The datasets of Tables 1 and 2; empty means `dataset` alone.
    compare_datasets: Annotated[tuple[Name, ...], BeforeValidator(listed)] = ()
    checkpoint_seconds: NonNegativeFloat = 120  # seconds between saves of a training; more if saving is slow
    processes_per_run: Hardware[PositiveInt] = 1  # processes of one training, each on a GPU of its own
    cluster: ClusterSettings = ClusterSettings()  # what a job may ask of a scheduler
    datasets: dict[Name, AnyDataset]  # where each dataset is, and how it is read
    labeller: LabellerSettings = LabellerSettings()  # turns reports into the 14 observations
    encoder: EncoderSettings = EncoderSettings()  # the image encoder and its 14-way head
    images: ImageSettings = ImageSettings()  # the images' size and augmentation, for every experiment
    data: DataSettings = DataSettings()  # which studies every experiment learns from
    curriculum: CurriculumDefaults = CurriculumDefaults()  # defaults for every experiment's curriculum
    cmcl: LstmMethodSettings = LstmMethodSettings()  # CMCL's LSTM models
    git: GitSettings = GitSettings()  # GIT-CXR's transformer
    r2gen: R2GenSection = R2GenSection()  # R2Gen, and `transformer`, which is R2Gen without its memory
    r2gen_cmn: R2GenCmnSection = R2GenCmnSection()  # R2GenCMN
    warm_start: WarmStartSection = WarmStartSection()  # CvT2DistilGPT2's recipe, for any encoder and language model
    best: BestSettings = BestSettings()  # our own recipe
    vlm: VlmSettings = VlmSettings()  # a pretrained vision-language model, tuned with LoRA
    experiments: RawExperiments = Field(default_factory=dict)  # your own experiments, by name
    tables: dict[str, TableSettings] = Field(default_factory=dict)  # your own tables, by name
    scoring: ScoringSettings = ScoringSettings()  # metrics and their intervals
    report: ReportSettings = ReportSettings()  # the HTML report
    example_figures: dict[Name, ExampleFigure] = Field(default_factory=dict)  # figures of chosen test studies, by name
    review: ReviewSettings = ReviewSettings()  # the blind comparison by clinicians
    suspect_pairs: SuspectSettings = SuspectSettings()  # the search for reports that belong to another image
    tracking: Hardware[TrackingSettings] = TrackingSettings()  # where runs are logged, beside results/
    extensions: Extensions = Extensions()  # your own code and predictions, by name

    def __hash__(self) -> int:
        """So that what is planned from a configuration can be cached."""
        return self._hash

    @cached_property
    def _hash(self) -> int:
        return hash(repr(self))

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
