"""`cxr score` on 100,000 pairs with BLEU, ROUGE-L, CIDEr, the rule labeller and intervals, as a user runs it.

The baseline is pycocoevalcap's BLEU, ROUGE-L and CIDEr alone, on the first pairs; its time grows with their number.
"""

import json
import os
import random
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import polars as pl
from pycocoevalcap.bleu.bleu import Bleu
from pycocoevalcap.cider.cider import Cider
from pycocoevalcap.rouge.rouge import Rouge

from cxr_curriculum.evaluation.overlap.protocols import tokenise

PAIRS, BASELINE_PAIRS = 100_000, 2000
# One choice from each slot makes a sentence. There are 20 million of the abnormal kind, so few of them repeat.
NORMAL = (
    "No|There is no|No evidence of|Negative for|The chest shows no",
    "|new|focal|large|definite|acute",
    "pneumothorax|consolidation|pleural effusion|pulmonary edema|airspace disease|rib fracture",
    "|or nodule|or pneumonia|or atelectasis|or mass",
    "|is seen|is identified|is present|on either side",
)
ABNORMAL = (
    "|There is|Again seen is|Compared with the prior study there is|The film shows|There may be|Possible|Likely",
    "|mild|moderate|severe|minimal|small|large|subtle|extensive",
    "|stable|increased|decreased|new|persistent|patchy|streaky|chronic",
    "opacity|atelectasis|effusion|consolidation|scarring|edema|pneumothorax|nodularity|pleural thickening|emphysema",
    "in the|at the|over the|near the|within the",
    "left|right",
    "base|apex|upper lobe|lower lobe|mid lung|hilum|costophrenic angle",
    "|measuring 2 cm|which may be pneumonia|without cavitation|as before|beside the catheter|with volume loss",
    "|since yesterday|on this view|and follow-up is advised|of unclear cause|with an enlarged heart",
)


def invented_pairs(count: int) -> pl.DataFrame:
    """Reports of about 59 words, two to a patient. Hardly any two are the same."""
    rng = random.Random(0)
    kinds = [[slot.split("|") for slot in kind] for kind in (NORMAL, ABNORMAL)]

    def sentence() -> str:
        return " ".join(filter(None, map(rng.choice, rng.choice(kinds)))).capitalize() + "."

    rows = []
    for number in range(count):
        reference = [sentence() for _ in range(rng.randint(3, 7))]
        prediction = [each if rng.random() < 0.2 else sentence() for each in reference]
        rows.append((number, number // 2, " ".join(reference), " ".join(prediction)))
    return pl.DataFrame(rows, ["id", "patient_id", "reference", "prediction"], orient="row")


def _cxr_score(pairs: pl.DataFrame) -> tuple[dict[str, Any], dict[str, float]]:
    """The scores, and what they cost."""
    with tempfile.TemporaryDirectory() as folder:
        pairs.write_csv(file := Path(folder, "pairs.csv"))
        command = [sys.executable, "-c", "from cxr_curriculum.commands.cli import main; main()", "score", str(file)]
        started, used = time.perf_counter(), sum(os.times()[2:4])
        printed = subprocess.check_output([*command, "--metrics", "cider", "--labeller", "rules", "--json"])
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / (2**10 if sys.platform == "linux" else 2**20)
    seconds = {"ours_seconds": time.perf_counter() - started, "ours_processor_seconds": sum(os.times()[2:4]) - used}
    return json.loads(printed), seconds | {"ours_peak_memory_mb": peak}


def run() -> dict[str, Any]:
    pairs = invented_pairs(PAIRS)
    scores, cost = _cxr_score(pairs)
    first = pairs.head(BASELINE_PAIRS)
    tokens = (tokenise(first[side].to_list(), "r2gen") for side in ("reference", "prediction"))
    texts = [{row: [" ".join(words)] for row, words in enumerate(side)} for side in tokens]
    started = time.process_time()
    theirs = {
        "bleu4": Bleu(4).compute_score(*texts, verbose=0)[0][3],
        "rouge_l": Rouge().compute_score(*texts)[0],
        "cider": Cider().compute_score(*texts)[0],
    }
    estimated = (time.process_time() - started) * PAIRS / first.height
    ours = _cxr_score(first)[0] if first.height < pairs.height else scores  # CIDEr depends on the whole set
    return {
        "pairs": PAIRS,
        **cost,
        "baseline_seconds_estimated": estimated,
        "ratio": estimated / cost["ours_processor_seconds"],
        "largest_difference": max(abs(ours[name] - value) for name, value in theirs.items()),
    }
