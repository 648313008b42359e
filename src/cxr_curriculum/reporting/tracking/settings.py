"""Where runs are logged, beside results/."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, StringConstraints

from cxr_curriculum.runtime.schema import Section, listed

Tracker = Literal["tensorboard", "mlflow", "wandb"]  # each is a library, and a module `to_<name>` here


class TrackingSettings(Section):
    to: Annotated[tuple[Tracker, ...], BeforeValidator(listed)] = ()  # any of `tensorboard`, `mlflow` and `wandb`
    # MLflow's experiment, and the project at Weights & Biases.
    project: Annotated[str, StringConstraints(pattern=r"^\w[\w .-]*$")] = "cxr-curriculum"
    mlflow_uri: str | None = None  # an MLflow server or database; null means one in results/tracking/mlflow/
