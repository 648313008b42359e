"""The systems that write test reports: trained runs, their shuffled twins, controls and outside predictions.

Jobs with the same recipe are one job, so experiments share all that they have in common.
"""

from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

from cxr_curriculum.config.messages import nearest
from cxr_curriculum.config.model import Config
from cxr_curriculum.errors import UserError
from cxr_curriculum.evaluation.settings import selection_modules
from cxr_curriculum.methods.interface import TOWER, Pretrained
from cxr_curriculum.plan.experiments import CONTROLS, Experiment
from cxr_curriculum.plan.images import encoder_name
from cxr_curriculum.plan.recipes import Recipe
from cxr_curriculum.plan.selections import further_datasets
from cxr_curriculum.plan.suspects import Suspects


@dataclass(frozen=True)
class System:
    """Something that writes test reports: runs/<name>/seed<k>/predictions.parquet."""

    family: str  # the folder of its examples
    protocol: str
    seeds: tuple[int, ...]
    described: dict[str, str | Path]  # for a table's columns: the words, or a JSON file that has them
    cells: tuple[Experiment, ...] = ()  # its experiment, or all those of a grid whose best cell it is
    training: tuple[tuple[Path, ...], ...] = ()  # the examples that it was trained on, by cell and seed
    traces: tuple[Path, ...] = ()  # of its runs

    @property
    def experiment(self) -> Experiment | None:
        return self.cells[0] if self.cells else None


class Plan(Suspects):
    """All jobs on one dataset that depend on the experiments."""

    def __init__(self, config: Config, dataset: str) -> None:
        super().__init__(config, dataset)
        self.systems: dict[str, System] = {}
        if dataset not in config.datasets_with_reports:
            return
        self._add_systems(self)
        if dataset in further_datasets(config):
            self._add_systems(plan_of(config, config.dataset))
        self._add_suspects()

    def system(self, name: str, key: str = "The target") -> System:
        if name not in self.systems:
            raise UserError(f"{key} names `{name}`, which is no experiment. {nearest(name, self.systems)}")
        return self.systems[name]

    def applied(self, experiment: Experiment, home: "Plan | None" = None) -> dict[str, str]:
        """What the trained model reads to write this dataset's test reports."""
        needs = experiment.image_needs
        if TOWER in experiment.method.prepared(experiment.settings, self.layout):
            needs.append(TOWER)
        files = self._sources(experiment, needs, home or self) | {"test": self._split(experiment, "test", home)}
        return files | (home or self)._model_files(experiment.name)

    def _generation(self, experiment: Experiment, shuffled: bool, home: "Plan") -> Recipe:
        model = experiment.method.model
        hardware: dict[str, Any] = {"piece_size": experiment.training.piece_size}
        values = {"model": model, "search": experiment.search, "shuffled": shuffled}
        loads = (model, *experiment.method.loads(experiment.settings))
        inputs = self.applied(experiment, home)
        if start := experiment.first_export:
            inputs["studies"] = f"{self.data}/studies.parquet"
            hardware |= {"start": start.folder, "dataset": self.dataset}
        return Recipe("generate", inputs, values, loads, seeded=True, hardware=hardware)

    def _add(self, name: str, recipe: Recipe, like: Experiment, home: "Plan", **system: Any) -> None:
        """Add a system and the job that writes its reports. `like` is an experiment with the same examples."""
        self.recipes[self.run_file(name, "predictions.parquet")] = recipe
        stages = like.stages if "cells" in system else [like]  # a control has no earlier stage
        datasets = list(dict.fromkeys(dataset for stage in stages for dataset in stage.data.shares(home.dataset)))
        if datasets != [home.dataset]:
            system["described"] = system["described"] | {"trained_on": " + ".join(datasets)}
        self._describe(name, like, home, **system)

    def _describe(self, name: str, like: Experiment, home: "Plan", **system: Any) -> None:
        protocol = like.method.examples(like.settings, home.layout).protocol
        self.systems[name] = System(self.family(like, home), protocol, **system)

    def _column(self, experiment: Experiment) -> str:
        """The column of a table that says what this system looks at images with."""
        by_encoder = self._encoder_file(experiment, "") and not experiment.method.describes_itself
        return "encoder" if by_encoder else "description"

    def _add_systems(self, home: "Plan") -> None:
        """Add the systems that were trained on `home`, and their controls, on this dataset's test split."""
        seeds, suffix = self.config.seeds, self._suffix(home)
        for name, cells in home.trained.items():
            first, picks = cells[0], name in self.experiments.grids
            cards = {home._encoder_file(cell, "encoder.json") for cell in cells}
            card = cards.pop() if len(cards) == 1 and self._column(first) == "encoder" else None
            described: dict[str, str | Path] = {
                self._column(first): Path(card or home.run_file(name, "model.json").format(seed=seeds[0]))
            }
            if all(cell.encoder.train != "none" for cell in cells):  # or a frozen row's encoder would stand for it
                described["encoder"] = f"{encoder_name(first.encoder)}, trained with the decoder"
            if first.method.has_stand_ins:
                described["description"] = Path(home.run_file(name, "model.json").format(seed=seeds[0]))
            described |= {"picked": Path(home._choice_file(name))} if picks else {}
            examples = [home._sources(cell, ["train"])["train"] for cell in cells]
            trained = {
                "cells": tuple(cells),
                "training": tuple(tuple(Path(file.format(seed=seed)) for seed in seeds) for file in examples),
                "traces": tuple(Path(home.run_file(name, "trace.parquet").format(seed=seed)) for seed in seeds),
            }
            for mark in ("", ".shuffled"):
                recipes = [self._generation(cell, bool(mark), home) for cell in cells]
                recipe = home._chosen(name, recipes) if picks else recipes[0]
                self._add(name + suffix + mark, recipe, first, home, seeds=seeds, described=described, **trained)
        likes = [replace(like, data=self.config.data) for like in home._families.values()]
        likes += [cells[0] for cells in home.trained.values()]
        for name, like in {home.control_name(like): like for like in reversed(likes)}.items():
            for kind in CONTROLS:
                self._control(f"control-{kind}-{name}{suffix}", kind, like, home)

    def control_name(self, like: Experiment) -> str:
        """What follows `control-KIND-` in the name of a control with this experiment's examples and `data`."""
        own, usual = self.selection(like), self.selection(replace(like, data=self.config.data))
        return self.family(like) + ("" if own == usual else f".{own or 'whole'}")

    def _control(self, name: str, kind: str, like: Experiment, home: "Plan") -> None:
        inputs = home._sources(like, ["train"]) | {"test": self._split(like, "test", home)}
        chooser = self._selection(like)
        recipe = Recipe("control", inputs, {"kind": kind}, seeded=kind == "random")
        if kind == "constant":
            inputs |= home._sources(like, ["val"])
            recipe = Recipe("control", inputs, {"kind": kind, "selection": chooser}, tuple(selection_modules(chooser)))
        elif kind == "nearest":
            inputs["known"] = home.known_features(like)
            inputs["asked"] = self._features("pooled", "", None, home)
        card = Path(f"{home.work}/encoder/encoder.json") if kind == "nearest" else "none"
        # A system without chance has one run, whatever the seeds.
        seeds = self.config.seeds if recipe.seeded or home.selection(like) else (0,)
        self._add(name, recipe, like, home, seeds=seeds, described={self._column(like): card})

    def add_outside(self, name: str, family: str) -> None:
        source, like = self.config.extensions.predictions[name], self._families[family]
        name, inputs = f"outside-{name}", {"test": self._split(like, "test")}
        own_ids = self.config.datasets[self.dataset].own_ids
        loads = (own_ids,) if own_ids else ()
        for seed, file in enumerate(source.file):
            values = {"file": file.expanduser(), "encoding": source.encoding, "own_ids": own_ids}
            recipe = Recipe("import_predictions", inputs, values, loads, reads=Pretrained(str(file), ()))
            self.recipes[self.run_file(name, "predictions.parquet").format(seed=seed)] = recipe
        described = {self._column(like): "outside predictions"}
        self._describe(name, like, self, seeds=tuple(range(len(source.file))), described=described)


@cache
def plan_of(config: Config, dataset: str) -> Plan:
    return Plan(config, dataset)
