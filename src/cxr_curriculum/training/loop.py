"""The one training loop: any model under any curriculum. It is never given the test split."""

import logging
import math
import statistics
import time
from bisect import bisect_right
from contextlib import closing, nullcontext
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl
import torch
from torch import Tensor
from torch.nn.parallel import DistributedDataParallel

from cxr_curriculum.curriculum.protocol import Curriculum, Draw
from cxr_curriculum.errors import UserError
from cxr_curriculum.evaluation.selection import Selection, validation_scores
from cxr_curriculum.runtime.devices import explain_out_of_memory, mixed_precision
from cxr_curriculum.training.curves import kept_point, with_last_kept
from cxr_curriculum.training.feed import BatchLoader, MicroBatch
from cxr_curriculum.training.monitor import Monitor
from cxr_curriculum.training.objectives.interface import Objective
from cxr_curriculum.training.optimiser import optimiser_of, rate_factor
from cxr_curriculum.training.processes import SINGLE_PROCESS, ProcessGroup
from cxr_curriculum.training.protocol import Examples, ReportModel, batch_losses, generate_reports
from cxr_curriculum.training.settings import SearchSettings, TrainingSettings
from cxr_curriculum.training.state import Progress, TrainingState

log = logging.getLogger(__name__)
SAVING_SHARE = 0.03  # of the time, at most, goes to checkpoints
UNREAD_STEPS = 32  # reading a loss waits for the device, so this many are read at once
# A run has exploded when the median loss of EXPLOSION_STEPS steps is EXPLOSION times its first, or 1 if that is more.
EXPLOSION, EXPLOSION_STEPS = 3, 9


@dataclass
class Trained:
    curves: pl.DataFrame  # one row a validation
    trace: pl.DataFrame  # one row a step
    selected_step: int


def validation_points(examples: int, settings: TrainingSettings) -> list[int]:
    """The counts of examples seen at which to validate. The last is the whole budget."""
    points: list[int] = []
    for epoch in range(settings.epochs):
        times = settings.early_validations if epoch < settings.early_epochs else 1
        points += [epoch * examples + math.ceil(examples * (part + 1) / times) for part in range(times)]
    return points or [0]


def start_training(
    model: ReportModel,
    curriculum: Curriculum,
    settings: TrainingSettings,
    seed: int,
    workspace: Path,
    group: ProcessGroup = SINGLE_PROCESS,
    objective: Objective | None = None,
) -> TrainingState:
    # Each process drops out its own units. All else is drawn alike in all of them.
    torch.manual_seed(seed if group.is_main else int(np.random.default_rng([seed, 2, group.rank]).integers(2**32)))
    # Adam's moments for rare words decay into denormal numbers, which are many times slower on a CPU.
    torch.set_flush_denormal(True)
    optimizer, objective = optimiser_of(model, settings), objective or Objective(model)
    rng, shared = np.random.default_rng([seed, 1, 1]), group.data_parallel(objective)
    return TrainingState(model.train(), optimizer, curriculum, rng, workspace, group, objective, shared)


def _measure(state: TrainingState, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each report's loss and tokens, the very same in every process."""
    assert state.feed
    nll, tokens = zip(*state.group.gather(batch_losses(state.model, state.feed.to_measure(rows))), strict=True)
    return np.concatenate(nll), np.concatenate(tokens)


def _draw(state: TrainingState) -> Draw:
    def per_token(rows: np.ndarray) -> np.ndarray:
        if not np.isfinite(losses := np.divide(*_measure(state, rows))).all():
            raise _diverged(state, f"a report's loss is not finite after step {state.progress.step}")
        return losses

    return state.curriculum.draw(per_token)


def _backward(state: TrainingState, pieces: list[MicroBatch], device: torch.device) -> dict[str, Tensor]:
    """Leave the whole batch's gradient in the model, and give its `loss` and the objective's figures."""
    shared, whole = state.shared, len(pieces) == state.group.size == 1
    sums = []
    for piece in pieces:
        holds_back = isinstance(shared, DistributedDataParallel) and piece is not pieces[-1]
        with shared.no_sync() if holds_back else nullcontext():  # type: ignore[operator]
            with mixed_precision(device):
                loss, count, figures = shared(piece)
            if whole:
                loss.backward()
                return {"loss": loss.detach(), **figures}
            weight, examples = count.float() * piece.counts, len(piece.rows) * piece.counts
            (loss * weight).backward()
        weighted = (figure * examples for figure in (torch.ones_like(weight), *figures.values()))
        sums.append(torch.stack([loss.detach() * weight, weight, *weighted]))
    loss, count, examples, *totals = state.group.all_reduce(sum(sums[1:], sums[0]))
    gradients = [parameter.grad for parameter in state.model.parameters() if parameter.grad is not None]
    torch._foreach_mul_(gradients, state.group.size / count)  # they have been averaged over the processes
    return {"loss": loss / count} | {name: total / examples for name, total in zip(figures, totals, strict=True)}


def take_step(state: TrainingState, examples: Examples, settings: TrainingSettings, budget: int) -> None:
    """Draw a batch and learn from it. On a GPU the work may still be running when this returns."""
    model, progress, device = state.model, state.progress, next(state.model.parameters()).device
    if state.feed is None or state.feed.examples is not examples:
        state.feed = BatchLoader(examples, device, settings.piece_size, state.group)
    draw = _draw(state).first(budget - progress.seen)
    pieces = state.feed.to_learn(draw, state.rng)
    state.feed.look_ahead(state.curriculum, state.rng, budget - progress.seen - len(draw.rows))

    figures = _backward(state, pieces, device)
    if settings.max_gradient_norm:
        torch.nn.utils.clip_grad_norm_(model.parameters(), settings.max_gradient_norm, foreach=True)
    if settings.max_gradient_value:
        torch.nn.utils.clip_grad_value_(model.parameters(), settings.max_gradient_value, foreach=True)
    for group in state.optimizer.param_groups:
        group["lr"] = group["peak"] * rate_factor(settings, progress.step, progress.seen, budget)
    state.optimizer.step()
    state.optimizer.zero_grad()

    progress.step += 1
    progress.seen += len(draw.rows)
    state.unread.append(figures)
    state.recent_trace.append({"step": progress.step, "loss": None, **draw.trace, "rows": draw.rows.tolist()})
    if len(state.unread) >= UNREAD_STEPS:
        _read_losses(state)


def _diverged(state: TrainingState, what: str) -> UserError:
    return UserError(f"The training diverged: {what}. Lower `{state.model.setting_name('training.learning_rate')}`.")


def _check_loss(state: TrainingState, first: float, loss: float, when: str) -> None:
    if not math.isfinite(loss) or (state.objective.is_likelihood and loss > EXPLOSION * max(1, first)):
        raise _diverged(state, f"the loss was {first:.3g} at first, and {loss:.3g} {when}")


def _probe_loss(state: TrainingState, examples: Examples, settings: TrainingSettings) -> float:
    """The loss per token on the first examples. Only this can show what the very last step did."""
    with explain_out_of_memory(state.model.setting_name("training.micro_batch_size")):
        nll, tokens = _measure(state, np.arange(min(len(examples.ids), settings.batch_size)))
    return float(nll.sum() / tokens.sum())


def _read_losses(state: TrainingState) -> None:
    if not state.unread:
        return
    progress, names = state.progress, list(state.unread[0])
    steps = torch.stack([value for step in state.unread for value in step.values()]).view(-1, len(names)).tolist()
    state.unread.clear()
    for row, (loss, *figures) in zip(state.recent_trace[-len(steps) :], steps, strict=True):
        row["loss"] = loss
        for name, figure in zip(names[1:], figures, strict=True):
            row[name] = figure
            progress.figures.setdefault(name, []).append(figure)
        if not math.isfinite(loss):
            raise _diverged(state, f"the loss became {loss} at step {row['step']}")
        progress.first_loss = loss if progress.first_loss is None else progress.first_loss
        progress.losses.append(loss)
        progress.latest_losses = [*progress.latest_losses, loss][-EXPLOSION_STEPS:]
        if len(progress.latest_losses) == EXPLOSION_STEPS and not state.curriculum.chooses_by_loss:
            _check_loss(state, progress.first_loss, statistics.median(progress.latest_losses), f"by step {row['step']}")


def _check_health(state: TrainingState) -> None:
    """Stop a diverged run before its weights are validated or saved. No loss shows the latest step yet."""
    _read_losses(state)
    learning = [parameter for group in state.optimizer.param_groups for parameter in group["params"]]
    if not torch.stack([parameter.isfinite().all() for parameter in learning]).all():
        raise _diverged(state, f"some weights are not finite after step {state.progress.step}")


def _judge_reports(
    state: TrainingState, validation: Examples, selection: Selection, search: SearchSettings
) -> dict[str, float]:
    group = state.group
    parts = group.gather(generate_reports(state.model, validation, search, group.shard(len(validation.ids))))
    reports = [report for part in parts for report in part]
    scores = group.broadcast(lambda: validation_scores(validation.references, reports, selection))
    return scores | {"distinct": len(set(reports)) / len(reports)}


def _validate(
    state: TrainingState, validation: Examples, epoch: float, settings: TrainingSettings, search: SearchSettings
) -> dict[str, float]:
    _check_health(state)
    progress = state.progress
    point = {"step": progress.step, "epoch": epoch, "loss": float(np.mean(progress.losses))}
    point |= {name: float(np.mean(values)) for name, values in progress.figures.items()}
    own_figures = state.group.broadcast(lambda: state.model.validation_figures(validation))
    search = search.model_copy(update={"beam_size": settings.validation_beam_size})
    point |= own_figures or _judge_reports(state, validation, settings.selection, search)
    progress.losses.clear()
    progress.figures.clear()
    progress.curve.append(point)
    if progress.best is point and settings.keep == "best":
        progress.best_weights = {name: value.to("cpu", copy=True) for name, value in state.model.state_dict().items()}
    return point


def _out_of_patience(progress: Progress, points: list[int], examples: int, patience: int | None) -> bool:
    """Whether the best validation is `patience` epochs ago. Each counts where it was due, not at its batch's end."""
    best, latest = (
        bisect_right(points, seen) - 1 for seen in (round(progress.best["epoch"] * examples), progress.seen)
    )
    return patience is not None and points[latest] - points[best] >= patience * examples


def train(
    model: ReportModel,
    curriculum: Curriculum,
    training: Examples,
    validation: Examples,
    settings: TrainingSettings,
    search: SearchSettings,
    *,
    seed: int,
    run_folder: Path,
    workspace: Path,
    checkpoint_seconds: float = 120,
    group: ProcessGroup = SINGLE_PROCESS,
    objective: Objective | None = None,
) -> Trained:
    """Train `model`, on the device that it is on, and leave it with the weights that `settings.keep` names.

    The budget is `settings.epochs` passes' worth of examples. A checkpoint in `workspace` is resumed.
    """
    state = start_training(model, curriculum, settings, seed, workspace, group, objective)
    state.feed = feed = BatchLoader(training, next(model.parameters()).device, settings.piece_size, group)
    untrained_loss = _probe_loss(state, training, settings)
    if state.restore():
        log.warning("Resuming %s from step %d.", run_folder, state.progress.step)
    progress = state.progress
    points = validation_points(len(training.ids), settings)
    monitor = Monitor(run_folder, points[-1], progress.curve, progress.seen) if group.is_main else None
    next_save = time.monotonic() + checkpoint_seconds

    with closing(feed), closing(monitor) if monitor else nullcontext():
        while progress.seen < points[-1] and not progress.stopped_early:
            due = next(point for point in points if point > progress.seen)
            with explain_out_of_memory(model.setting_name("training.micro_batch_size")):
                take_step(state, training, settings, points[-1])
            if monitor:
                monitor.advanced(progress.seen, progress.step)
            if progress.seen >= due:
                point = _validate(state, validation, progress.seen / len(training.ids), settings, search)
                progress.stopped_early = _out_of_patience(progress, points, len(training.ids), settings.patience)
                if monitor:
                    monitor.validated(point)
            if group.gather((now := time.monotonic()) >= next_save)[0]:  # by the main process's clock
                _check_health(state)
                state.save()
                # GIT-base's state takes gigabytes: on a slow disk, wait longer. Zero asks for a save at every step.
                pause = checkpoint_seconds and max(checkpoint_seconds, (time.monotonic() - now) / SAVING_SHARE)
                next_save = time.monotonic() + pause
        if settings.epochs:
            _check_loss(state, untrained_loss, _probe_loss(state, training, settings), "after the last step")
        else:
            progress.losses.append(untrained_loss)
            point = _validate(state, validation, 0.0, settings, search)
            if monitor:
                monitor.validated(point)

    curves = pl.DataFrame(progress.curve)
    if settings.keep == "best":
        model.load_state_dict(progress.best_weights)
    else:
        curves = with_last_kept(curves)
    kept = kept_point(curves)
    log.info("Selected step %d, with validation score %.4f.", kept["step"], kept["score"])
    return Trained(curves, state.whole_trace(), kept["step"])
