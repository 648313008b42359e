"""NLTK's METEOR of one report, as GIT-CXR scores it. It is a different metric from the Java METEOR 1.5."""

import io
import warnings
from functools import cache, lru_cache
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import nltk.data
from nltk.corpus.reader.wordnet import WordNetCorpusReader
from nltk.stem.porter import PorterStemmer
from nltk.tokenize import NLTKWordTokenizer, PunktSentenceTokenizer
from nltk.translate.meteor_score import single_meteor_score

from cxr_curriculum.errors import UserError
from cxr_curriculum.evaluation.overlap.writing_systems import spaced
from cxr_curriculum.evaluation.requirements import WORDNET_REMEDY, find_wordnet

_LEXICOGRAPHER_FILES = 45
# `word_tokenize`, less the downloaded list of English abbreviations.
_SENTENCES, _WORDS = PunktSentenceTokenizer(), NLTKWordTokenizer()
_STEMMER = SimpleNamespace(stem=cache(PorterStemmer().stem))


class _EnglishWordNet(WordNetCorpusReader):
    """Reads Debian's WordNet as well as NLTK's. METEOR needs only the synonyms."""

    def open(self, file: str) -> Any:
        if file == "lexnames":  # Debian leaves it out; it only names the categories of words
            return io.StringIO("".join(f"{number} file{number} 0\n" for number in range(_LEXICOGRAPHER_FILES)))
        return super().open(file)

    def map_wn(self, version: str = "wordnet") -> None:
        """The map serves other languages, and would load a second WordNet."""


def read_wordnet(place: Path) -> WordNetCorpusReader:
    packed = place.suffix == ".zip"
    nltk.data.path.append(str(place.parent if packed else place))  # NLTK reads only under its data path
    root = nltk.data.ZipFilePathPointer(str(place), "wordnet/") if packed else str(place)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The multilingual functions")
        return _EnglishWordNet(root, None)


@cache
def _wordnet() -> SimpleNamespace:
    if (place := find_wordnet()) is None:
        raise UserError(f"NLTK's METEOR needs WordNet, which was not found. {WORDNET_REMEDY}")
    return SimpleNamespace(synsets=cache(read_wordnet(place).synsets))


@lru_cache(maxsize=8192)
def _tokens(text: str) -> list[str]:
    sentences = _SENTENCES.tokenize(" ".join(spaced(text).split()))
    return [word for sentence in sentences for word in _WORDS.tokenize(sentence)]


def nltk_meteor(reference: str, prediction: str) -> float:
    return single_meteor_score(_tokens(reference), _tokens(prediction), stemmer=_STEMMER, wordnet=_wordnet())
