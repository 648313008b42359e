"""Experiments as data: the papers' and the user's, each resolved to a method with all its settings."""

import itertools
import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from cxr_curriculum.config.layers import ALSO_UNDER_CMCL
from cxr_curriculum.config.messages import nearest, validated
from cxr_curriculum.config.model import Config
from cxr_curriculum.config.parsing import read_shipped
from cxr_curriculum.curriculum.settings import (
    PACINGS,
    ROUTES,
    SCORE_NEEDS,
    SCORES,
    CurriculumSettings,
    DifficultySettings,
    Score,
)
from cxr_curriculum.data.imaging.settings import ImageSettings
from cxr_curriculum.data.selection.settings import DataSettings
from cxr_curriculum.encoder.settings import EncoderSettings
from cxr_curriculum.errors import UserError
from cxr_curriculum.methods.interface import ENCODER_NEEDS, IMAGE_NEEDS, Method
from cxr_curriculum.methods.registry import all_methods
from cxr_curriculum.plan.conditions import derived_experiments
from cxr_curriculum.plan.experiment_keys import (
    DIFFICULTIES,
    Raw,
    as_dicts,
    as_word,
    dotted,
    laid_over,
    normalised,
    over,
)
from cxr_curriculum.plan.exported import Exported
from cxr_curriculum.plan.folders import is_local, last_parts
from cxr_curriculum.plan.images import with_images
from cxr_curriculum.plan.objectives import objective_of
from cxr_curriculum.plan.routes import with_route
from cxr_curriculum.plan.shipped import GIVING_WAY, PAPERS, given_tables, shipped
from cxr_curriculum.runtime.schema import merged
from cxr_curriculum.training.objectives.settings import ObjectiveSettings
from cxr_curriculum.training.settings import SearchSettings, TrainingSettings

BASELINE_MODEL = "cnn_hlstm"
CONTROLS = ("constant", "random", "nearest")
MAX_GRID_CELLS = 64
MAX_LIKES = 50  # in a chain
_OWN_KEYS = ("like", "model", "curriculum", "encoder", "images", "data", "objective", "init_from", "grid", "pick")
_SAFE_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,99}")
_TAKEN_NAME = re.compile(rf"(control|outside)-.*|.*\.(shuffled|plain|judge|from-.*|)|seed\d.*|{'|'.join(CONTROLS)}")


@dataclass(frozen=True)
class Experiment:
    name: str
    model: str
    method: Method
    settings: Any  # of the method's own `Settings`
    curriculum: CurriculumSettings
    encoder: EncoderSettings
    images: ImageSettings
    data: DataSettings
    objective: ObjectiveSettings
    init_from: "Experiment | Exported | None" = None  # the stage before
    cell: dict[str, str] = field(default_factory=dict)  # its values in a grid

    @cached_property
    def reading(self) -> str:
        """The same for experiments that read the same files."""
        return repr((self.model, self.settings, self.encoder, self.images, self.data))

    @property
    def training(self) -> TrainingSettings:
        training = self.method.training(self.settings)
        lengths = {key: value for key, value in training if key in ("epochs", "patience", "step_epochs") and value}
        longer = {key: round(value / self.data.fraction) for key, value in lengths.items()}
        return training.model_copy(update=longer) if self.data.same_steps else training

    @property
    def search(self) -> SearchSettings:
        return self.method.search(self.settings)

    @property
    def needs(self) -> tuple[str, ...]:
        return self.method.needs(self.settings)

    @property
    def image_needs(self) -> list[str]:
        return [need for need in self.needs if need in IMAGE_NEEDS]

    @property
    def reads_encoder(self) -> bool:
        return not set(self.needs).isdisjoint(ENCODER_NEEDS)

    @property
    def stages(self) -> list["Experiment"]:
        """Itself, after the experiments that it starts from."""
        return [*self.init_from.stages, self] if isinstance(self.init_from, Experiment) else [self]

    @property
    def first_export(self) -> Exported | None:
        """The export that its first stage starts from."""
        start = self.stages[0].init_from
        return start if isinstance(start, Exported) else None

    @property
    def rewarded(self) -> tuple[str, ...]:
        """The metrics that it, or an earlier stage, was trained to raise."""
        earlier = self.init_from.rewarded if self.init_from else ()
        return tuple(dict.fromkeys([*earlier, *self.objective.rewarded]))

    @property
    def plain(self) -> "Experiment":
        """The same experiment without a curriculum."""
        curriculum = CurriculumSettings(difficulty=self.curriculum.difficulty)
        return replace(self, name=f"{self.name}.plain", curriculum=curriculum)


@dataclass(frozen=True)
class Grid:
    cells: list[Experiment]
    picks: bool  # the best on validation stands for the grid; otherwise each cell is a row


def with_cmcl(model: str) -> str:
    return "-".join([model, *DIFFICULTIES, "dynamic"])


def check_names(names: list[Any], taken: list[str], key: str) -> None:
    """Refuse a name that cannot be a file or folder of its own, also on disks that ignore letter case."""
    seen = {name.lower() for name in taken}
    for name in names:
        if not isinstance(name, str) or not _SAFE_NAME.fullmatch(name):
            safe = re.sub(r"[^A-Za-z0-9_-]+", "_", str(name)).strip("_-")[:40]
            advice = (
                f", as in `{safe}`" if isinstance(name, str) and safe else ", in quotes if YAML reads it as no text"
            )
            raise UserError(f"`{key}`: `{name}` is no safe folder name. Use up to 100 letters, digits, _ or -{advice}.")
        if name.lower() in seen or _TAKEN_NAME.fullmatch(name):
            raise UserError(
                f"`{key}`: the name `{name}` is taken. Choose another, such as `my_{name.replace('.', '_')}`."
            )
        seen.add(name.lower())


class Experiments(dict[str, Experiment]):
    """Every experiment that is one run, by name. A grid's cells are among them, and the grid itself is in `grids`."""

    def __init__(self, config: Config) -> None:
        own = config.extensions
        self.config, self._sections = config, as_dicts(config)
        self.methods = all_methods(own.models, {name: method.path for name, method in own.methods.items()})
        self.scores: dict[str, Score] = SCORES | own.difficulties
        self.pacings = PACINGS | {name: pacing.path for name, pacing in own.pacing.items()}
        self.routes = ROUTES | own.routes
        self.grids: dict[str, Grid] = {}
        for name, score in own.difficulties.items():
            for need in set(score.needs) - set(known := [*SCORE_NEEDS, *DifficultySettings.model_fields]):
                raise UserError(f"`extensions.difficulties.{name}.needs`: `{need}` is unknown. {nearest(need, known)}")

        # A method with a setting that has no default is only in the experiments that give it.
        complete = [
            name
            for name in (*own.models, *own.methods)
            if not any(each.is_required() for each in self.methods[name].Settings.model_fields.values())
        ]
        automatic: dict[str, Raw] = {name: {"model": name} for name in complete}
        automatic |= {with_cmcl(name): {"model": name, "curriculum": "cmcl"} for name in own.models}
        automatic |= {
            f"{BASELINE_MODEL}-{name}": {"model": BASELINE_MODEL, "curriculum": {"scores": [name]}}
            for name in own.difficulties
        }
        self._given = shipped("experiments", config) | automatic
        check_names(list(config.experiments), list(self._given), "experiments")
        self._given |= config.experiments
        self.written = frozenset(self._given)  # all but those that a table's `conditions` make
        self._adding: list[str] = []  # each waits for the next, which it starts from
        for name in self._given:
            self._ensure(name)
        for derived in derived_experiments(given_tables(config), self.written):
            check_names([derived.name], [*self._given, *self], derived.origin)
            self._given[derived.name] = derived.keys
            try:
                self._ensure(derived.name)
            except UserError as error:
                said = str(error).replace(f"experiments.{derived.name}", derived.origin)
                raise UserError(f"For the row `{derived.keys['like']}`: {said}") from None

    @property
    def names(self) -> list[str]:
        """The names of all experiments and grids, the user's first."""
        return list(dict.fromkeys([*self.config.experiments, *self, *self.grids]))

    @property
    def giving_way(self) -> set[str]:
        """The shipped experiments whose names, in a user's table, mean that user's predictions if there are such."""
        names = {name for paper in GIVING_WAY for name in read_shipped(PAPERS / f"{paper}.yaml")["experiments"]}
        return names - self.config.experiments.keys()

    def judge(self, experiment: Experiment) -> Experiment:
        """The experiment without a curriculum whose loss on each report is this one's difficulty score d4."""
        plain, model = experiment.plain, experiment.method.d4_judge or experiment.model
        if model == experiment.model or experiment.init_from:
            return plain
        judge = replace(plain, name=f"{experiment.name}.judge", model=model, method=self.methods[model])
        return with_images(self.config, judge)

    def _ensure(self, name: str) -> None:
        if name in self._adding:
            circle = " -> ".join([*self._adding[self._adding.index(name) :], name])
            raise UserError(f"`experiments.{name}.init_from` goes in a circle: {circle}. Break it.")
        if len(self._adding) > MAX_LIKES:
            raise UserError(f"`experiments.{self._adding[0]}.init_from` follows over {MAX_LIKES} stages. Use fewer.")
        if name not in self and name not in self.grids:
            self._adding.append(name)
            self._add(name, self._inherited(name))
            self._adding.pop()
            self._check_read(name)

    def _check_read(self, name: str) -> None:
        """Refuse a key of its own that none of its runs reads. One that came by `like` may lie idle."""
        own = {key.removeprefix("grid.") for key in dotted(normalised(self._given[name]))}
        cells = self.grids[name].cells if name in self.grids else [self[name]]
        for key, remedy in cells[0].training.unread.items():
            if f"training.{key}" in own and all(key in cell.training.unread for cell in cells):
                raise UserError(
                    f"`experiments.{name}.training.{key}` does nothing without {remedy}. Set both, or neither."
                )

    def _start(self, key: str, given: Any) -> Experiment | Exported | None:
        """What `init_from` names: an experiment, a cell of a grid, or an export's folder."""
        if given is None:
            return None
        name = str(given)
        for each in [name] if name in self._given else [each for each in self._given if name.startswith(f"{each}-")]:
            if each == name or each not in self._adding:
                self._ensure(each)
        if name in self.grids:
            cells = ", ".join(cell.name for cell in self.grids[name].cells)
            raise UserError(f"`{key}.init_from`: `{name}` is a grid. Name one of its cells: {cells}.")
        if name in self:
            return self[name]
        folder = Path(name).expanduser()
        folder = folder.parent if folder.name == "export.json" else folder
        if not (folder / "export.json").is_file():
            advice = nearest(name, self._given)
            raise UserError(f"`{key}.init_from`: `{name}` is neither an experiment nor an export's folder. {advice}")
        return Exported.at(folder, f"{key}.init_from")

    def _inherited(self, name: str, heirs: tuple[str, ...] = ()) -> Raw:
        """An experiment's keys over those of the one that it is `like`. `heirs` is the chain that led here."""
        if name in heirs:
            raise UserError(f"`experiments.{name}.like` goes in a circle: {' -> '.join((*heirs, name))}. Break it.")
        if len(heirs) > MAX_LIKES:
            raise UserError(f"`experiments.{heirs[0]}.like` starts a chain of over {MAX_LIKES}. Shorten it.")
        if not isinstance(given := self._given[name], Mapping):
            raise UserError(f"`experiments.{name}` needs keys, as in {{like: {BASELINE_MODEL}}}.")
        own = normalised(given)
        model = str(own.get("model", {}).get("name"))
        if "like" not in own and model not in self.methods and model in self._given:
            own["like"] = own["model"].pop("name")  # as in `model: git-mv-c`
        if (like := own.pop("like", None)) is None:
            return own
        if str(like) not in self._given:
            raise UserError(f"`experiments.{name}.like`: `{like}` is no experiment. {nearest(like, self._given)}")
        parent = self._inherited(like, (*heirs, name))
        if isinstance(parent.get("grid"), Mapping):  # a value that the heir fixes is no longer varied
            fixed = tuple(f"{key}." for key in dotted(own))
            spelt = {key: f"{f'{key}.name' if key in ('model', 'objective') else key}." for key in parent["grid"]}
            varied = {key: values for key, values in parent["grid"].items() if not spelt[key].startswith(fixed)}
            parent = parent | {"grid": varied} | ({} if varied else {"pick": None})
        return laid_over(parent, own | ({"pick": own.get("pick")} if own.get("grid", 0) is None else {}))

    def _add(self, name: str, raw: Raw) -> None:
        """Add the experiment or, if it has a grid, one for each combination of the grid's values."""
        key, grid, pick = f"experiments.{name}", raw.pop("grid", None), raw.pop("pick", None)
        if pick not in (None, "validation") or (pick and not grid):
            raise UserError(f"`{key}.pick` can only be `validation`, and goes with a `grid`.")
        if not grid:
            self[name] = self._resolved(name, name, raw)
            return
        if not isinstance(grid, Mapping) or not all(isinstance(each, list) and each for each in grid.values()):
            raise UserError(f"`{key}.grid` needs a list of values for each key, as in {{training.epochs: [5, 10]}}.")
        if (size := math.prod(map(len, grid.values()))) > MAX_GRID_CELLS:
            raise UserError(f"`{key}.grid` has {size:,} cells, and the limit is {MAX_GRID_CELLS}. Use fewer values.")
        cells: list[Experiment] = []
        short = last_parts(value for setting, values in grid.items() for value in values if is_local(setting, value))
        for values in itertools.product(*grid.values()):
            cell = dict(zip(grid, values, strict=True))
            said = {setting: as_word(value) for setting, value in cell.items()}
            parts = (f"{setting.rpartition('.')[2]}_{word.rpartition('/')[2]}" for setting, word in said.items())
            cell_name = re.sub(r"[^A-Za-z0-9_.-]+", "_", "-".join([name, *parts]))[:150].rstrip(".")
            if cell_name in self or cell_name in self._given or _TAKEN_NAME.fullmatch(cell_name):
                cell_name = f"{name}-cell{len(cells) + 1}"
            said = {setting: short.get(word, word) for setting, word in said.items()}
            self[cell_name] = replace(self._resolved(cell_name, name, laid_over(raw, normalised(cell))), cell=said)
            cells.append(self[cell_name])
        self.grids[name] = Grid(cells, picks=bool(pick))
        if pick:
            self._check_pick(key, cells)

    def _check_pick(self, key: str, cells: list[Experiment]) -> None:
        def judged_by(cell: Experiment) -> object:
            kind, datasets = type(self.methods[cell.model]), list(cell.data.shares(self.config.dataset))
            return kind, cell.method.examples(cell.settings, ""), cell.training.selection, datasets

        if any(judged_by(cell) != judged_by(cells[0]) for cell in cells):
            raise UserError(
                f"`{key}.pick`: its cells are validated on different examples or by different scores, so none is "
                "best. Leave out `pick`, or that key of the grid."
            )
        if any(cell.search != cells[0].search for cell in cells):
            raise UserError(f"`{key}.pick` cannot choose `search`, which validation does not use. Leave out `pick`.")

    def _curriculum(self, given_as: str, values: Any) -> CurriculumSettings:
        key = f"experiments.{given_as}.curriculum"
        curriculum = validated(CurriculumSettings, values, ["experiments", given_as, "curriculum"])
        curriculum = with_route(curriculum, self.routes, given_as)
        for score in curriculum.scores:
            if score not in self.scores:
                advice = f"{nearest(score, self.scores)} Your own go under `extensions.difficulties`."
                raise UserError(f"`{key}.scores`: `{score}` is no difficulty score. {advice}")
        if re.fullmatch(r"[\w.]+:\w+", curriculum.pacing):
            self.pacings[curriculum.pacing] = curriculum.pacing
        if curriculum.pacing not in self.pacings:
            advice = f"{nearest(curriculum.pacing, self.pacings)} Your own go under `extensions.pacing`."
            raise UserError(f"`{key}.pacing`: `{curriculum.pacing}` is no pacing function. {advice}")
        own = self.config.extensions
        named = self.routes | own.pacing | own.difficulties
        defaults = {name: each.settings for name, each in named.items() if each.settings}
        for name, given in curriculum.settings.items():
            for setting in sorted(given.keys() - defaults.get(name, {}).keys()):
                raise UserError(
                    f"`{key}.settings.{name}.{setting}` is unknown. List it under the `settings` of that score, "
                    "route or pacing function in `extensions`."
                )
        used = [name for name in (*curriculum.scores, curriculum.pacing, curriculum.route) if name in defaults]
        settings = {name: defaults[name] | curriculum.settings.get(name, {}) for name in used}
        return curriculum.model_copy(update={"settings": settings})

    def _resolved(self, name: str, given_as: str, raw: Raw) -> Experiment:
        """Lay its keys over the sections of config.yaml and validate them. Messages call it `given_as`."""
        within, key, raw = ["experiments", given_as], f"experiments.{given_as}", dict(raw)
        shape = dict(raw.pop("model", {}))
        if (model := shape.pop("name", None)) is None:
            raise UserError(f"`{key}` needs a `model`, or `like` another experiment. {nearest('', self.methods)}")
        if str(model) not in self.methods and str(model) in self and str(model) in self._given:
            # A grid's cell that names a whole experiment as its model.
            return self._resolved(name, given_as, merged(self._inherited(model), raw | {"model": shape}))
        if str(model) not in self.methods:
            raise UserError(f"`{key}.model`: `{model}` is no model. {nearest(model, self.methods)}")
        method = self.methods[model]
        defaults = dict(method.defaults(self._sections))
        raw = merged({part: defaults.pop(part) for part in ("encoder", "images") if part in defaults}, raw)

        # These may stand beside the model's keys, as they may under `cmcl` in config.yaml.
        beside = {each: raw.pop(each) for each in ALSO_UNDER_CMCL if each in raw.keys() - method.Settings.model_fields}
        given = over(self._sections["curriculum"], beside, CurriculumSettings)
        curriculum = self._curriculum(given_as, over(given, raw.pop("curriculum", None) or {}, CurriculumSettings))

        encoder, own_keys = self.config.encoder, list(dotted(raw))
        if own_encoder := raw.pop("encoder", None):
            given = over(self._sections["encoder"], own_encoder, EncoderSettings)
            encoder = validated(EncoderSettings, given, [*within, "encoder"])
        images, data = (
            validated(kind, over(self._sections[part], raw.pop(part, None) or {}, kind), [*within, part])
            for part, kind in (("images", ImageSettings), ("data", DataSettings))
        )
        objective = objective_of(raw.pop("objective", None) or {}, self.config.extensions, [*within, "objective"])
        start = self._start(key, raw.pop("init_from", None))
        if export := start.first_export if isinstance(start, Experiment) else start:
            encoder = export.encoder(encoder)
        values = over(defaults, raw | ({"model": shape} if shape else {}), method.Settings)
        settings = validated(method.Settings, values, within, f" of `{model}`", _OWN_KEYS)
        if curriculum.chosen_route and not method.training(settings).epochs:
            raise UserError(f"`{key}.curriculum` would do nothing with `training.epochs: 0`. Set `curriculum: none`.")
        needs = {*method.needs(settings), *(need for score in curriculum.scores for need in self.scores[score].needs)}
        if own_encoder and not needs & set(ENCODER_NEEDS):
            raise UserError(f"`{key}.encoder` would do nothing: `{model}` reads the pixels itself. Leave it out.")
        experiment = Experiment(name, model, method, settings, curriculum, encoder, images, data, objective, start)
        return with_images(self.config, experiment, own_keys, key)


@cache
def experiments_of(config: Config) -> Experiments:
    return Experiments(config)
