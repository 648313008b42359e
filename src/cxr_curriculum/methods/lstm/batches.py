"""One split of CMCL's examples, as batches of cached image features and word numbers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
import torch
from torch import Tensor

from cxr_curriculum.data.inputs import image_rows
from cxr_curriculum.data.text.words import is_abnormal
from cxr_curriculum.methods.lstm.vocabulary import Vocabulary
from cxr_curriculum.training.protocol import Examples


@dataclass
class LstmBatch:
    pooled: Tensor  # (reports, views, features)
    regions: Tensor | None = None  # (reports, views × 49, features), for models that ask for them
    sentences: Sequence[Sequence[Sequence[int]]] = ()  # the targets' word numbers; unused in generation
    abnormal: Sequence[Sequence[bool]] = ()  # of each sentence
    tags: Tensor | None = None  # (reports, tags), 1 where a report has the tag
    findings: Tensor | None = None  # (reports, 13), 1 for those that the decoder is told


class LstmExamples(Examples):
    """Features stay memory-mapped and words stay in Arrow arrays, so memory barely grows with the dataset."""

    findings: np.ndarray | None = None  # (examples, 13) of bool
    probabilities: np.ndarray | None = None  # (examples, 1, 13), in place of the pooled features

    def __init__(
        self,
        table: pl.DataFrame,
        vocabulary: Vocabulary,
        pooled: np.ndarray,
        regions: np.ndarray | None = None,
        normal_words: Sequence[str] = (),
        tags: Mapping[str, Sequence[int]] | None = None,
        tag_count: int = 0,
    ) -> None:
        super().__init__(table)
        self.images, self.pooled, self.regions = image_rows(table), pooled, regions
        self.study_ids, self.tags, self.tag_count = table["study_id"], tags, tag_count
        self.words, self.normal_words = table["sentences"], normal_words

        self.sentences = self.words.list.eval(pl.element().list.eval(vocabulary.numbered(pl.element()))).to_arrow()

    def batch(self, rows: np.ndarray, device: torch.device) -> LstmBatch:
        images = self.images[rows]
        pooled = self.pooled[images] if self.probabilities is None else self.probabilities[rows]
        batch = LstmBatch(torch.from_numpy(pooled).to(device))
        batch.sentences = [self.sentences[row].as_py() for row in rows]
        if self.regions is not None:
            batch.regions = torch.from_numpy(self.regions[images]).to(device).flatten(1, 2).float()
        if self.findings is not None:
            batch.findings = torch.from_numpy(self.findings[rows]).to(device).float()
        if self.normal_words:
            reports = self.words.gather(rows).to_list()
            batch.abnormal = [[is_abnormal(words, self.normal_words) for words in report] for report in reports]
        if self.tags is not None:
            tags = torch.zeros(len(rows), self.tag_count)
            for place, study in enumerate(self.study_ids.gather(rows)):
                tags[place, list(self.tags[study])] = 1
            batch.tags = tags.to(device)
        return batch


def tag_names(table: pl.DataFrame) -> list[str]:
    return sorted(table["tags"].explode().drop_nulls().unique())


def numbered_tags(table: pl.DataFrame, names: Sequence[str]) -> dict[str, list[int]]:
    """Each study's tags as positions among `names`. Those of an earlier stage may lack some."""
    numbers, studies = {name: number for number, name in enumerate(names)}, table.select("study_id", "tags").rows()
    return {study: [numbers[tag] for tag in tags if tag in numbers] for study, tags in studies}
