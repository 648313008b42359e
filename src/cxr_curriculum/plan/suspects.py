"""The job that weighs each training pair of images and report, under the models that never saw it."""

from cxr_curriculum.config.messages import nearest
from cxr_curriculum.errors import UserError
from cxr_curriculum.plan.probes import fold_runs
from cxr_curriculum.plan.recipes import Recipe
from cxr_curriculum.plan.trainings import Trainings

EVIDENCE = "suspects/seed{seed}.parquet"


class Suspects(Trainings):
    def _add_suspects(self) -> None:
        """Its runs are those of `held_out_loss`, and are shared with that."""
        if (name := self.config.suspect_pairs.experiment) not in self.experiments:
            raise UserError(
                f"`suspect_pairs.experiment`: `{name}` is no single experiment. {nearest(name, self.experiments)}"
            )
        experiment = self.experiments[name]
        method, inputs = experiment.method, self._training_sources(experiment)
        folds = [self._model_files(self._train(each, named=False)) for each in fold_runs(experiment)]
        inputs |= {f"fold_{key}": [each[key] for each in folds] for key in folds[0]}
        loads, piece_size = (method.model, *method.loads(experiment.settings)), experiment.training.piece_size
        self.recipes[f"{self.work}/{EVIDENCE}"] = Recipe(
            "weigh_pairs", inputs, {"model": method.model}, loads, seeded=True, hardware={"piece_size": piece_size}
        )
