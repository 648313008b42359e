"""From experiments to jobs. To their sources and trainings this adds the systems that write test reports.

Jobs with the same recipe are one job, so experiments share all that they have in common.
"""

from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from cxr_curriculum.config.messages import nearest
from cxr_curriculum.config.model import Config
from cxr_curriculum.errors import UserError
from cxr_curriculum.evaluation.settings import selection_modules
from cxr_curriculum.methods.interface import IMAGE_NEEDS, TOWER, Pretrained
from cxr_curriculum.plan.experiments import CONTROLS, Experiment
from cxr_curriculum.plan.recipes import Recipe
from cxr_curriculum.plan.trainings import Trainings


@dataclass(frozen=True)
class System:
    """Something that writes test reports: runs/<name>/seed<k>/predictions.parquet."""

    family: str  # the folder of its examples
    protocol: str
    seeds: tuple[int, ...]
    described: dict[str, str | Path]  # for a table's columns: the words, or a JSON file that has them
    cells: tuple[Experiment, ...] = ()  # its experiment, or those of a grid that picks
    training: Path | None = None  # the examples that it was trained on
    traces: tuple[Path, ...] = ()  # of its runs

    @property
    def experiment(self) -> Experiment | None:
        return self.cells[0] if self.cells else None


class Plan(Trainings):
    """All jobs on one dataset that depend on the experiments."""

    def __init__(self, config: Config, dataset: str) -> None:
        super().__init__(config, dataset)
        self.systems: dict[str, System] = {}
        if dataset not in config.datasets_with_reports:
            return
        self._test(self)
        if dataset != config.dataset and any(dataset in table.test_on for table in config.tables.values()):
            self._test(plan_of(config, config.dataset))

    def system(self, name: str, key: str = "The target") -> System:
        if name not in self.systems:
            raise UserError(f"{key} names `{name}`, which is no experiment. {nearest(name, self.systems)}")
        return self.systems[name]

    def applied(self, experiment: Experiment, home: "Plan | None" = None) -> dict[str, str]:
        """What the trained model reads to write this dataset's test reports."""
        method, settings = experiment.method, experiment.settings
        needs = [need for need in method.needs(settings) if need in IMAGE_NEEDS]
        needs += [TOWER] * (TOWER in method.prepared(settings, self.layout))
        return self._sources(experiment, needs, home) | {
            "test": self._split(experiment, "test", home),
            "described": (home or self).run_file(experiment.name, "model.json"),
            "weights": (home or self).run_file(experiment.name, "weights.safetensors"),
        }

    def _generation(self, experiment: Experiment, shuffled: bool, home: "Plan") -> Recipe:
        model, search = experiment.method.model, experiment.method.search(experiment.settings)
        values = {"model": model, "search": search, "shuffled": shuffled}
        piece_size = experiment.method.training(experiment.settings).piece_size
        hardware = {"piece_size": piece_size}
        loads = (model, *experiment.method.loads(experiment.settings))
        return Recipe("generate", self.applied(experiment, home), values, loads, seeded=True, hardware=hardware)

    def _add(self, name: str, recipe: Recipe, like: Experiment, home: "Plan", **system: Any) -> None:
        """`like` is an experiment with the same examples."""
        self.recipes[self.run_file(name, "predictions.parquet")] = recipe
        self._describe(name, like, home, **system)

    def _describe(self, name: str, like: Experiment, home: "Plan", **system: Any) -> None:
        protocol = like.method.examples(like.settings, home.layout).protocol
        self.systems[name] = System(self.family(like, home), protocol, **system)

    def _column(self, experiment: Experiment) -> str:
        """Says what a system looks at images with."""
        by_encoder = self._encoder_file(experiment, "") and not experiment.method.describes_itself
        return "encoder" if by_encoder else "description"

    def _test(self, home: "Plan") -> None:
        """The systems that were trained on `home`, on this dataset's test split."""
        seeds, suffix = self.config.seeds, self._suffix(home)
        for name, cells in home.trained.items():
            first, picks = cells[0], name in self.experiments.grids
            cards = {home._encoder_file(cell, "encoder.json") for cell in cells}
            card = cards.pop() if len(cards) == 1 and self._column(first) == "encoder" else None
            described: dict[str, str | Path] = {
                self._column(first): Path(card or home.run_file(name, "model.json").format(seed=seeds[0]))
            }
            described |= {"picked": Path(f"{home.work}/runs/{name}/choice.json")} if picks else {}
            trained = {
                "cells": tuple(cells),
                "training": Path(home._split(first, "train")),
                "traces": tuple(Path(home.run_file(name, "trace.parquet").format(seed=seed)) for seed in seeds),
            }
            for mark in ("", ".shuffled"):
                recipes = [self._generation(cell, bool(mark), home) for cell in cells]
                recipe = self._chosen(name, recipes, home) if picks else recipes[0]
                self._add(name + suffix + mark, recipe, first, home, seeds=seeds, described=described, **trained)
        for family, like in home._families.items():
            for kind in CONTROLS:
                self._control(f"control-{kind}-{family}{suffix}", kind, like, home)

    def _control(self, name: str, kind: str, like: Experiment, home: "Plan") -> None:
        inputs = {"train": home._split(like, "train"), "test": self._split(like, "test", home)}
        chooser, described = self._selection(like), "none"
        recipe = Recipe("control", inputs, {"kind": kind}, seeded=kind == "random")
        if kind == "constant":
            inputs["val"] = home._split(like, "val")
            recipe = Recipe("control", inputs, {"kind": kind, "selection": chooser}, tuple(selection_modules(chooser)))
        elif kind == "nearest":
            inputs |= {
                "known": home._features("pooled", "", None, home),
                "asked": self._features("pooled", "", None, home),
            }
        card = Path(f"{home.work}/encoder/encoder.json") if kind == "nearest" else described
        # A system without chance has one run, whatever the seeds.
        self._add(
            name,
            recipe,
            like,
            home,
            seeds=self.config.seeds if recipe.seeded else (0,),
            described={self._column(like): card},
        )

    def add_outside(self, name: str, family: str) -> None:
        source, like = self.config.extensions.predictions[name], self._families[family]
        name, inputs = f"outside-{name}", {"test": self._split(like, "test")}
        own_ids = self.config.datasets[self.dataset].own_ids
        for seed, file in enumerate(source.file):
            values = {"file": file.expanduser(), "encoding": source.encoding, "own_ids": own_ids}
            recipe = Recipe(
                "import_predictions", inputs, values, (own_ids,) if own_ids else (), reads=Pretrained(str(file), ())
            )
            self.recipes[self.run_file(name, "predictions.parquet").format(seed=seed)] = recipe
        described = {self._column(like): "outside predictions"}
        self._describe(name, like, self, seeds=tuple(range(len(source.file))), described=described)


@cache
def plan_of(config: Config, dataset: str) -> Plan:
    return Plan(config, dataset)
