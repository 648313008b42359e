"""What scoring needs from outside Python, for checks before any training. Light to import."""

import os
import shutil
import subprocess
import sys
from functools import cache
from pathlib import Path

from cxr_curriculum.errors import UserError

WORDNET_REMEDY = (
    "Run `python -m nltk.downloader wordnet`, or install Debian's wordnet-base and wordnet-sense-index, "
    "or set WNSEARCHDIR to a folder with WordNet 3.0's files."
)


def find_wordnet() -> Path | None:
    """A folder of WordNet's files, or NLTK's archive of them. WNSEARCHDIR, when set, is the only place tried."""
    if chosen := os.environ.get("WNSEARCHDIR"):
        places = [Path(chosen)]
    else:
        roots = [Path(folder) for folder in os.environ.get("NLTK_DATA", "").split(os.pathsep) if folder]
        roots += [Path(base, "nltk_data") for base in (Path.home(), sys.prefix, "/usr", "/usr/local")]
        roots += [
            Path(base, sub, "nltk_data") for base in (sys.prefix, "/usr", "/usr/local") for sub in ("share", "lib")
        ]
        places = [root / "corpora" / name for root in roots for name in ("wordnet", "wordnet.zip")]
        places.append(Path("/usr/share/wordnet"))
    for place in places:
        if os.access(place if place.suffix == ".zip" else place / "data.noun", os.R_OK):
            return place.resolve()
    return None


JAVA_REMEDY = "Install Java (`apt install default-jre-headless` or `conda install openjdk`) and put `java` on the PATH."


@cache
def _starts(java: str) -> bool:
    try:
        return subprocess.run([java, "-Xmx64m", "-version"], capture_output=True, timeout=60).returncode == 0
    except (OSError, subprocess.TimeoutExpired):
        return False


def has_java() -> bool:
    """Whether `java` starts. Finding it is not enough: macOS has one that only says to install Java."""
    java = shutil.which("java")
    return java is not None and _starts(java)


def has_wordnet() -> bool:
    return find_wordnet() is not None


def java_warning() -> str | None:
    return None if has_java() else f"Java was not found, so the column `meteor` stays empty. {JAVA_REMEDY}"


def wordnet_warning() -> str | None:
    """A warning if WordNet is missing. Only the `gitcxr` protocol uses it."""
    if has_wordnet():
        return None
    return f"WordNet was not found, so the column `meteor_nltk` stays empty. {WORDNET_REMEDY}"


def check_selection(selection: str) -> None:
    """Stops a run whose selection metric lacks Java or WordNet, rather than choose checkpoints in another way."""
    if selection == "meteor" and not has_java():
        raise UserError(f"`selection: meteor` needs Java, which was not found. {JAVA_REMEDY}")
    if selection in ("nlg", "meteor_nltk") and not has_wordnet():
        raise UserError(
            f"`selection: {selection}` chooses checkpoints with NLTK's METEOR, but WordNet was not found. "
            f"{WORDNET_REMEDY} Or set `selection: nlg_without_meteor`."
        )
