"""The files that an experiment reads, and the jobs that make them: examples, features, and what a method prepares."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from cxr_curriculum.config.messages import nearest
from cxr_curriculum.config.model import Config
from cxr_curriculum.errors import UserError
from cxr_curriculum.methods.interface import ENCODER_NEEDS, IMAGE_NEEDS, ExampleSet
from cxr_curriculum.plan.encoder import encoder_variant, encoders_of
from cxr_curriculum.plan.experiments import Experiment
from cxr_curriculum.plan.images import encoder_kind, encoder_stored_size, pixel_files
from cxr_curriculum.plan.ingest import pixel_shards
from cxr_curriculum.plan.recipes import Recipe, Recipes

Files = dict[str, Any]  # a path, or a list of them, by name
_FEATURE_FILES = {
    "pooled": "embeddings.npy",
    "regions": "regions.npy",
    "grids": "grids{variant}.npy",
    "maps": "maps.npy",
}


class Sources:
    """The jobs on one dataset that come before any training. Asking for a file's path adds its job to `recipes`.

    `home` is the plan of the dataset that a model was trained on, which differs from this one under `test_on`.
    """

    def __init__(self, config: Config, dataset: str) -> None:
        self.config, self.dataset, self.layout = config, dataset, config.datasets[dataset].layout
        self.data, self.work = f"results/{dataset}", str(config.work_folder(dataset))
        self.recipes = Recipes()
        for variant in encoders_of(config):
            for kind in ("pooled", "regions"):
                self._features(kind, variant, None, self)

    def family(self, experiment: Experiment, home: "Sources | None" = None) -> str:
        """The folder of the examples that it is scored on, made as on the dataset that it was trained on."""
        return self._folder(experiment.method.family(experiment.settings, (home or self).layout))

    def _folder(self, examples: ExampleSet) -> str:
        inputs = {"studies": f"{self.data}/studies.parquet", "images": f"{self.data}/images.parquet"}
        recipe = Recipe("prepare_examples", inputs, {"examples": dict(examples)}, (examples.function,))
        path = self.recipes.claim(f"{self.work}/examples/{examples.name}{{variant}}/train.parquet", recipe)
        return Path(path).parent.name

    def _split(self, experiment: Experiment, split: str, home: "Sources | None" = None) -> str:
        folder = self._folder(experiment.method.examples(experiment.settings, (home or self).layout))
        return f"{self.work}/examples/{folder}/{split}.parquet"

    def _suffix(self, home: "Sources") -> str:
        return "" if home is self else f".from-{home.dataset}"

    def _features(self, kind: str, variant: str, stage: int | None, home: "Sources") -> str:
        """This dataset's images through the encoder of `home`."""
        encoder = encoders_of(self.config)[variant]
        inputs = {
            "backbone": f"{home.work}/encoder{variant}/backbone.safetensors",
            "images": f"{self.data}/images.parquet",
            "shards": pixel_shards(self.config, self.dataset, encoder_stored_size(self.config, encoder)),
        }
        loads, hardware = (encoder_kind(self.config, encoder).path,), {"gpu_batch_size": encoder.gpu_batch_size}
        recipe = Recipe("embed", inputs, {"kind": kind, "stage": stage}, loads, hardware=hardware)
        return self.recipes.claim(f"{self.work}/encoder{variant}{self._suffix(home)}/{_FEATURE_FILES[kind]}", recipe)

    def _within(self, experiment: Experiment, path: str) -> str:
        """Where a file lies that is made from its training studies."""
        return path

    def _training_layout(self, experiment: Experiment) -> str:
        return self.layout

    def _sources(self, experiment: Experiment, needs: Iterable[str], home: "Sources | None" = None) -> Files:
        """The path of each input that the experiment names in `needs`."""
        method, settings = experiment.method, experiment.settings
        variant = encoder_variant(self.config, experiment)
        files = {
            "studies": f"{self.data}/studies.parquet",
            "attributes": f"{self.data}/attributes.parquet",
            **pixel_files(self.config, self.dataset, experiment),
            "backbone": f"{self.work}/encoder{variant}/backbone.safetensors",
            "labels": f"{self.work}/labels/studies.parquet",
            "probabilities": f"{self.work}/encoder{variant}/probabilities.npy",
        }
        sources = {}
        for need in needs:
            if need in files:
                sources[need] = files[need]
            elif need in ("train", "val"):
                sources[need] = self._split(experiment, need)
            elif (kind := need.removeprefix("frozen_")) in _FEATURE_FILES:
                stage = method.grid_stage(settings) if kind == "grids" else None
                sources[need] = self._features(kind, variant, stage, home or self)
            elif prepared := method.prepared(settings, self._training_layout(experiment)).get(need):
                values = {"function": prepared.function, "values": prepared.values}
                inputs = self._sources(experiment, prepared.needs, home)
                seeded, loads = "{seed}" in prepared.path, (prepared.function,)
                quick = prepared.device == "cpu" and set(inputs) <= {"train", "studies", "labels"}
                recipe = Recipe("prepare", inputs, values, loads, seeded, prepared.pretrained, quick=quick)
                path = prepared.path.replace("{examples}", f"examples/{self.family(experiment)}")
                path = path if home else self._within(experiment, path)
                sources[need] = self.recipes.claim(f"{self.work}/{path}", recipe)
            else:
                raise UserError(f"`{experiment.model}` needs `{need}`, which is unknown. {nearest(need, IMAGE_NEEDS)}")
        return sources

    def _training_sources(self, experiment: Experiment) -> Files:
        method, settings = experiment.method, experiment.settings
        return self._sources(experiment, ["train", *method.needs(settings), *method.prepared(settings, self.layout)])

    def _encoder_file(self, experiment: Experiment, file: str) -> str | None:
        if not set(experiment.needs) & set(ENCODER_NEEDS):
            return None
        return f"{self.work}/encoder{encoder_variant(self.config, experiment)}/{file}"
