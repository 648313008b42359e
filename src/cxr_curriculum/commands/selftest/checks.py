"""`cxr selftest`: every method trains, resumes and generates on made-up data, and the device is held against the CPU.

It knows a method only through `Method` and `ReportModel`, so a user's own is tested like the built-in ones.
"""

import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import chdir, contextmanager, suppress
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import torch
from safetensors.torch import load_file, save_file
from torch import Tensor
from torch.optim.optimizer import register_optimizer_step_pre_hook

from cxr_curriculum.commands.in_process import without_warnings
from cxr_curriculum.commands.selftest.building import WORK, Builder, write_images, write_studies
from cxr_curriculum.config.model import Config
from cxr_curriculum.config.reading import load_config
from cxr_curriculum.curriculum.protocol import Plain
from cxr_curriculum.data.imaging.size import STORED_SIZE
from cxr_curriculum.data.inputs import Inputs
from cxr_curriculum.data.text.words import r2gen_tokens
from cxr_curriculum.encoder.features import ImageEncoder
from cxr_curriculum.encoder.resnet.encoder import ResNetEncoder
from cxr_curriculum.encoder.resnet.network import ResNet
from cxr_curriculum.errors import UserError
from cxr_curriculum.methods.interface import Method
from cxr_curriculum.plan.experiments import experiments_of
from cxr_curriculum.plan.hardware import may_have_gpu
from cxr_curriculum.runtime.devices import choose_device, has_bf16, release_cards, why_no_gpu
from cxr_curriculum.storage import read_table
from cxr_curriculum.training.loop import start_training, take_step
from cxr_curriculum.training.processes import SINGLE_PROCESS, ProcessGroup, in_processes
from cxr_curriculum.training.protocol import Examples, ReportModel, report_losses
from cxr_curriculum.training.runs import Run, load_model, start_model
from cxr_curriculum.training.settings import SearchSettings

CPU = torch.device("cpu")
# Of different lengths, so that they leave a batch at different times. Each goes with images of its own.
REPORTS = (
    "The lungs are clear. No pleural effusion.",
    "The heart is enlarged. There is pulmonary edema. No pneumothorax.",
    "Small pleural effusion.",
    "A chest tube is present. The lungs are clear.",
)
BATCH, STEPS, STEPS_BEFORE_THE_CUT = 4, 100, 3
# Of a distance, as a share of the CPU's values. Even in fp32, cuDNN multiplies in TF32, which keeps ten bits.
FP32_LIMIT, TF32_LIMIT, BF16_LIMIT = 1e-4, 0.02, 0.15
Figures = dict[str, Any]  # what a check measured, and whether that is `ok`


@contextmanager
def _before_each_step(call: Callable[[torch.optim.Optimizer], None]) -> Iterator[None]:
    with register_optimizer_step_pre_hook(lambda optimizer, *_: call(optimizer)):
        yield


class _Cut(Exception):
    pass


def cut_short(run: Run, steps: int, group: ProcessGroup = SINGLE_PROCESS) -> None:
    """Leave the run as if it were killed in the middle of the step after these."""
    left = iter(range(steps))

    def count(_: object) -> None:
        if next(left, None) is None:
            raise _Cut

    with suppress(_Cut), _before_each_step(count):
        run.model_copy(update={"checkpoint_seconds": 0})(group)


def _distance(found: Tensor, expected: Tensor) -> float:
    """The norm of the difference, as a share of the expected values' norm."""
    return float((found.double() - expected.double()).norm() / expected.double().norm())


def _within(limit: float, **distances: float) -> Figures:
    return {"ok": all(distance <= limit for distance in distances.values()), **distances, "limit": limit}


def _gradient(model: torch.nn.Module) -> Tensor:
    learning = (parameter for parameter in model.parameters() if parameter.requires_grad)
    return torch.cat(
        [(torch.zeros_like(each) if each.grad is None else each.grad).flatten() for each in learning]
    ).cpu()


class MethodChecks:
    def __init__(self, builder: Builder, experiment: str, device: torch.device) -> None:
        self.builder, self.folder, self.device = builder, WORK / f"runs/{experiment}/seed0", device
        self.experiment = builder.plan.experiments[experiment]

    def all(self) -> dict[str, Callable[[], Figures]]:
        checks = [self.trains, self.resumes, self.generates, self.decoding, self.fp32, self.bf16, self.accumulation]
        if self.device != CPU and not has_bf16(self.device):
            checks.remove(self.bf16)  # no job uses it on such a card
        return {check.__name__: check for check in checks}

    @cached_property
    def run(self) -> Run:
        """The pipeline's own, cut to one pass. It is selected on BLEU-4, as METEOR would need WordNet."""
        run: Run = self.builder.task(self.folder / "weights.safetensors").run()
        short = {"epochs": 1, "batch_size": BATCH, "micro_batch_size": None, "early_epochs": 0, "warmup_steps": 0}
        training = run.training.model_copy(update=short | {"selection": "bleu4"})
        return run.model_copy(update={"training": training, "checkpoint_seconds": 3600})

    def _trained(self, device: torch.device) -> ReportModel:
        return load_model(self.run.model, self.folder / "model.json", self.folder / "weights.safetensors").to(device)

    @cached_property
    def _examples(self) -> Examples:
        inputs = self.run.inputs()
        return _untrained(self.run, CPU).examples(inputs["train"], inputs, training=True)

    def _losses(self, model: ReportModel) -> tuple[np.ndarray, np.ndarray]:
        """The losses of the first training examples. The rest, and the other splits, only repeat them."""
        return report_losses(model.learner, self._examples, np.arange(2 * len(REPORTS)), BATCH)

    @cached_property
    def _at_test_time(self) -> Inputs:
        files = self.builder.plan.applied(self.experiment)
        return Inputs.of({name: self.builder.make(file) for name, file in files.items() if "{seed}" not in file})

    def _write(self, model: ReportModel, batch_size: int, beam_size: int = 1) -> list[str]:
        search = SearchSettings(batch_size=batch_size, beam_size=beam_size)
        return model.write_reports(self._at_test_time["test"], self._at_test_time, search)

    def trains(self) -> Figures:
        """The saved model has a lower loss than the untrained one."""
        self.run()
        losses = map(self._losses, (_untrained(self.run, self.device), self._trained(self.device)))
        before, after = (float(nll.sum() / tokens.sum()) for nll, tokens in losses)
        return {"ok": after < before, "loss_before": before, "loss_after": after}

    def resumes(self) -> Figures:
        """Exactly on the CPU. A GPU adds in no fixed order, so there the first losses after the cut must be close."""
        folder, steps = Path(tempfile.mkdtemp(dir=self.folder)), []
        run = self.run.model_copy(update={"folder": folder, "workspace": folder})
        cut_short(run, STEPS_BEFORE_THE_CUT)
        with _before_each_step(lambda optimizer: steps.append(1)):
            run()
        whole, resumed = (read_table(each / "trace.parquet") for each in (self.folder, run.folder))
        carried_on = len(steps) == len(whole) - STEPS_BEFORE_THE_CUT and resumed["rows"].equals(whole["rows"])
        distances = {"loss": _early_distance(resumed, whole)}
        if self.device == CPU:
            distances["weights"] = _distance(*map(_weights, (run.folder, self.folder)))
        figures = _within(0 if self.device == CPU else 0.01, **distances)
        return figures | {"ok": figures["ok"] and carried_on, "steps_after_the_cut": len(steps)}

    def _certain(self, model: ReportModel) -> list[int]:
        """The test examples whose reference has well over half of the model's probability."""
        doubted = {
            text for text, nll in zip(self._examples.references, self._losses(model)[0], strict=False) if nll > 0.5
        }
        return [row for row, text in enumerate(self._at_test_time["test"]["reference"]) if text not in doubted]

    def _differing(self, model: ReportModel, first: list[str], second: list[str]) -> int:
        """On a GPU, only among the certain: its rounding may tip a close choice of a word."""
        rows = range(len(first)) if self.device == CPU else self._certain(model)
        return sum(first[row] != second[row] for row in rows)

    def generates(self) -> Figures:
        """A report for each study, the same as the CPU writes."""
        model, studies = self._trained(self.device), len(self._at_test_time["test"])
        written = self._write(model, BATCH)
        if (count := sum(bool(report.strip()) for report in written)) != studies or len(written) != studies:
            return {"ok": False, "studies": studies, "reports": count}
        differing = self._differing(model, written, self._write(self._trained(CPU), BATCH))
        return {"ok": not differing, "reports": count, "unlike_the_cpus": differing}

    def decoding(self) -> Figures:
        """Cached search: in a batch against alone, and against the loss, which reads whole texts at once."""
        model, references = self._trained(self.device), self._at_test_time["test"]["reference"]
        greedy, beam = ([self._write(model, size, beam_size) for size in (BATCH, 1)] for beam_size in (1, 3))
        differing = self._differing(model, *greedy) + self._differing(model, *beam)
        # A model that writes by other means than the part that it trains is not bound by that part's loss.
        certain = self._certain(model) if model.learner is model else []
        missed = sum(r2gen_tokens(greedy[0][row]) != r2gen_tokens(references[row]) for row in certain)
        return {"ok": not differing + missed, "unlike_alone": differing, "certain": len(certain), "missed": missed}

    def _loss_and_gradient(self, device: torch.device, bf16: bool) -> tuple[Tensor, Tensor]:
        model, batch = _untrained(self.run, device), self._examples.batch(np.arange(BATCH), device)
        _without_dropout(model.learner)
        with torch.autocast(device.type, torch.bfloat16, enabled=bf16):
            objective = model.learner(batch).objective
        objective.backward()
        return objective.detach().cpu(), _gradient(model.learner)

    def _against_the_cpu(self, limit: float, bf16: bool) -> Figures:
        loss, gradient = map(_distance, self._loss_and_gradient(self.device, bf16), self._loss_and_gradient(CPU, False))
        return _within(limit, loss=loss, gradient=gradient)

    def fp32(self) -> Figures:
        """A loss and its gradient. On the CPU itself, this shows only that they are the same each time."""
        return self._against_the_cpu(FP32_LIMIT if self.device == CPU else TF32_LIMIT, bf16=False)

    def bf16(self) -> Figures:
        return self._against_the_cpu(BF16_LIMIT, bf16=True)

    def accumulation(self) -> Figures:
        """The loop's gradient in pieces on the device, against that of the whole batch on the CPU."""
        found, expected = _loop_gradient(self.run, self.device, BATCH - 1), _loop_gradient(self.run, CPU)
        return _within(_gradient_limit(self.device), gradient=_distance(found, expected))


def _untrained(run: Run, device: torch.device) -> ReportModel:
    return start_model(run.model, run.blueprint, run.inputs(), run.seed).to(device)


def _loop_gradient(
    run: Run, device: torch.device, piece_size: int | None = None, group: ProcessGroup = SINGLE_PROCESS
) -> Tensor:
    """What the optimiser is given at the first step."""
    model, inputs, gradients = _untrained(run, device), run.inputs(), []
    settings = run.training.model_copy(update={"micro_batch_size": piece_size, "max_gradient_norm": None})
    state = start_training(model.learner, Plain(BATCH, BATCH, 0), settings, 0, run.workspace, group)
    _without_dropout(model.learner)
    with _before_each_step(lambda _: gradients.append(_gradient(model.learner))):
        take_step(state, model.examples(inputs["train"], inputs, training=True), settings, budget=BATCH)
    return gradients[0]


def _gradient_limit(device: torch.device) -> float:
    return FP32_LIMIT if device == CPU else BF16_LIMIT if has_bf16(device) else TF32_LIMIT


def _shared_gradients(runs: Mapping[str, Run], file: Path, group: ProcessGroup) -> None:
    gradients = {name: _loop_gradient(run, choose_device(), group=group) for name, run in runs.items()}
    if group.is_main:
        save_file(gradients, file)


def check_processes(methods: Mapping[str, MethodChecks], count: int, device: torch.device) -> Figures:
    """Each method's gradient, shared among processes, against that of one process on the CPU."""
    runs, file = {name: method.run for name, method in methods.items()}, Path("gradients.safetensors")
    release_cards()
    in_processes(partial(_shared_gradients, runs, file), count)
    distances = {name: _distance(found, _loop_gradient(runs[name], CPU)) for name, found in load_file(file).items()}
    return _within(_gradient_limit(device), **distances)


def _weights(folder: Path) -> Tensor:
    return torch.cat([each.flatten().double() for _, each in sorted(load_file(folder / "weights.safetensors").items())])


def _early_distance(found: pl.DataFrame, expected: pl.DataFrame) -> float:
    return _distance(
        *(torch.tensor(trace["loss"][: 3 * STEPS_BEFORE_THE_CUT].to_list()) for trace in (found, expected))
    )


def _without_dropout(model: torch.nn.Module) -> None:
    """As `eval`, but cuDNN's recurrent layers have a backward pass only in training."""
    model.eval()
    for layer in model.modules():
        if isinstance(layer, torch.nn.RNNBase):
            layer.train().dropout = 0


def check_encoder(device: torch.device) -> Figures:
    """The path that embeds images on this device, against the plain network in fp64 on the CPU."""
    torch.manual_seed(0)
    network = ResNet(1, 16, (64, 128, 256, 512), (1, 1, 2, 1)).eval()
    images = np.random.default_rng(0).integers(0, 256, (2, STORED_SIZE, STORED_SIZE), dtype=np.uint8)
    with torch.no_grad():
        expected = network.double()(torch.from_numpy(images).double()).flatten(2).mT
    pooled, regions = map(torch.from_numpy, ImageEncoder(ResNetEncoder(network.float()), device)(list(images)))
    limit = 1e-3 if device == CPU else 0.05  # regions are stored in fp16
    return _within(limit, pooled=_distance(pooled, expected.mean(1)), regions=_distance(regions, expected))


def check_device(device: torch.device) -> Figures:
    """A machine with a GPU has not been proved by its CPU."""
    if device == CPU and may_have_gpu():
        raise UserError(f"This machine has NVIDIA's driver, but {why_no_gpu()} To test the CPU, give --device cpu.")
    return {"ok": True}


def _figures(check: Callable[[], Figures]) -> Figures:
    started = time.monotonic()
    try:
        figures = check()
    except Exception as error:  # whatever a method or a driver raises is this command's finding
        cause = str(error) if isinstance(error, UserError) else f"{type(error).__name__}: {error}"
        figures = {"ok": False, "error": cause.strip()}
    return figures | {"ok": bool(figures["ok"]), "seconds": time.monotonic() - started}


def _write_dataset() -> None:
    splits = ["train"] * (BATCH * STEPS) + ["val"] * len(REPORTS) + ["test"] * len(REPORTS)
    images = write_studies(splits, [REPORTS[number % len(REPORTS)] for number in range(len(splits))])
    write_images(images, np.arange(images) % (2 * len(REPORTS)), features=64)


def _miniatures(config: Config, methods: Mapping[str, Method]) -> Config:
    """The user's own methods and models, and for each method one experiment at its smallest."""
    experiments = {}
    for name, method in methods.items():
        (folder := Path("stand-ins", name).absolute()).mkdir(parents=True)
        keys = method.miniature(folder)
        experiments[f"selftest-{name}"] = keys | {"model": {**keys.get("model", {}), "name": name}}
    return load_config({"extensions": config.extensions.model_dump(), "experiments": experiments})


def all_checks(config: Config) -> dict[str, Callable[[], Figures]]:
    """They work in the present folder, and must be run in this order."""
    device, methods = choose_device(), experiments_of(config).methods
    _write_dataset()
    builder = Builder(_miniatures(config, methods))
    by_method = {name: MethodChecks(builder, f"selftest-{name}", device) for name in methods}
    checks: dict[str, Callable[[], Figures]] = {
        "device": partial(check_device, device),
        "encoder": partial(check_encoder, device),
    }
    checks |= {f"{name}.{kind}": check for name, method in by_method.items() for kind, check in method.all().items()}
    if config.processes_per_run > 1:
        checks["processes"] = partial(check_processes, by_method, config.processes_per_run, device)
    return checks


def run_checks(config: Config) -> Iterator[tuple[str, Figures]]:
    """Each check's name and figures, as it ends. Nothing is written but to a temporary folder."""
    sys.path.append(str(Path.cwd()))  # where a user's own modules are
    with without_warnings(), tempfile.TemporaryDirectory() as folder, chdir(folder):
        for name, check in all_checks(config).items():
            yield name, _figures(check)
