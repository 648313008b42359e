"""Systems that learn nothing, to show what a score is worth. They copy training reports."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from cxr_curriculum.data.text.words import r2gen_tokens
from cxr_curriculum.evaluation.selection import Selection, validation_scores

CANDIDATES = 25
BLOCK_IMAGES = 4096


def constant_report(training: Sequence[str], validation: Sequence[str], selection: Selection) -> str:
    """Of the commonest training reports, the best on validation. Reports with the same words are the same."""
    counts: Counter[str] = Counter()
    spelling: dict[str, str] = {}
    for report, count in Counter(training).most_common():
        counts[spelling.setdefault(" ".join(r2gen_tokens(report)), report)] += count
    candidates = [report for report, _ in counts.most_common(CANDIDATES)]
    return max(candidates, key=lambda text: validation_scores(validation, [text] * len(validation), selection)["score"])


def _unit(embeddings: np.ndarray, rows: np.ndarray) -> np.ndarray:
    vectors = embeddings[rows]
    return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12)


def nearest(
    embeddings: np.ndarray,
    queries: np.ndarray,
    candidates: np.ndarray,
    block: int = BLOCK_IMAGES,
    asked: np.ndarray | None = None,
) -> np.ndarray:
    """For each query, the position of the candidate of highest cosine. Both are rows of `embeddings`.

    Queries from another dataset are rows of `asked`.
    """
    best, best_cosine = np.zeros(len(queries), dtype=np.int64), np.full(len(queries), -np.inf)
    for first_query in range(0, len(queries), block):
        these = slice(first_query, first_query + block)
        vectors = _unit(embeddings if asked is None else asked, queries[these])
        for first in range(0, len(candidates), block):
            cosines = vectors @ _unit(embeddings, candidates[first : first + block]).T
            highest = cosines.max(axis=1)
            best[these] = np.where(highest > best_cosine[these], first + cosines.argmax(axis=1), best[these])
            best_cosine[these] = np.maximum(highest, best_cosine[these])
    return best
