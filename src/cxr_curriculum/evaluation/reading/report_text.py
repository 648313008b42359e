"""Text that would be scored wrongly in silence: a tokeniser's debris, and what is no English report at all."""

import logging

import polars as pl

from cxr_curriculum.data.observations import ABNORMAL, OBSERVATIONS
from cxr_curriculum.labelling.labeller import foreign_language

log = logging.getLogger(__name__)

_SPECIAL_NAMES = (
    "s|pad|[bes]os|cls|sep|mask|start|end|stop|bot|eot|sot|startseq|endseq|image|img|report|think|inst|"
    r"(?:start|end|begin)_?of_?\w+|extra_id_\d+|unused\d+|0x[0-9a-f]{2}"
)
# Each kind of debris, and what stands for it in the text that was meant.
_DEBRIS = {
    rf"(?i)</?(?:{_SPECIAL_NAMES})>|\[/?(?:{_SPECIAL_NAMES}|dec|enc)\]|<[|｜][^<>\s]{{1,40}}[|｜]>": " ",
    r"(?i)(?-u:\b)(?:startseq|endseq)(?-u:\b)": " ",
    r"[Ġ▁Ċ]|</w>|\\[nrt]": " ",
    r"\x1b\[[\d;]*m": "",  # a terminal's colours
    r" ##(?-u:\b)|@@ ": "",  # between the pieces of a word
    r"""^\s*(?:\[\s*['"]|b')|['"]\s*\]\s*$""": "",  # a list or bytes, as Python prints them
}
_ANY_DEBRIS = "|".join(f"(?:{pattern})" for pattern in _DEBRIS)
_UNKNOWN = r"(?i)<unk>|\[unk\]"
# What programs write for a missing value.
PLACEHOLDER = r"(?i)^\W*(?:nan|n/?a|none|null|nil|nat|undefined|missing|empty|error)?\W*$"


def _any_of(words: str) -> str:
    return rf"\b(?:{'|'.join(words.split())})\b"


REPORT_WORD = _any_of(
    r"""lungs? heart \w*cardi\w+ \w*pulmon\w+ chest thora\w+ mediastin\w+ hil(?:ar|a|um) pleura\w* pneumo\w+ aort\w+
    \w*diaphragm\w* costophrenic trachea\w* \w*vascula\w+ bon[ey]s? osseous skeletal ribs? spine vertebra\w* lobes?
    air\w* tissues? \w*normal\w* unremarkable negative clear stable unchanged changes? acute active chronic intact
    disease process effusions? opacit\w+ consolidations? infiltrates? edema nodul\w+ mass(?:es)? granuloma\w* scar\w*
    calcifi\w+ emphysema\w* copd hyper\w+ hernia\w* degenerative post\w+ volumes? silhouettes? contours? limits evidence
    tubes? lines? catheters? clips? wires? wnl nad valves? prosthe\w+
    interval x-?rays? radiograph\w* \w+(?:osis|itis|ectomy|otomy|plasty|megaly|pathy|ectasis)
    no\s+(?:\w+\s+)?findings?"""
)


def without_debris(texts: pl.Series) -> pl.Series:
    for pattern, meant in _DEBRIS.items():
        texts = texts.str.replace_all(pattern, meant)
    return texts.str.strip_chars()


def _commonest(texts: pl.Series, pattern: str) -> str:
    found = texts.str.extract_all(pattern).explode().drop_nulls().str.strip_chars()
    counts = found.value_counts(name="times").sort("times", texts.name, descending=True)
    return " ".join(counts[texts.name].head(5)).replace("\x1b", "ESC")


def debris_removed(texts: pl.Series, source: object) -> pl.Series:
    """`without_debris`, with a line that says what went.

    Two kinds of text stay as they are, for `warn_of_faults` to name: mere debris, and one with a stray end of a trace.
    """
    cleaned = without_debris(texts)
    littered = (texts.str.contains(_ANY_DEBRIS) & (cleaned != "") & ~texts.str.contains("</think>")).fill_null(False)
    if count := littered.sum():
        what = _commonest(texts, _ANY_DEBRIS)
        log.warning("%s: removed a tokeniser's debris from %d of the %d texts: %s", source, count, len(texts), what)
    return cleaned.zip_with(littered, texts)


def warn_of_faults(texts: pl.Series, ids: pl.Series, source: object) -> None:
    """Warns of empty texts, placeholders and tokeniser's debris. `texts` is named `reference` or `prediction`."""

    def warn(faulty: pl.Series, what: str) -> None:
        if count := faulty.sum():
            message = "%s: %d of the %d %ss, first that of id %r, %s."
            log.warning(message, source, count, len(texts), texts.name, ids.filter(faulty)[0][:80], what)

    empty = texts.str.strip_chars() == ""
    warn(empty, "are empty. They score 0 and count")
    warn(
        texts.str.contains(PLACEHOLDER) & ~empty,
        "hold no report, only a sign or a word such as `nan` or `None`. They are scored as that text; "
        "check the program that wrote them",
    )
    if (littered := texts.str.contains(_ANY_DEBRIS)).any():
        found = _commonest(texts, _ANY_DEBRIS)
        warn(littered, f"hold a tokeniser's debris, which is scored as words: {found}. --strip-debris removes it")
    if (unknown := texts.str.contains(_UNKNOWN)).any():
        warn(unknown, f"hold {_commonest(texts, _UNKNOWN)}, which is scored as a word")


def labels_of(texts: pl.Series, labelled: pl.DataFrame) -> pl.Series:
    """A struct of the 14 observations for each text, from a table with a column `text` and those 14.

    They are blank for what is no English report. A labeller says No Finding of any text in which it finds nothing, so
    an empty prediction would pass for a normal report, and two unreadable texts would agree perfectly.
    """
    table = texts.to_frame("text").join(labelled, on="text", maintain_order="left", validate="m:1")
    if table.height != len(texts):
        raise ValueError("Some reports were not labelled.")
    text = pl.col("text")
    foreign = foreign_language(texts, table).is_not_null()
    about_a_chest = text.str.contains(REPORT_WORD) | pl.any_horizontal(pl.col(ABNORMAL).is_not_null())
    table = table.with_columns(text=without_debris(texts).str.normalize("NFKC").str.to_lowercase())
    table = table.with_columns(readable=about_a_chest & ~foreign)
    if count := table.filter(~pl.col("readable"), text != "").height:
        log.warning(
            "%d of the %d %ss do not read as English reports of a chest, which is all that the labeller knows. "
            "They get no labels, not even No Finding.",
            *(count, len(texts), texts.name),
        )
    return table.select(pl.when("readable").then(name).alias(name) for name in OBSERVATIONS).to_struct()


def reference_columns(references: pl.Series, labelled: pl.DataFrame) -> pl.DataFrame:
    """A scores file's `reference_labels`, and `reference_language`, which is null for English."""
    labels = labels_of(references, labelled).alias("reference_labels")
    return pl.DataFrame([labels, foreign_language(references, labels.struct.unnest()).alias("reference_language")])
