"""The half of a method that needs no torch: its settings, what it reads, and how studies become its examples.

The other half is a `training.protocol.ReportModel`, named here by its import path.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, Literal

from pydantic import BaseModel, PositiveInt, SerializeAsAny

from cxr_curriculum.curriculum.settings import DifficultySettings, Score
from cxr_curriculum.data.imaging.settings import ImageSettings
from cxr_curriculum.runtime.demands import Device
from cxr_curriculum.runtime.schema import Section, part_of
from cxr_curriculum.training.settings import SearchSettings, TrainingSettings

# What the pipeline can give. The first have a row for each image, and only those are there at test time.
IMAGE_NEEDS = ("pooled", "regions", "grids", "pixels", "radiographs")
ENCODER_NEEDS = ("pooled", "regions", "grids", "probabilities", "backbone")
LARGE_LAYOUTS = ("mimic_cxr", "chexpert_plus")
TOWER = "tower"  # a method's own features of the images: see `Prepared`


class ExampleSettings(Section):
    # An example is a study's pair of images, or each image; null means `single` on MIMIC-CXR and CheXpert Plus.
    images: Literal["pair", "single"] | None = None
    # Rarer words are left out of the vocabulary; null means 10 on MIMIC-CXR and CheXpert Plus, else 3.
    min_word_count: PositiveInt | None = None

    def on(self, layout: str) -> "ExampleSettings":
        """With CMCL's defaults filled in: MIMIC-CXR's for a large dataset, else IU X-Ray's."""
        large = layout in LARGE_LAYOUTS
        return ExampleSettings(
            images=self.images or ("single" if large else "pair"),
            min_word_count=self.min_word_count or (10 if large else 3),
        )


def recipe_defaults(section: Mapping[str, Any], sections: Mapping[str, Any]) -> dict[str, Any]:
    """The `defaults` of a published recipe whose section names its own encoder and that encoder's rate."""
    own = dict(section)
    if (own["encoder"] or sections["encoder"])["train"] == "none":
        own["training"] = own["training"] | {"rates": own["training"]["rates"] | {"encoder": None}}
    if own["encoder"]:  # it starts from those weights as they are, without a tuning on labels
        own["encoder"] = own["encoder"] | {"kind": None, "source": "own", "depth": "head", "checkpoint": None}
    # Unless it names its own, an example has the LSTMs' images, so that they can be tested against each other.
    images = own["examples"]["images"] or sections["cmcl"]["examples"]["images"]
    return own | {"examples": own["examples"] | {"images": images}}


class MethodSettings(Section):
    """Subclass this for a method's own keys."""

    examples: ExampleSettings = ExampleSettings()  # how studies become examples
    training: TrainingSettings = TrainingSettings()  # the training loop
    search: SearchSettings = SearchSettings()  # decoding


class ExampleSet(BaseModel, frozen=True):
    """`function(studies, images, **values)` gives the examples of all splits, and the studies left out."""

    name: str  # of their folder. Systems with the same examples can be tested against each other.
    function: str
    values: dict[str, Any] | SerializeAsAny[BaseModel] = {}  # a job gets either as a dict
    protocol: str = "r2gen"  # by which their reports are scored


@dataclass(frozen=True)
class Prepared:
    """A file that `function(inputs, output, **values)` makes before training, for all runs that ask for the same.

    In `path`, `{examples}` is the examples' folder, `{variant}` tells apart those of other settings, and with
    `{seed}` the function also gets the run's `seed`. One that takes a `workspace` gets a folder that outlasts a kill.

    The file called TOWER is an array with a row for each image. It is there at test time too, but not in an export.
    """

    path: str
    function: str
    needs: tuple[str, ...] = ("train",)  # train, val, studies, labels, one of IMAGE_NEEDS, or an earlier such file
    values: Mapping[str, Any] | BaseModel = field(default_factory=dict)
    pretrained: "Pretrained | None" = None
    device: Device = "cpu"  # what its job asks of a scheduler


@dataclass(frozen=True)
class Pretrained:
    """Weights in a folder or on the hub. Their content or revision enters the fingerprint."""

    source: str
    filenames: tuple[str, ...]


@dataclass(frozen=True)
class Check:
    name: str
    run: Callable[[], str | None]  # raises UserError, or returns a warning, or returns None
    downloads: bool = False  # so `cxr fetch` runs it


class Method:
    """A subclass names its `model`, and overrides what else differs. `settings` is always of its own `Settings`."""

    model: str  # the import path of a ReportModel
    Settings: ClassVar[type[Section]] = MethodSettings
    paper: ClassVar[str | None] = None  # for `cxr check --paper`
    d4_judge: ClassVar[str | None] = None  # the model whose loss is d4, if not this one
    describes_itself: ClassVar[bool] = False  # tables name the model, not the encoder, even where it reads that
    # Keys that a run may set otherwise than the stage that it starts from, as its weights do not depend on them.
    free_between_stages: ClassVar[tuple[str, ...]] = ("dropout",)
    has_stand_ins: ClassVar[bool] = False  # tables name the model beside the encoder

    def defaults(self, sections: Mapping[str, Any]) -> dict[str, Any]:
        """Its settings before an experiment's own, from the sections of config.yaml and the preset.

        A published recipe may include keys of `encoder` and `images`.
        """
        return {}

    def examples(self, settings: Any, layout: str) -> ExampleSet:
        """By default CMCL's: a study's images, with its findings as the `reference` and as `sentences` of words."""
        images = settings.examples.on(layout).images
        function = "cxr_curriculum.methods.lstm.examples:cmcl_examples"
        return ExampleSet(name="cmcl", function=function, values={"per_example": images})

    def family(self, settings: Any, layout: str) -> ExampleSet:
        """The examples that it is scored on. Its own may add columns, but have their ids and references."""
        return self.examples(settings, layout)

    def needs(self, settings: Any) -> tuple[str, ...]:
        """Some of IMAGE_NEEDS, and `labels` for the training studies' 14 observations."""
        return ("pooled",)

    def grid_stage(self, settings: Any) -> int | None:
        """The stage of the encoder that `grids` are taken from."""
        return None

    def augments(self, settings: Any) -> bool:
        """Whether its model applies `images.augment` to the `pixels` that it reads. Features need no such help."""
        return False

    def seeing(self, settings: Any, images: ImageSettings) -> Any:
        """Its settings under the experiment's `images`, for a model that reads `pixels` of side `side_before_crop`."""
        return settings

    def cannot_sample(self, settings: Any) -> str | None:
        """If it cannot be tuned on rewards, the end of a sentence that says why, and a remedy."""
        return None

    def loads(self, settings: Any) -> tuple[str, ...]:
        """Import paths that its model loads by name under these settings. Editing them reruns only such runs."""
        return ()

    def parts(self, settings: Any) -> tuple[str, ...] | None:
        """The names of its model's `parts` that learn. With None, `training.rates` is checked only in the job."""
        return None

    def prepared(self, settings: Any, layout: str) -> dict[str, Prepared]:
        """Further inputs of its training, by name."""
        return {}

    def pretrained(self, settings: Any) -> Pretrained | None:
        return None

    def memory_mb(self, settings: Any) -> int:
        """The memory that its weights take, which a job that loads them adds to its request on a cluster."""
        return 0

    def blueprint(self, settings: Any, difficulty: DifficultySettings) -> Any:
        """What the model's `untrained` is given, as a dict. A setting left out here retrains nothing when it changes.

        Return a pydantic model, so that a field which you add later retrains nothing while it is at its default.
        """
        return part_of(settings, *(name for name, _ in settings if name not in MethodSettings.model_fields))

    def training(self, settings: Any) -> TrainingSettings:
        return settings.training

    def search(self, settings: Any) -> SearchSettings:
        return settings.search

    def lengths(self, settings: Any) -> Score:
        """Each report's length in the model's own tokens, for the length curriculum."""
        return Score(path="cxr_curriculum.curriculum.difficulty:token_counts")

    def checks(self, settings: Any) -> list[Check]:
        """What must be in place before it trains."""
        return []

    def miniature(self, folder: Path) -> dict[str, Any]:
        """For `cxr selftest`: an experiment's keys with which it learns four reports in 100 quick steps.

        Nothing is downloaded there, so a method that starts from pretrained weights writes tiny ones into `folder`.
        """
        return {}

    def card(self, settings: Any) -> dict[str, Any]:
        """For an export: whether it reads a `context` or a `prior` study, and its `framing` and `decoding`."""
        return {
            "context": False,
            "framing": "squashed to a square for the encoder",
            "decoding": f"beam size {self.search(settings).beam_size}",
        }
