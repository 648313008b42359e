"""What each of CMCL's jobs reads, and the settings that it depends on."""

from dataclasses import dataclass

from cxr_curriculum.config import Config
from cxr_curriculum.experiments import BASELINE_MODEL, LstmExperiment, lstm_experiments, model_classes
from cxr_curriculum.planning.specs import spec
from cxr_curriculum.settings.cmcl import ModelChoice

Inputs = dict[str, str | list[str]]


@dataclass(frozen=True)
class CmclPlan:
    config: Config

    def experiment(self, system: str) -> LstmExperiment:
        return lstm_experiments(self.config)[system.removesuffix(".shuffled")]

    def model(self, system: str) -> ModelChoice:
        return model_classes(self.config)[self.experiment(system).model]

    def _is_mimic(self, dataset: str) -> bool:
        return self.config.datasets[dataset].layout == "mimic_cxr"

    def images_per_example(self, dataset: str) -> str:
        return self.config.cmcl.examples.images or ("single" if self._is_mimic(dataset) else "pair")

    def min_word_count(self, dataset: str) -> int:
        return self.config.cmcl.examples.min_word_count or (10 if self._is_mimic(dataset) else 3)

    def tag_labels(self, dataset: str) -> list[str]:
        """IU X-Ray has its own tags; elsewhere the observations serve."""
        has_tags = self.config.datasets[dataset].layout == "iu_xray"
        return [] if has_tags else [f"{self.config.work_folder(dataset)}/labels/studies.parquet"]

    def score_files(self, dataset: str, system: str, seed: str) -> list[str]:
        names = [f"d4/seed{seed}" if name == "d4" else name for name in self.experiment(system).difficulties]
        return [f"{self.config.work_folder(dataset)}/difficulty/{name}.parquet" for name in names]

    def baseline_curves(self, dataset: str, model: str, seed: str) -> list[str]:
        set_by_hand = self.config.cmcl.duration is not None
        return [] if set_by_hand else [f"{self.config.work_folder(dataset)}/runs/{model}/seed{seed}/curves.parquet"]

    def duration_spec(self) -> str:
        """A T that is set by hand is compared with the step budget."""
        steps, training = self.config.cmcl.duration, self.config.cmcl.training
        return spec("set_duration", by_hand=steps and (steps, training.epochs, training.batch_size))

    def features(self, dataset: str, system: str) -> Inputs:
        encoder = f"{self.config.work_folder(dataset)}/encoder"
        regions = [f"{encoder}/regions.npy"] if "regions" in self.model(system).needs else []
        return {"embeddings": f"{encoder}/embeddings.npy", "regions": regions}

    def training_inputs(self, dataset: str, system: str, seed: str) -> Inputs:
        work, experiment = self.config.work_folder(dataset), self.experiment(system)
        curriculum = experiment.route is not None
        return self.features(dataset, system) | {
            "train": f"{work}/examples/cmcl/train.parquet",
            "val": f"{work}/examples/cmcl/val.parquet",
            "vocabulary": f"{work}/examples/cmcl/vocabulary.json",
            "tags": [f"{work}/examples/cmcl/tags.parquet"] if "tags" in self.model(system).needs else [],
            "order": [f"{work}/curricula/{system}/seed{seed}.parquet"] if curriculum else [],
            "duration": [f"{work}/curricula/{experiment.model}/seed{seed}.duration.json"] if curriculum else [],
        }

    def training_spec(self, system: str, seed: str) -> str:
        cmcl, model, route = self.config.cmcl, self.model(system), self.experiment(system).route
        return spec(
            "train_lstm",
            loads=[model.path, *cmcl.training.selection_modules],
            class_path=model.path,
            architecture=cmcl.model,
            settings=cmcl.training,
            seed=int(seed),
            route=route,
            schedule=cmcl.schedule if route else None,
            normal_words=cmcl.difficulty.normal_words if "abnormal" in model.needs else (),
        )

    def trained_inputs(self, dataset: str, system: str = BASELINE_MODEL, seed: str = "0") -> Inputs:
        run = f"{self.config.work_folder(dataset)}/runs/{self.experiment(system).name}/seed{seed}"
        return self.features(dataset, system) | {"model": f"{run}/model.json", "weights": f"{run}/weights.safetensors"}
