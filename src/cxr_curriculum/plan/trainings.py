"""The jobs of each experiment up to its weights and export: difficulty scores, orders, T, runs, and a grid's choice."""

from dataclasses import replace
from typing import Any

from cxr_curriculum.config.model import Config
from cxr_curriculum.curriculum.settings import FROM_RUNS, SCORE_INPUT, DifficultySettings, Score
from cxr_curriculum.errors import UserError
from cxr_curriculum.evaluation.metrics import selection
from cxr_curriculum.evaluation.settings import Selection, selection_modules
from cxr_curriculum.methods.interface import Pretrained
from cxr_curriculum.plan.experiments import Experiment, Grid, experiments_of
from cxr_curriculum.plan.exported import Exported
from cxr_curriculum.plan.images import export_facts
from cxr_curriculum.plan.provenance import resolved_settings
from cxr_curriculum.plan.recipes import Recipe
from cxr_curriculum.plan.rewards import check_rewards
from cxr_curriculum.plan.routes import choice_of, is_paced
from cxr_curriculum.plan.run_needs import RUN_NEEDS
from cxr_curriculum.plan.selections import Selections
from cxr_curriculum.plan.starts import check_fits, unguarded_datasets
from cxr_curriculum.runtime.schema import hardware_of
from cxr_curriculum.training.objectives.settings import ObjectiveChoice
from cxr_curriculum.training.settings import Start


class Trainings(Selections):
    """Adds a run for each experiment. Experiments with the same training share one."""

    def __init__(self, config: Config, dataset: str) -> None:
        super().__init__(config, dataset)
        self.experiments = experiments_of(config)
        self.trained: dict[str, list[Experiment]] = {}  # by the folder under runs/
        self._first_run: dict[str, str] = {}  # the name under which each distinct training first came up
        self._same_as: dict[str, str] = {}  # each experiment's name, to that first name
        self._families: dict[str, Experiment] = {}  # the first experiment with each set of examples
        if dataset not in config.datasets_with_reports:
            return
        # Those without a curriculum first, so that the others find their baselines under the user's names.
        every = self.experiments.values()
        for experiment in sorted(every, key=lambda each: (bool(each.curriculum.chosen_route), bool(each.init_from))):
            self._train(experiment)
            self._families.setdefault(self.family(experiment), experiment)
        for name, grid in self.experiments.grids.items():
            self._check_varies(name, grid)
            if grid.picks:
                self._pick(name, grid)

    def run_file(self, name: str, file: str) -> str:
        return f"{self.work}/runs/{name}/seed{{seed}}/{file}"

    def _export_file(self, name: str) -> str:
        return f"{self.work}/exports/{name}/seed{{seed}}/export.json"

    def _choice_file(self, grid: str) -> str:
        return f"{self.work}/runs/{grid}/choice.json"

    def _model_files(self, name: str) -> dict[str, str]:
        return {"described": self.run_file(name, "model.json"), "weights": self.run_file(name, "weights.safetensors")}

    def _difficulty(self, experiment: Experiment, name: str, score: Score) -> str:
        score = score.model_copy(update={"settings": experiment.curriculum.settings.get(name, {})})
        options = {key: value for key, value in experiment.curriculum.difficulty if key in score.needs}
        needs = [need for need in score.needs if need not in DifficultySettings.model_fields]
        inputs = self._sources(experiment, ["train", *(need for need in needs if need not in FROM_RUNS)])
        reads = Pretrained(str(score.file), ()) if score.file else None
        # Only running a user's function again shows all that it rests on, be that a database or another program.
        rechecked = bool(score.path) and name in self.config.extensions.difficulties and score.is_quick
        values, loads = {"score": score, "options": options}, (score.path,) if score.path else ()
        recipe = Recipe(
            "score_difficulty", inputs, values, loads, reads=reads, rechecked=rechecked, quick=score.is_quick
        )
        from_runs = [add for need, add in RUN_NEEDS.items() if need in needs]
        for add in from_runs:
            recipe = add(self, experiment, recipe)
        file = "/seed{seed}.parquet" if from_runs else ".parquet"
        family = self.family(experiment)
        folder = "difficulty" if family == next(iter(self._families), "") else f"difficulty/{family}"
        path = self._within(experiment, f"{name}{{variant}}{file}")
        return self.recipes.claim(f"{self.work}/{folder}/{path}", recipe)

    def _order(self, experiment: Experiment) -> Recipe:
        curriculum, route = experiment.curriculum, experiment.curriculum.chosen_route
        scores = {name: self.experiments.scores[name] for name in curriculum.scores}
        scores = scores or {"tokens": experiment.method.lengths(experiment.settings)}
        values: dict[str, Any] = {"names": list(scores), "reverse": curriculum.reverse}
        if route == "fuse" or (route == "length" and len(scores) > 1):
            values["fuse"] = curriculum.fuse
        if route == "length":
            values["passes"] = experiment.training.epochs
            values["length"] = {"bins": curriculum.bins, "fraction": curriculum.fraction}
        files = [self._difficulty(experiment, name, score) for name, score in scores.items()]
        return Recipe("order_examples", {"scores": files}, values, seeded=True)

    def _duration(self, experiment: Experiment) -> str:
        """T comes from the same model's run without a curriculum. Set by hand, it is compared with the step budget."""
        plain, training = self._train(experiment.plain, named=False), experiment.training
        inputs, steps = {"examples": self._sources(experiment, ["train"])["train"]}, experiment.curriculum.duration
        inputs |= {} if steps else {"curves": self.run_file(plain, "curves.parquet")}
        recipe = Recipe("set_duration", inputs, {"by_hand": steps and (steps, training.epochs, training.batch_size)})
        return self.recipes.claim(f"{self.work}/curricula/{plain}/seed{{seed}}{{variant}}.duration.json", recipe)

    def _selection(self, experiment: Experiment) -> Selection:
        """What chooses its checkpoint, with all the settings of that metric."""
        config, name = self.config, experiment.training.selection
        return selection(name, "training.selection", config.scoring, config.labeller, config.extensions.metrics)

    def _check_rates(self, experiment: Experiment) -> None:
        if (parts := experiment.method.parts(experiment.settings)) is None:
            return
        for part in experiment.training.part_rates:
            if part not in parts:
                raise UserError(
                    f"`experiments.{experiment.name}.training.rates`: no part `{part}` of `{experiment.model}` learns. "
                    f"These do: {', '.join(parts)}. Set its rate to null, or let it learn, as with `encoder.train`."
                )

    def _resolved(self, experiment: Experiment, changed_only: bool = False) -> dict[str, Any]:
        return {"dataset": self.dataset} | resolved_settings(experiment, self.experiments, changed_only)

    def _train(self, experiment: Experiment, named: bool = True) -> str:
        """Add the experiment's run, and give its name. One not `named` by the user is added only if it is new."""
        method, settings, curriculum = experiment.method, experiment.settings, experiment.curriculum
        training = experiment.training.model_copy(update={"selection": self._selection(experiment)})
        route = curriculum.chosen_route
        self._check_rates(experiment)
        check_rewards(experiment, self.experiments)
        inputs = self._training_sources(experiment) | self._sources(experiment, ["val"])
        loads = [method.model, *method.loads(settings), *selection_modules(training.selection)]
        choice = choice_of(curriculum, self.experiments.routes, self.experiments.pacings[curriculum.pacing])
        if is_paced(curriculum, self.experiments.routes):
            inputs["duration"] = self._duration(experiment)
            loads.append(choice.pacing)
        if choice.function:
            loads.append(choice.function)
            for name in curriculum.scores:
                inputs[SCORE_INPUT + name] = self._difficulty(experiment, name, self.experiments.scores[name])
        blueprint = method.blueprint(settings, curriculum.difficulty)
        hardware = {
            "search": hardware_of(experiment.search),  # validation has a beam size of its own
            "checkpoint_seconds": self.config.checkpoint_seconds,
            "processes": self.config.processes_per_run,
            "made_with": {"experiment": self._resolved(experiment), "rewarded": experiment.rewarded},
        }
        values = {"model": method.model, "blueprint": blueprint, "training": training, "curriculum": choice}
        config = self.config
        objective = experiment.objective.choice(config.scoring, config.labeller, config.extensions.metrics)
        if objective != ObjectiveChoice():
            values["objective"] = objective
            inputs |= self._sources(experiment, experiment.objective.needs)
            loads += [objective.path, *objective.loads]
        if start := experiment.init_from:
            check_fits(experiment, self.experiments)
        if isinstance(start, Exported):
            values["start"] = Start(model=start.model, export=start.folder, digest=start.digests["weights.safetensors"])
        elif start:
            values["start"] = Start(model=start.method.model)
            inputs |= {f"start_{name}": file for name, file in self._model_files(self._train(start, False)).items()}
        if pairs := unguarded_datasets(experiment, self.dataset):
            values["unguarded"] = pairs
            inputs["overlap"] = self._overlap([self._member(name) for pair in pairs for name in pair])
        reads = method.pretrained(settings)
        recipe = Recipe("train", inputs, values, tuple(loads), seeded=True, reads=reads, hardware=hardware)
        recipe = replace(recipe, labeller=config.labeller if config.labeller.module in objective.loads else None)
        order = self._order(experiment) if route and not choice.function else None
        first = self._first_run.setdefault(recipe.digest() + (order.digest() if order else ""), experiment.name)
        if (first != experiment.name and not named) or experiment.name in self.trained:
            return first
        self._same_as[experiment.name] = first
        if order:
            inputs["order"] = self.recipes.claim(f"{self.work}/curricula/{experiment.name}/seed{{seed}}.parquet", order)
        if first != experiment.name:  # it waits for that run, and then finds it in the store
            inputs["after"] = self.run_file(first, "provenance.json")
        self.recipes[self.run_file(experiment.name, "weights.safetensors")] = recipe
        self.recipes[self._export_file(experiment.name)] = self._export(experiment, experiment.name)
        self.trained[experiment.name] = [experiment]
        return experiment.name

    def _chosen(self, grid: str, cells: list[Recipe]) -> Recipe:
        """A job that becomes that of the grid's best cell, once that is known."""
        return Recipe(cells[0].script, {"choice": self._choice_file(grid)}, cells=tuple(cells))

    def _check_varies(self, name: str, grid: Grid) -> None:
        """A sweep over a setting that nothing reads would show that it has no effect."""
        for key in grid.cells[0].cell:
            others = [tuple(value for other, value in cell.cell.items() if other != key) for cell in grid.cells]
            results = [(self._same_as[cell.name], cell.search.beam_size) for cell in grid.cells]
            if len(grid.cells) > len(set(others)) == len(set(zip(others, results, strict=True))):
                raise UserError(
                    f"`experiments.{name}.grid`: every value of `{key}` gives the same run, since this model and "
                    "curriculum do not read it. Leave it out, or set the keys that make it count."
                )

    def _pick(self, name: str, grid: Grid) -> None:
        """Give the grid a run and an export under its own name, which are those of its best cell on validation."""
        files = (self.run_file(cell.name, "curves.parquet") for cell in grid.cells)
        curves = [file.format(seed=seed) for file in files for seed in self.config.seeds]
        said = [", ".join(f"{key} = {value}" for key, value in cell.cell.items()) for cell in grid.cells]
        self.recipes[self._choice_file(name)] = Recipe("pick_cell", {"curves": curves}, {"settings": said})
        trainings = []
        for cell in grid.cells:
            recipe = self.recipes[self.run_file(cell.name, "weights.safetensors")]
            inputs = {key: file for key, file in recipe.inputs.items() if key != "after"}
            trainings.append(replace(recipe, inputs=inputs))
        self.recipes[self.run_file(name, "weights.safetensors")] = self._chosen(name, trainings)
        exports = [self._export(cell, name) for cell in grid.cells]
        self.recipes[self._export_file(name)] = self._chosen(name, exports)
        self.trained[name] = grid.cells

    def _export(self, experiment: Experiment, name: str) -> Recipe:
        method, settings = experiment.method, experiment.settings
        inputs: dict[str, Any] = self._model_files(experiment.name)
        inputs |= {"curves": self.run_file(experiment.name, "curves.parquet")}
        inputs |= self._sources(experiment, ["train"])
        if backbone := self._encoder_file(experiment, "backbone.safetensors"):
            inputs["backbone"] = backbone
        card = method.card(settings)
        facts = {
            **{"system": name, "dataset": self.dataset, "preset": self.config.preset, "model": method.model},
            "needs": experiment.image_needs,
            "stage": method.grid_stage(settings),
            "examples": method.examples(settings, self.layout),
            "context": card["context"],
            "prior": card.get("prior", False),
            "pixel_recipe": self.config.datasets[self.dataset].pixel_recipe,
            "beam_size": experiment.search.beam_size,
            **export_facts(self.config, experiment),
        }
        values = {"facts": facts, "framing": card["framing"], "decoding": card["decoding"]}
        values["changed"] = self._resolved(experiment, changed_only=True)
        inputs["provenance"] = self.run_file(experiment.name, "provenance.json")
        if start := experiment.first_export:
            values["start"] = start.folder
        datasets = sorted({name for stage in experiment.stages for name in stage.data.shares(self.dataset)})
        inputs["studies"] = [f"results/{dataset}/studies.parquet" for dataset in datasets]
        return Recipe("export_model", inputs, values, seeded=True)
