"""The three transformers at their smallest, with a batch of reports that partly begin alike."""

import torch

from cxr_curriculum.methods.lstm.batches import LstmBatch
from cxr_curriculum.methods.transformer.model import ReportTransformer
from cxr_curriculum.methods.transformer.settings import Architecture
from cxr_curriculum.methods.transformer.vocabulary import vocabulary_of

MEMORIES = {"none": {}, "relational": {"slots": 3}, "shared": {"slots": 12, "nearest": 4}}
WORDS = ["clear", "effusion", "lungs", "no"]
REPORTS = ["no effusion . lungs clear", "no effusion", "no effusion . lungs zzz . no no no", "lungs clear"]
MAX_TOKENS = 9


def tiny_model(memory, features=6, words=WORDS, **shape):
    """Its weights are far from their start, so that no gain is 1 and no bias 0."""
    torch.manual_seed(0)
    sizes = {"width": 8, "heads": 2, "layers": 2, "feed_forward": 12} | MEMORIES[memory] | shape
    model = ReportTransformer(Architecture(memory=memory, **sizes), vocabulary_of(words, MAX_TOKENS), features)
    for parameter in model.parameters():
        parameter.data += 0.2 * torch.randn_like(parameter)
    return model.eval()


def tiny_batch(model, reports=REPORTS):
    generator = torch.Generator().manual_seed(0)
    regions = sum(torch.randn(len(reports), count, model.features, generator=generator) for count in (1, 5))
    sentences = [[model.vocabulary.encode(each.split()) for each in report.split(" . ")] for report in reports]
    return LstmBatch(regions[:, :2], 3 * regions, sentences)
