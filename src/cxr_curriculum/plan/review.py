"""Which predictions the raters compare, and when Table 3 must be built again."""

import hashlib
import json

from cxr_curriculum.config.model import Config
from cxr_curriculum.data.reading.files import content_digest
from cxr_curriculum.errors import UserError, stop_on_mistake
from cxr_curriculum.plan.experiments import experiments_of, with_cmcl
from cxr_curriculum.plan.specs import spec
from cxr_curriculum.reporting.pages.review.settings import files_in, keys_folder, ratings_folder


def compared_predictions(config: Config, dataset: str) -> dict[str, tuple[str, str]]:
    """Each model's predictions without and with CMCL, both of the first seed."""
    known = [name for name in experiments_of(config) if with_cmcl(name) in experiments_of(config)]
    if unknown := [model for model in config.review.models if model not in known]:
        raise UserError(f"`review.models` names {', '.join(unknown)}. Choose from {', '.join(known)}.")

    def file(experiment: str) -> str:
        return f"{config.work_folder(dataset)}/runs/{experiment}/seed{config.seeds[0]}/predictions.parquet"

    return {model: (file(model), file(with_cmcl(model))) for model in config.review.models}


@stop_on_mistake()
def prediction_files(config: Config, dataset: str) -> list[str]:
    return [file for pair in compared_predictions(config, dataset).values() for file in pair]


@stop_on_mistake()
def table3_spec(config: Config, dataset: str) -> str:
    """The files are watched by content rather than declared as inputs, so that asking for the table trains nothing."""
    folder = config.review.folder
    kept = [*files_in(keys_folder(folder)), *files_in(ratings_folder(folder))]
    watched = [(file, content_digest(file)) for file in (*map(str, kept), *prediction_files(config, dataset))]
    return spec(
        "tabulate_ratings",
        folder=folder,
        dataset=dataset,
        preset=config.preset,
        demo=config.datasets[dataset].layout == "demo",
        current=compared_predictions(config, dataset),
        watched=hashlib.sha256(json.dumps(watched).encode()).hexdigest()[:16],
    )
