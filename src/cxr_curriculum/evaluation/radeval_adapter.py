"""The clinical metrics of RadEval, an optional extra: RadGraph-F1, RadCliQ, RaTEScore, GREEN and their kin."""

import json
import os
import re
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from functools import cache, lru_cache
from itertools import compress
from pathlib import Path

from cxr_curriculum.errors import UserError
from cxr_curriculum.evaluation import radeval_worker
from cxr_curriculum.runtime.weights import check_complete, checkpoint_files

GREEN = "StanfordAIMI/GREEN-radllama2-7b"
Pairs = tuple[tuple[str, str], ...]
_OWN_CODE = re.compile(r'"((?:tokenization|modeling|configuration)_\w+)\.\w+"')  # as a config's `auto_map` names it
_TRIAL = (("The heart is enlarged. The effusion has increased.", "The heart is normal. No effusion."),)


class _Worker:
    """A process with one metric loaded. RadEval takes any card that it sees, so it is shown only `card`."""

    def __init__(self, metric: str, card: str, offline: bool) -> None:
        self.metric = metric
        self.process = subprocess.Popen(
            [sys.executable, "-P", radeval_worker.__file__, metric],
            env=os.environ | {"CUDA_VISIBLE_DEVICES": card} | ({"HF_HUB_OFFLINE": "1"} if offline else {}),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        self.scores(_TRIAL)  # some weights are loaded only then

    def scores(self, pairs: Pairs) -> dict[str, list[float]]:
        assert self.process.stdin and self.process.stdout
        with suppress(BrokenPipeError):
            print(json.dumps(pairs), file=self.process.stdin, flush=True)
        answer = json.loads(self.process.stdout.readline() or "{}")
        if "scores" in answer:
            return answer["scores"]
        self.close()
        if "error" not in answer:
            raise UserError(f"RadEval's process for `{self.metric}` died, perhaps for lack of memory. Give it more.")
        raise UserError(
            f"RadEval could not run `{self.metric}`: {answer['error']}. Check that it is installed with its "
            "dependencies, and run `cxr fetch` where the Hugging Face hub can be reached."
        )

    def close(self) -> None:
        self.process.kill()
        self.process.communicate()


def _card() -> str:
    """This job's GPU, as CUDA_VISIBLE_DEVICES names it. Empty on the CPU."""
    from cxr_curriculum.runtime.devices import choose_device  # here, so that the checks import no torch

    device, visible = choose_device(), os.environ.get("CUDA_VISIBLE_DEVICES")
    if device.type == "cpu":
        return ""
    return visible.split(",")[device.index] if visible else str(device.index)


_running: dict[str, _Worker] = {}  # one model in memory at a time, kept between a training's validations


@lru_cache(maxsize=1)  # RadGraph gives its three rewards at once
def _evaluate(metric: str, pairs: Pairs, alone: bool = True) -> dict[str, list[float]]:
    if not (worker := _running.pop(metric, None)):
        while _running and alone:
            _running.popitem()[1].close()
        card = _card()
        with suppress(UserError):  # the cache first, so that a node without a network does not wait for one
            worker = _Worker(metric, card, offline=True)
        worker = worker or _Worker(metric, card, offline=False)
    scores = worker.scores(pairs)
    _running[metric] = worker
    return scores


@cache
def fetch_by_scoring(metric: str) -> None:
    """Downloads a metric's weights by scoring one pair, as only RadEval knows them all. It must then work offline."""
    try:
        _Worker(metric, "", offline=True).close()
    except UserError:
        _Worker(metric, "", offline=False).close()
        _Worker(metric, "", offline=True).close()


def fetch_green(_: str) -> None:
    """Downloads GREEN's files and checks that they are whole. Its model is too large to be tried on a login node."""
    from huggingface_hub import snapshot_download

    try:
        folder = Path(snapshot_download(GREEN))  # without a network, what the cache has
        configs = "".join((folder / name).read_text("utf-8") for name in ("config.json", "tokenizer_config.json"))
    except Exception as error:  # The hub client raises many unrelated types.
        raise UserError(
            f"Could not get {GREEN} from the Hugging Face hub ({type(error).__name__}). Check the network and the disk."
        ) from None
    tensors = [file for file in checkpoint_files(folder) if file.suffix in (".safetensors", ".bin")]
    code = [folder / f"{module}.py" for module in _OWN_CODE.findall(configs)]
    words = next(folder.glob("tokenizer.*"), folder / "tokenizer.json")
    for file in (*(tensors or [folder / "model.safetensors"]), *code, words):
        if not file.is_file():
            raise UserError(f"The hub's cache lacks {file.name} of {GREEN}. Run `cxr fetch` where there is a network.")
    for file in tensors:
        check_complete(file)


def radeval_scores(
    references: Sequence[str],
    predictions: Sequence[str],
    metric: str,
    key: str,
    empty: float | None,
    alone: bool = True,
) -> list[float]:
    """RadEval's output `key` of `metric` for each report. An empty prediction scores `empty`, where that is given.

    Unless it is to be `alone`, the other metrics' models stay loaded beside it, as rewards need at every step.
    """
    asked = [empty is None or bool(prediction.strip()) for prediction in predictions]
    pairs = tuple(compress(zip(references, predictions, strict=True), asked))
    scores = _evaluate(metric, pairs, alone)[key] if pairs else []
    if len(scores) != len(pairs):
        raise UserError(f"RadEval gave {len(scores)} scores of `{metric}` for {len(pairs)} reports. Upgrade it.")
    answers = iter(scores)
    return [float(next(answers)) if wanted else empty or 0.0 for wanted in asked]
