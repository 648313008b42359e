"""How much likelier a model finds each reference with its own images than with another example's."""

import logging

import numpy as np
import polars as pl

from cxr_curriculum.data.inputs import Inputs
from cxr_curriculum.errors import UserError
from cxr_curriculum.runtime.devices import explain_out_of_memory
from cxr_curriculum.training.protocol import ReportModel
from cxr_curriculum.training.runs import with_shuffled_images

log = logging.getLogger(__name__)

UNMEASURED = pl.DataFrame(schema={"id": pl.String, "own_images": pl.Float64, "other_images": pl.Float64})


def image_losses(model: ReportModel, test: pl.DataFrame, inputs: Inputs, seed: int, batch_size: int) -> pl.DataFrame:
    """Each reference's loss in nats, with its own images and with those that `.shuffled` gives it for this seed.

    There are no rows where the model has no such loss, or where there is no other example.
    """
    if len(test) < 2:
        return UNMEASURED
    try:
        with explain_out_of_memory(model.setting_name("training.micro_batch_size")):
            own, other = (
                model.reference_losses(table, inputs, model.loss_batch_size or batch_size)
                for table in (test, with_shuffled_images(test, seed))
            )
    except (UserError, MemoryError, OSError):
        raise
    except Exception:  # a user's `forward` may need what only training has, and its reports must not be lost for that
        log.warning("`image_gain` stays empty: %s gives no loss outside training.", type(model).__name__, exc_info=True)
        return UNMEASURED
    if own is None or other is None:
        return UNMEASURED
    if not np.isfinite([own, other]).all():
        log.warning("`image_gain` stays empty: the loss of %s is not finite for every report.", type(model).__name__)
        return UNMEASURED
    return pl.DataFrame([test["id"].to_list(), own, other], UNMEASURED.schema, orient="col")
