"""A few invented studies with random image features, and small LSTM models to fit them."""

import numpy as np
import polars as pl
import torch

from cxr_curriculum.data.text.words import sentence_words
from cxr_curriculum.methods.lstm.base import Blueprint
from cxr_curriculum.methods.lstm.batches import LstmExamples
from cxr_curriculum.methods.lstm.method import LSTM_MODELS
from cxr_curriculum.methods.lstm.vocabulary import build_vocabulary
from cxr_curriculum.runtime import registry as plugins

REPORTS = [
    "the lungs are clear . no effusion .",
    "the heart is large . the lungs are clear . no effusion .",
    "left effusion .",
    "a tube is present . the heart is large .",
]
CPU = torch.device("cpu")


def toy_examples(folder, reports=REPORTS):
    rng = np.random.default_rng(0)
    regions = rng.random((2 * len(reports), 49, 12)) + rng.random((2 * len(reports), 1, 12))
    ids = [f"s{row}" for row in range(len(reports))]
    sentences = [sentence_words(report) for report in reports]
    images = [[2 * row, 2 * row + 1] for row in range(len(reports))]
    table = pl.DataFrame({"id": ids, "study_id": ids, "reference": reports, "sentences": sentences, "images": images})
    vocabulary = build_vocabulary(sentences, min_count=1)
    tags = {study: [row % 12] for row, study in enumerate(ids)}
    files = regions.mean(1).astype(np.float32), regions.astype(np.float16)
    return LstmExamples(table, vocabulary, *files, ("no", "clear"), tags, 12), vocabulary


def toy_model(name, examples, vocabulary, dropout=0.0):
    torch.manual_seed(0)
    blueprint = Blueprint(vocabulary, 12, 2, 32, dropout, [f"tag{number}" for number in range(12)])
    model = plugins.load(LSTM_MODELS[name].path)(blueprint)
    model.fit_features(torch.from_numpy(examples.pooled[examples.images]))
    return model
