"""Tells reports that are not in English, in which a labeller would find nothing and so say No Finding.

A statistical identifier takes "Bibasilar atelectasis" for Aragonese, so a dictionary decides. The identifier only
tells a language from gibberish, and names it.
"""

import re
from collections.abc import Iterable
from functools import cache, lru_cache, partial
from itertools import islice
from typing import Any

from cxr_curriculum.data.text.words import lower_case

_NAMES = (
    "ar Arabic, bg Bulgarian, bn Bengali, ca Catalan, cs Czech, da Danish, de German, el Greek, es Spanish, "
    "et Estonian, fa Persian, fi Finnish, fr French, he Hebrew, hi Hindi, hr Croatian, hu Hungarian, id Indonesian, "
    "it Italian, ja Japanese, ko Korean, lt Lithuanian, lv Latvian, nl Dutch, no Norwegian, pl Polish, pt Portuguese, "
    "ro Romanian, ru Russian, sk Slovak, sl Slovene, sv Swedish, sw Swahili, ta Tamil, th Thai, tl Tagalog, "
    "tr Turkish, uk Ukrainian, ur Urdu, vi Vietnamese, zh Chinese"
)
LANGUAGES = dict(pair.split() for pair in _NAMES.split(", "))
_ENGLISH_CODE, _GIBBERISH_CODE = "en", "zxx"

# Words of reports that no other language shares, as it may share "pleural", "normal", "no" and "edema".
_ENGLISH = re.compile(
    r"the|are|and|or|with|without|there|within|seen|not|this|lungs|heart|chest|clear|left|right|size|mild|small|acute|"
    r"disease|unchanged|unremarkable|enlarged|effusions?|\w*pulmonary|cardiomegaly|atelectasis|abnormalit(?:y|ies)|"
    r"opacit(?:y|ies)|nodules?|ribs?|lines?|upper|lower|new|old|mass|tip"
)
# What a general dictionary lacks.
_NEUTRAL = re.compile(
    r"\w{1,3}|x+|picc|copd|cabg|ards|aicd|lvad|tavr|ecmo|iabp|nstemi|covid|situ|ganz|kerley|"
    r"dobb?hoff|portacath|pectus|excavatum|carinatum|inversus|azygos|lingular?|pulmonale|dextrocardia|\w*(?:hilar|basilar)|"
    r"(?:pneumo|hydro|ha?emo|fibro|chylo)+thora(?:x|ces)|\w*(?:mediastin(?:um|al)|peritoneum)|air\w+|"
    r"(?:bi|retro|peri|para|sub|intra|infra|supra|costo|hemi|hyper|hypo|non|post|mid|multi)\w*(?:ic|ac|ed|ion|agm)s?|"
    r"parenchyma|interstitium|habitus|decubitus|ectasia|bullae|mediport|stents|postop|xray|trach|morgagni|bochdalek|"
    r"\w*(?:lung|like|lumbar|lobar|luce(?:nt|nc\w+)|vasculature|curvature|hemithorax|glass|grams?|[ht]esis)|"
    r"\w+(?:osis|itis|ectasis|penia|[lmhtr]y|ous|al|ic|ular|ed|ing|ness|ations?|ates?|phytes?|omas?|omata)"
)
_CLIPPED = re.compile(r"pulm|bilat|bibas|consol|effs?|effus|infilt?|atel|cardio|vasc|degen|calcs?|poss|prob|prev|unch")
# Common in foreign reports, and too short to tell or in the English dictionary too.
_FOREIGN = re.compile(
    r"der|die|das|und|mit|ist|links|het|een|van|hart|el|la|los|las|del|con|sin|hay|se|de|sem|com|da|le|les|des|du|"
    r"est|pas|sans|avec|droite?|gauche|il|di|nei|ve|yok|dan|tak|och|og|ej|bez|brak"
)
# Findings in French that an English dictionary knows in another sense.
_FALSE_FRIEND = re.compile(r"\b(?:foyers?|surcharge|voile)\b")
# People and eponyms, whose names are of any language.
_PERSON = re.compile(
    r"\b(?:dr|prof)\b\.?(?: (?:\w\.|[\w'’-]+)){1,4}|\b\w+(?:['’]s)?(?= (?:syndrome|sign|disease|anomaly)\b)"
)
# A template, or GIT's spelling, puts headers around any text, and a tokeniser may leave escapes.
_NO_CLUE = re.compile(r"\b(?:findings|impression)\b|\\[nrt]")
_SENTENCE = re.compile(r"[^.!?:\n]{20,}")
_WORD = re.compile(r"[^\W\d_]+")
_OTHER_SCRIPT = re.compile(r"[^\W\d_a-zª-ʯḀ-ỿ]{2,}|[\u0900-\u0dff]+")
_CLEAR_LEAD = 3  # in log probability, of the likeliest language over the next
_TYPO_LENGTHS = range(9, 20)
_SAMPLE = 200  # texts, which are enough to name their language


@cache
def _dictionary() -> Any:
    from spellchecker import SpellChecker

    return SpellChecker()


@cache
def _identifier() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    identifier = LanguageIdentifier.from_model_file(MODEL_FILE)
    identifier.set_languages([*LANGUAGES, _ENGLISH_CODE, _GIBBERISH_CODE])
    return identifier


@lru_cache(maxsize=2**16)
def _is_english(word: str) -> bool:
    return bool(_ENGLISH.fullmatch(word))


@lru_cache(maxsize=2**16)
def _is_misspelt(word: str) -> bool:
    """An English word cut short, or with an inner letter lost, added or swapped. Cognates differ in other ways."""
    if _CLIPPED.fullmatch(word):
        return True
    return len(word) in _TYPO_LENGTHS and any(
        (len(near) != len(word) or sorted(near) == sorted(word)) and (near[:2], near[-2:]) == (word[:2], word[-2:])
        for near in _dictionary().edit_distance_1(word) & _dictionary().word_frequency.dictionary.keys()
    )


def _is_alien(word: str) -> bool:
    if _FOREIGN.fullmatch(word) or _FALSE_FRIEND.fullmatch(word) or not word.isascii():
        return len(word) > 1 and "μ" not in word
    return not (_is_english(word) or _NEUTRAL.fullmatch(word[-40:]) or word in _dictionary())


def is_foreign(text: str, forgive_typos: bool = True) -> bool:
    """True if a tenth of the letters are not Latin, or if words that English lacks far outnumber its own."""
    text = _NO_CLUE.sub(" ", _PERSON.sub(" ", lower_case(text)))
    written = _WORD.findall(text)
    if not text.isascii() and 10 * sum(map(len, _OTHER_SCRIPT.findall(text))) > sum(map(len, written)):
        return True
    words = set(written)
    english = sum(map(_is_english, words))
    if 6 * english >= len(words):
        return False
    alien = sum(_is_alien(word) and not (forgive_typos and _is_misspelt(word)) for word in words)
    is_suspect = alien > 2 * english and 3 * alien >= len(words) > 0 and (len(words) > 1 or len(written[0]) > 3)
    return is_suspect and _identifier().classify(text)[0] in LANGUAGES


_is_foreign_sentence = lru_cache(maxsize=2**16)(partial(is_foreign, forgive_typos=False))  # sentences recur


def has_foreign_sentence(text: str) -> bool:
    """True if a finding may hide in a foreign sentence or word, or in a text that is mostly misspelt."""
    text = _PERSON.sub(" ", lower_case(text))
    if _OTHER_SCRIPT.search(text) or _FALSE_FRIEND.search(text) or is_foreign(text, forgive_typos=False):
        return True
    return any(map(_is_foreign_sentence, _SENTENCE.findall(text)))


def language_of(foreign: Iterable[str]) -> str:
    """The name of the language that most of these texts seem to be in, if they are long enough to tell."""
    sample = " ".join(lower_case(text[:1000]) for text in islice(foreign, _SAMPLE))
    (code, best), (_, second), *_ = _identifier().rank(sample)
    return LANGUAGES[code] if code in LANGUAGES and best - second > _CLEAR_LEAD else "another language"
