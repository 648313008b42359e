"""Runs the Java programs that come with pycocoevalcap, as filters from lines to lines.

The package's own wrappers hang on a line break, depend on the locale and write report text into site-packages.
"""

import os
import subprocess
from collections.abc import Sequence
from pathlib import Path

import pycocoevalcap

from cxr_curriculum.errors import UserError
from cxr_curriculum.evaluation.requirements import JAVA_REMEDY, has_java

JARS = Path(next(iter(pycocoevalcap.__path__)))
START_SECONDS, SECONDS_A_LINE = 600, 0.25  # far above the usual 13 s and a few milliseconds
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
