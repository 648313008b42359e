"""The Java programs that come with pycocoevalcap, run as filters from lines to lines, and METEOR 1.5 on top of them.

The package's own wrappers hang on a line break, depend on the locale and write report text into site-packages.
"""

import os
import subprocess
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pycocoevalcap

from cxr_curriculum.errors import UserError
from cxr_curriculum.evaluation.requirements import JAVA_REMEDY, has_java

JARS = Path(next(iter(pycocoevalcap.__path__)))
START_SECONDS, SECONDS_A_LINE = 600, 0.25  # far above the usual 7 s and a few milliseconds
_OPTIONS = (
    "-Xmx2G",
    "-Duser.language=en",
    "-Duser.country=US",
    "-Dfile.encoding=UTF-8",
    "-XX:+IgnoreUnrecognizedVMOptions",
    "-XX:+UseSerialGC",  # a job is given one core
    "-XX:-UsePerfData",  # it would write to /tmp
    "-Xlog:disable",  # it would write warnings among the answers
)
_OVERRIDES = ("JAVA_TOOL_OPTIONS", "_JAVA_OPTIONS", "JDK_JAVA_OPTIONS")


def filter_lines(name: str, arguments: Sequence[str], lines: Sequence[str]) -> list[str]:
    """One answer for each line. Text passes through pipes only, and no message quotes the program's output."""
    if not has_java():
        raise UserError(f"{name} needs Java, which was not found. {JAVA_REMEDY}")
    timeout = START_SECONDS + SECONDS_A_LINE * len(lines)
    try:
        finished = subprocess.run(
            ["java", *_OPTIONS, *arguments],
            input="".join(f"{line}\n" for line in lines).encode(),
            capture_output=True,
            timeout=timeout,
            env={key: value for key, value in os.environ.items() if key not in _OVERRIDES},
        )
    except subprocess.TimeoutExpired:
        raise UserError(f"{name} gave no answer in {timeout:.0f} s. Try again on a machine with less load.") from None
    answers = finished.stdout.decode().replace("\r\n", "\n").removesuffix("\n").split("\n")
    if finished.returncode != 0 or len(answers) != len(lines):
        raise UserError(
            f"{name} failed: Java ended with status {finished.returncode} after {finished.stdout.count(0x0A)} of "
            f"{len(lines)} reports. Check that 2.5 GB of memory are free, and that no report is a long repetition."
        )
    return answers


# The program's parameters for English.
ALPHA, BETA, GAMMA, DELTA = 0.85, 0.2, 0.6, 0.75
MATCHER_WEIGHTS = np.array([1.0, 0.6, 0.8, 0.6])  # exact, stem, synonym, paraphrase
METEOR_COUNTS = (
    "meteor_prediction_weight",
    "meteor_reference_weight",
    "meteor_prediction_matched",
    "meteor_reference_matched",
    "meteor_chunks",
    "meteor_matches",
)
# METEOR keeps all its paraphrases. A heap that starts at their size and takes them at once loads a third faster.
_METEOR_HEAP = ("-Xms1200m", "-Xmn100m", "-XX:MaxTenuringThreshold=0", "-XX:+UseTransparentHugePages")


def meteor_counts(pairs: Sequence[tuple[str, str]]) -> np.ndarray:
    """METEOR_COUNTS for each (reference, prediction), both `plain` text. Each call spends about 7 s starting a JVM."""
    jar = str(JARS / "meteor" / "meteor-1.5.jar")
    arguments = [*_METEOR_HEAP, "-jar", jar, "-", "-", "-stdio", "-l", "en", "-norm"]
    lines = [f"SCORE ||| {reference} ||| {prediction}" for reference, prediction in pairs]
    answers = np.loadtxt(filter_lines("METEOR", arguments, lines), ndmin=2)

    # Every pair of columns is (prediction, reference).
    lengths, function_words, chunks, matched = answers[:, :2], answers[:, 2:4], answers[:, 20], answers[:, 21:]
    weights = DELTA * (lengths - function_words) + (1 - DELTA) * function_words
    by_matcher = answers[:, 4:20].reshape(-1, len(MATCHER_WEIGHTS), 2, 2)  # then content or function word, then side
    matched_weights = np.einsum("rmws,m,w->rs", by_matcher, MATCHER_WEIGHTS, np.array([DELTA, 1 - DELTA]))
    whole = (matched == lengths).all(axis=1) & (chunks == 1)  # one unbroken match has no fragmentation penalty
    return np.column_stack([weights, matched_weights, np.where(whole, 0, chunks), matched.mean(axis=1)])


def corpus_meteor(totals: np.ndarray) -> np.ndarray:
    """METEOR of a set of reports, from their summed METEOR_COUNTS along the last axis."""
    predicted, wanted, predicted_matched, wanted_matched, chunks, matches = np.moveaxis(totals, -1, 0)
    with np.errstate(divide="ignore", invalid="ignore"):
        precision, recall = predicted_matched / predicted, wanted_matched / wanted
        mean = precision * recall / (ALPHA * precision + (1 - ALPHA) * recall)
        return np.where(matches > 0, mean * (1 - GAMMA * (chunks / matches) ** BETA), 0.0)
