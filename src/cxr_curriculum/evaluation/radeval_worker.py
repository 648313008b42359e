"""Runs one of RadEval's metrics as a program of its own: a JSON line of texts comes in, and one of scores goes out."""

import json
import os
import sys
from collections.abc import Sequence
from functools import cache, lru_cache, partial
from queue import SimpleQueue
from threading import Thread
from typing import Any


@cache
def _evaluator(metric: str) -> Any:
    from radeval import RadEval

    if metric == "temporal" and os.environ.get("HF_HUB_OFFLINE") == "1":
        import stanza  # which asks its server for a list of models at every start, even when it has them

        stanza.download, stanza.Pipeline = lambda *_, **__: None, partial(stanza.Pipeline, download_method=None)
    return RadEval(metrics=[metric], per_sample=True, show_progress=False)


@lru_cache(maxsize=1)
def _one_list(references: tuple[str, ...]) -> list[str]:
    """RadCliQ keeps its word weights while the list's `id` stays, and a new list may get that of one just freed."""
    return list(references)


def answer(metric: str, pairs: Sequence[Sequence[str]]) -> dict[str, Any]:
    references, predictions = zip(*pairs, strict=True)
    try:
        scores = _evaluator(metric)(refs=_one_list(references), hyps=list(predictions))
        return {"scores": {key: list(map(float, values)) for key, values in scores.items()}}
    except Exception as error:  # RadEval and the libraries under it raise many unrelated types.
        return {"error": f"{type(error).__name__}: {' '.join(str(error).split())[:300].rstrip('.')}"}


def _listen(requests: SimpleQueue[str]) -> None:
    for line in sys.stdin:
        requests.put(line)
    os._exit(0)  # the job has ended or was killed, and its card may go to another


def main(metric: str) -> None:
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # some metrics print
    requests: SimpleQueue[str] = SimpleQueue()
    Thread(target=_listen, args=[requests], daemon=True).start()
    while True:
        print(json.dumps(answer(metric, json.loads(requests.get()))), file=answers, flush=True)


if __name__ == "__main__":
    main(sys.argv[1])
