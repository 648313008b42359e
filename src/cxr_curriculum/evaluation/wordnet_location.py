"""Finds WordNet without importing NLTK, which takes seconds."""

import os
import sys
from pathlib import Path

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
