"""Logs runs to one folder for TensorBoard. Unlike a run's own folder, it has the settings and the test scores."""

import time
from collections.abc import Mapping, Sequence

from cxr_curriculum.reporting.tracking.runs import FOLDER, TrackedRun
from cxr_curriculum.reporting.tracking.settings import TrackingSettings
from cxr_curriculum.runtime.store.files import read_record
from cxr_curriculum.storage import write_json


def send(runs: Sequence[TrackedRun], settings: TrackingSettings) -> int:
    """Gives the number of runs that were new, or had new scores."""
    from tensorboard.compat.proto.event_pb2 import Event
    from tensorboard.compat.proto.summary_pb2 import Summary
    from tensorboard.plugins.hparams.summary_v2 import hparams_pb
    from tensorboard.summary.writer.event_file_writer import EventFileWriter

    def scalars(values: Mapping[str, float]) -> Summary:
        return Summary(value=[Summary.Value(tag=name, simple_value=value) for name, value in values.items()])

    sent = 0
    for run in runs:
        folder = FOLDER / "tensorboard" / f"{run.name}-{run.key[:8]}"
        logged = read_record(folder / "logged.json")
        scores = dict(run.scores.items() - (logged or {}).items())
        if logged is not None and not scores:
            continue
        summaries = [(0, scalars(scores))]
        if logged is None:
            summaries += [
                (0, hparams_pb(run.settings)),
                *((step, scalars(point)) for step, point in run.curves.items()),
            ]
        writer = EventFileWriter(str(folder))
        for step, summary in summaries:
            writer.add_event(Event(wall_time=time.time(), step=step, summary=summary))
        writer.close()
        write_json((logged or {}) | scores, folder / "logged.json")
        sent += 1
    return sent
