"""The job that weighs each training pair of images and report."""

from cxr_curriculum.config.messages import nearest
from cxr_curriculum.errors import UserError
from cxr_curriculum.plan.recipes import Recipe
from cxr_curriculum.plan.trainings import Trainings

EVIDENCE = "suspects/seed{seed}.parquet"


class Suspects(Trainings):
    def _add_suspects(self) -> None:
        if (name := self.config.suspect_pairs.experiment) not in self.experiments:
            raise UserError(
                f"`suspect_pairs.experiment`: `{name}` is no single experiment. {nearest(name, self.experiments)}"
            )
        inputs = self._sources(self.experiments[name], ["train", "pooled"])
        self.recipes[f"{self.work}/{EVIDENCE}"] = Recipe("weigh_pairs", inputs, seeded=True)
