"""Everything that a training needs in order to carry on after a kill, exactly as if unbroken."""

import zlib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import torch
from torch import Tensor, nn

from cxr_curriculum.curriculum.protocol import Curriculum
from cxr_curriculum.errors import UserError
from cxr_curriculum.runtime.checkpoints import load_checkpoint, save_checkpoint, tell_damaged, writing
from cxr_curriculum.runtime.migrations.unfinished import adam_state, trace_looks_whole
from cxr_curriculum.storage import FORMAT_VERSION, VERSION_KEY, check_version, read_table, write_table
from cxr_curriculum.training.feed import BatchLoader
from cxr_curriculum.training.objectives.interface import Objective
from cxr_curriculum.training.processes import ProcessGroup
from cxr_curriculum.training.protocol import ReportModel

_NO_STEPS = pl.DataFrame(schema={"step": pl.Int64, "loss": pl.Float64, "rows": pl.List(pl.Int64)})


@dataclass
class Progress:
    step: int = 0
    seen: int = 0  # examples
    stopped_early: bool = False
    losses: list[float] = field(default_factory=list)  # since the last validation
    figures: dict[str, list[float]] = field(default_factory=dict)  # the objective's, since then too
    curve: list[dict[str, float]] = field(default_factory=list)
    best_weights: dict[str, Tensor] = field(default_factory=dict)
    trace_parts: int = 0
    trace_checksums: dict[str, int] = field(default_factory=dict)  # by the name of the part
    first_loss: float | None = None
    latest_losses: list[float] = field(default_factory=list)

    @property
    def best(self) -> dict[str, float]:
        """The selected point of the curve: the earliest with the highest score."""
        return max(self.curve, key=lambda point: point["score"])


def _is_whole(part: Path, checksums: dict[str, int]) -> bool:
    try:
        if part.name in checksums:
            return zlib.crc32(part.read_bytes()) == checksums[part.name]
        return trace_looks_whole(part)
    except (OSError, UserError, pl.exceptions.PolarsError, pl.exceptions.PanicException):
        return False


@dataclass
class TrainingState:
    model: ReportModel
    optimizer: torch.optim.Optimizer
    curriculum: Curriculum
    rng: np.random.Generator
    folder: Path
    group: ProcessGroup
    objective: Objective
    shared: nn.Module  # the objective, with its gradients shared by the group
    feed: BatchLoader | None = None
    progress: Progress = field(default_factory=Progress)
    recent_trace: list[dict[str, Any]] = field(default_factory=list)
    # The loss and the objective's figures of the trace's last rows, still on the device.
    unread: list[dict[str, Tensor]] = field(default_factory=list)

    def save(self) -> None:
        self._flush_trace()
        cuda_rng = torch.cuda.get_rng_state() if next(self.model.parameters()).is_cuda else None
        (torch_rng, cuda_rng), *others = self.group.gather((torch.get_rng_state(), cuda_rng))
        if not self.group.is_main:
            return
        state = {
            VERSION_KEY: FORMAT_VERSION,
            "model": self.model.state_dict(),
            "optimizer": self.optimizer.state_dict()["state"],
            "curriculum": self.curriculum.state_dict(),
            "progress": vars(self.progress),
            "rng": self.rng.bit_generator.state,
            "torch_rng": torch_rng,
            "cuda_rng": cuda_rng,
            "other_rngs": others,
        }
        save_checkpoint(state, self.folder / "checkpoint.pt")

    def _whole_checkpoint(self, path: Path) -> dict[str, Any] | None:
        """One that is damaged, or whose trace is, is deleted."""
        if state := load_checkpoint(path):
            check_version(path, state.get(VERSION_KEY))
            progress = Progress(**state["progress"])
            parts = map(self._trace_part, range(progress.trace_parts))
            if not (damaged := next((part for part in parts if not _is_whole(part, progress.trace_checksums)), None)):
                return state
            tell_damaged(damaged)
        path.unlink(missing_ok=True)
        return None

    def restore(self) -> bool:
        path = self.folder / "checkpoint.pt"
        found = self._whole_checkpoint(path) if self.group.is_main else None
        if self.group.broadcast(lambda: found is None):
            return False
        state = found or torch.load(path, map_location="cpu", weights_only=True)
        self.model.load_state_dict(state["model"])
        self.optimizer.load_state_dict(self.optimizer.state_dict() | {"state": adam_state(state["optimizer"])})
        self.curriculum.load_state_dict(state["curriculum"])
        self.progress = Progress(**state["progress"])
        self.rng.bit_generator.state = state["rng"]
        saved = [(state["torch_rng"], state["cuda_rng"]), *state.get("other_rngs", [])]
        if self.group.rank < len(saved):  # a process that has joined since keeps the stream that it was seeded with
            torch_rng, cuda_rng = saved[self.group.rank]
            torch.set_rng_state(torch_rng)
            if cuda_rng is not None and next(self.model.parameters()).is_cuda:
                torch.cuda.set_rng_state(cuda_rng)
        return True

    def whole_trace(self) -> pl.DataFrame:
        self._flush_trace()
        return self.group.broadcast(self._read_trace)

    def _trace_part(self, number: int) -> Path:
        return self.folder / f"trace-{number}.parquet"

    def _read_trace(self) -> pl.DataFrame:
        parts = [read_table(self._trace_part(part)) for part in range(self.progress.trace_parts)]
        return pl.concat(parts or [_NO_STEPS], how="diagonal_relaxed", rechunk=True)

    def _flush_trace(self) -> None:
        """The trace goes to disk in parts, so that a checkpoint does not grow with the steps taken."""
        if self.recent_trace:
            if self.group.is_main:
                trace = pl.DataFrame(self.recent_trace, infer_schema_length=None)
                part = self._trace_part(self.progress.trace_parts)
                with writing(part):
                    write_table(trace, part)
                self.progress.trace_checksums[part.name] = zlib.crc32(part.read_bytes())
            self.progress.trace_parts += 1
            self.recent_trace.clear()
