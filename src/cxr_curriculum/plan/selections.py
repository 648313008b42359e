"""The files of an experiment with `data`, which learns from a selection of studies and not from the whole dataset.

Each seed draws its own. All that is made from training studies is made again from these, under selections/NAME/.
A mixture copies no features: an input with a row for each image is a list of the datasets' files.
"""

from collections.abc import Iterable

from cxr_curriculum.config.messages import nearest
from cxr_curriculum.config.model import Config
from cxr_curriculum.data.needs import PER_IMAGE
from cxr_curriculum.errors import UserError
from cxr_curriculum.methods.interface import ENCODER_NEEDS, IMAGE_NEEDS, TOWER
from cxr_curriculum.plan.encoder import encoder_variant, head_file, is_tuned
from cxr_curriculum.plan.experiments import Experiment, experiments_of
from cxr_curriculum.plan.ingest import pixel_shards
from cxr_curriculum.plan.recipes import Recipe
from cxr_curriculum.plan.sources import Files, Sources
from cxr_curriculum.runtime.store.files import digest_of

BY_STUDY = {"labels": "report_of", "attributes": "study_id"}  # labels go with the report, the others with the patient
_WRITE_BY_STUDY = "cxr_curriculum.data.selection.examples:write_by_study"


def further_datasets(config: Config) -> list[str]:
    """Those that the runs on `config.dataset` are tested or trained on."""
    names = [name for table in config.tables.values() for name in table.test_on]
    names += [name for each in experiments_of(config).values() for name in each.data.shares(config.dataset)]
    return [name for name in dict.fromkeys(names) if name != config.dataset and name in config.datasets_with_reports]


class Selections(Sources):
    def __init__(self, config: Config, dataset: str) -> None:
        super().__init__(config, dataset)
        self._members: dict[str, Sources] = {dataset: self}
        self._known: dict[tuple[object, ...], Files] = {}
        self._lend()

    def _lend(self) -> None:
        """Add the jobs that make this dataset's features for other datasets' mixtures.

        They come first, so that their paths are the same in every plan of this dataset.
        """
        mixing = [each for each in experiments_of(self.config).values() if each.data.train_on.get(self.dataset)]
        others = [name for name in self.config.datasets_with_reports if mixing and name != self.dataset]
        for home in (Sources(self.config, name) for name in others):
            for experiment in mixing:
                prepared = experiment.method.prepared(experiment.settings, home.layout)
                by_image = (need for need in experiment.needs if need in PER_IMAGE)
                needs = ["pooled", "regions", *by_image, *({TOWER} & prepared.keys())]
                self._sources(experiment, needs, home)
                self._features("pooled", "", None, home)

    def _member(self, dataset: str) -> Sources:
        if dataset not in self._members:
            self._members[dataset] = Selections(self.config, dataset)
        return self._members[dataset]

    def selection(self, experiment: Experiment) -> str:
        """The name of its selection of studies. It is empty for the whole of this dataset, as it is."""
        data, shares = experiment.data, experiment.data.shares(self.dataset)
        parts = [f"fraction_{data.fraction!r}"] if data.fraction < 1 else []
        parts += [f"mismatch_{data.mismatch!r}"] if data.mismatch else []
        parts += [f"mixture_{digest_of(shares)[:8]}"] if list(shares) != [self.dataset] else []
        return "-".join(parts)

    def _within(self, experiment: Experiment, path: str) -> str:
        if not (name := self.selection(experiment)):
            return path
        return f"selections/{name}/{path}" if "{seed}" in path else f"selections/{name}/seed{{seed}}/{path}"

    def _claim(self, experiment: Experiment, path: str, recipe: Recipe) -> str:
        return self.recipes.claim(f"{self.work}/{self._within(experiment, path)}", recipe)

    def _training_layout(self, experiment: Experiment) -> str:
        """IU X-Ray's own tags serve no other dataset, so a mixture with it is prepared as one of the others."""
        datasets = self.config.datasets
        layouts = [datasets[name].layout for name in experiment.data.shares(self.dataset) if name in datasets]
        return next((each for each in (self.layout, *layouts) if each != "iu_xray"), self.layout)

    def _sources(self, experiment: Experiment, needs: Iterable[str], home: Sources | None = None) -> Files:
        """For training, from its selection. With a `home`, for testing: this dataset's own files."""
        files: Files = {}
        for need in needs:  # each is asked for a dozen times an experiment
            if (key := (experiment.reading, need, home)) not in self._known:
                self._known[key] = self._found(experiment, [need], home)
            files |= self._known[key]
        return files

    def _found(self, experiment: Experiment, needs: Iterable[str], home: Sources | None) -> Files:
        if home or not self.selection(experiment):
            return super()._sources(experiment, needs, home)
        members = self._checked_members(experiment)
        files: Files = {}
        for need in needs:
            if need in ENCODER_NEEDS:
                self._check_encoder(experiment)
            if need in ("train", "val"):
                files[need] = self._selected_split(experiment, need)
            elif need in ("studies", "images"):
                files[need] = self._selected_studies(experiment).replace("studies.parquet", f"{need}.parquet")
            elif need in BY_STUDY:
                inputs = {"tables": [each._sources(experiment, [need], each)[need] for each in members]}
                values = {"datasets": [each.dataset for each in members], "home": self.dataset, "key": BY_STUDY[need]}
                inputs |= self._sources(experiment, ["studies"])
                told = {"function": _WRITE_BY_STUDY, "values": values}
                recipe = Recipe("prepare", inputs, told, (_WRITE_BY_STUDY,), quick=True)
                files[need] = self._claim(experiment, f"{need}.parquet", recipe)
            elif need == "probabilities":
                files[need] = self._probabilities(experiment)
            elif need in PER_IMAGE:
                paths = [each._sources(experiment, [need], self)[need] for each in members]
                files[need] = paths if len(paths) > 1 else paths[0]
            else:
                files |= super()._sources(experiment, [need])
        return files

    def training_file(self, name: str, need: str) -> str:
        return self._sources(experiments_of(self.config)[name], [need])[need]

    def known_features(self, experiment: Experiment) -> list[str]:
        """The usual encoder's pooled features of the datasets that it trains on."""
        return [each._features("pooled", "", None, self) for each in self._checked_members(experiment)]

    def _checked_members(self, experiment: Experiment) -> list[Sources]:
        key, datasets = f"`experiments.{experiment.name}`", self.config.datasets
        for name in experiment.data.train_on:
            if name not in self.config.datasets_with_reports:
                advice = nearest(name, self.config.datasets_with_reports)
                raise UserError(f"{key}: `{name}` under `data.train_on` is no dataset with reports. {advice}")
            if self._is_asked_for and datasets[name].pixel_recipe != (recipe := datasets[self.dataset].pixel_recipe):
                raise UserError(
                    f"{key}: its pixels are made as `{recipe}`. Set `datasets.{name}.pixel_recipe` to that."
                )
        tower = experiment.method.prepared(experiment.settings, self.layout).get(TOWER)
        if tower and self.selection(experiment) and not set(tower.needs) <= set(IMAGE_NEEDS):
            raise UserError(f"{key}: the method's `{TOWER}` learns from the whole training split. Leave out `data`.")
        return [self._member(name) for name in experiment.data.shares(self.dataset)]

    @property
    def _is_asked_for(self) -> bool:
        """Whether experiments are trained here. Every dataset has a plan, even one that is only tested on."""
        return self.dataset in (self.config.dataset, *self.config.compare_datasets)

    def _head(self, experiment: Experiment) -> tuple[str, bool]:
        """The file of its 14-way head, and whether that learns from this dataset's labels."""
        head = head_file(self.config, self.dataset, encoder_variant(self.config, experiment))
        return head, experiment.encoder.source != "checkpoint" and head.startswith(f"{self.work}/")

    def _check_encoder(self, experiment: Experiment) -> None:
        data = experiment.data
        sees_more = data.fraction < 1 or data.mismatch or self.dataset not in data.shares(self.dataset)
        if sees_more and self._is_asked_for and is_tuned(experiment.encoder) and self._head(experiment)[1]:
            raise UserError(
                f"`experiments.{experiment.name}`: its encoder is tuned on all the true training labels of "
                f"{self.dataset}, which `data` is meant to withhold. Set `encoder.depth: head`; with `encoder.train`, "
                "the encoder then learns from the run's own studies."
            )

    def _overlap(self, members: list[Sources]) -> str:
        """This dataset is always among those compared, since every run is tested on it."""
        names = sorted({self.dataset, *(each.dataset for each in members)})
        inputs = {table: [f"results/{name}/{table}.parquet" for name in names] for table in ("studies", "images")}
        inputs["shards"] = [shard for name in names for shard in pixel_shards(self.config, name)]
        datasets = [(name, self.config.datasets[name].layout, self.config.datasets[name].shards) for name in names]
        recipe = Recipe("find_overlap", inputs, {"datasets": datasets})
        return self.recipes.claim(f"{self.work}/selections/overlap-{'+'.join(names)}.csv", recipe)

    def _selected_studies(self, experiment: Experiment) -> str:
        members, data = self._checked_members(experiment), experiment.data
        inputs: Files = {
            f"all_{table}": [f"{each.data}/{table}.parquet" for each in members] for table in ("studies", "images")
        }
        inputs |= {} if members == [self] else {"overlap": self._overlap(members)}
        values = {"datasets": [each.dataset for each in members], "home": self.dataset}
        values |= data.model_dump(include={"fraction", "mismatch"})
        return self._claim(experiment, "studies.parquet", Recipe("select_studies", inputs, values, seeded=True))

    def _selected_split(self, experiment: Experiment, split: str) -> str:
        examples = experiment.method.examples(experiment.settings, self.layout)
        values = {"examples": dict(examples), "shares": experiment.data.shares(self.dataset)}
        inputs = self._sources(experiment, ["studies", "images"])
        recipe = Recipe("prepare_examples", inputs, values, (examples.function,), seeded=True)
        path = self._claim(experiment, f"examples/{self._folder(examples)}/train.parquet", recipe)
        return path.replace("train.parquet", f"{split}.parquet")

    def _probabilities(self, experiment: Experiment) -> str:
        head, learns_here = self._head(experiment)
        inputs = self._sources(experiment, ["pooled"])
        if learns_here and not is_tuned(experiment.encoder):
            inputs["labelled"] = list(map(str, self._sources(experiment, ["studies", "images", "labels"]).values()))
        else:
            inputs["head"] = head
        variant = encoder_variant(self.config, experiment)
        return self._claim(experiment, f"probabilities{variant}.npy", Recipe("select_probabilities", inputs))
