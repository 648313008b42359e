"""Tells a training's progress to the terminal, in its log and in TensorBoard."""

import logging
import shutil
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

from cxr_curriculum.runtime.progress import Meter

log = logging.getLogger(__name__)


class Monitor:
    def __init__(self, run_folder: Path, budget: int, curve: Sequence[Mapping[str, float]], seen: int) -> None:
        # Slow to import, and a job that only generates imports the loop too.
        from tensorboard.summary.writer.event_file_writer import EventFileWriter

        # The folder may hold another run's points, or those that a killed job wrote after its last checkpoint.
        shutil.rmtree(run_folder / "tensorboard", ignore_errors=True)
        self.events = EventFileWriter(str(run_folder / "tensorboard"))
        for point in curve:
            self._record(point)
        self.meter = Meter(total=budget, initial=seen, unit="report")

    def advanced(self, seen: int, step: int) -> None:
        self.meter.facts["step"] = step
        self.meter.update(seen - self.meter.n)

    def validated(self, point: Mapping[str, float]) -> None:
        figures = (point[name] for name in ("step", "epoch", "loss", "score"))
        log.info("Step %d, epoch %.2f: loss %.3f, validation %.4f", *figures)
        self._record(point)

    def _record(self, point: Mapping[str, float]) -> None:
        from tensorboard.compat.proto.event_pb2 import Event
        from tensorboard.compat.proto.summary_pb2 import Summary

        values = [Summary.Value(tag=name, simple_value=value) for name, value in point.items() if name != "step"]
        self.events.add_event(Event(wall_time=time.time(), step=int(point["step"]), summary=Summary(value=values)))
        self.events.flush()

    def close(self) -> None:
        self.meter.close()
        self.events.close()
