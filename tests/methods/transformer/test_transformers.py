"""The packed and cached transformers against their equations, written plainly."""

from dataclasses import replace
from functools import cache

import pytest
import torch

from benchmarks.r2gen_plain import PlainTransformer
from cxr_curriculum.methods.transformer.layers import Dropout
from cxr_curriculum.methods.transformer.packing import Prefixes
from cxr_curriculum.methods.transformer.vocabulary import BOUNDARY, targets_of
from cxr_curriculum.training.optimiser import OPTIMISERS
from tests.methods.transformer.tiny import MAX_TOKENS, MEMORIES, REPORTS, tiny_batch, tiny_model

each_memory = pytest.mark.parametrize("memory", MEMORIES)


@each_memory
@pytest.mark.parametrize("training", [False, True])
def test_the_loss_and_every_gradient_are_those_of_the_plain_form(memory, training):
    # So slight a rate drops nothing, but takes the path of training.
    model = tiny_model(memory, dropout=1e-9, region_dropout=0).train(training)
    batch, parameters = tiny_batch(model), list(model.parameters())
    targets = [targets_of(report, MAX_TOKENS) for report in batch.sentences]
    ours, plain = model(batch).objective, PlainTransformer(model.network).eval()(batch.regions, targets)
    torch.testing.assert_close(ours, plain)
    found, expected = (torch.autograd.grad(loss, parameters) for loss in (ours, plain))
    torch.testing.assert_close(found, expected, atol=1e-5, rtol=1e-3)


@cache
def half_trained(memory):
    """It hesitates between reports of several lengths, also for images that it never saw."""
    model = tiny_model(memory, layers=1)
    batch, optimiser = tiny_batch(model), OPTIMISERS["adam"](model.parameters(), 0.03)
    for _ in range(15):
        optimiser.zero_grad()
        model(batch).objective.backward()
        optimiser.step()
    return model, tiny_batch(model, REPORTS * 4)


@each_memory
@pytest.mark.parametrize("beams", [1, 3])
def test_the_cached_search_writes_what_the_plain_one_does(memory, beams):
    model, batch = half_trained(memory)
    expected = PlainTransformer(model.network).eval().write(batch.regions, beams, MAX_TOKENS)
    assert model.generate(batch, beams) == list(map(model.vocabulary.decode, expected))
    assert len(set(map(len, expected))) > 1


def test_ranking_by_the_mean_writes_longer_reports(monkeypatch):
    model, batch = half_trained("relational")
    by_total = model.generate(batch, 3)
    monkeypatch.setattr(model, "shape", model.shape.model_copy(update={"ranking": "mean"}))
    assert len(" ".join(by_total).split()) < len(" ".join(model.generate(batch, 3)).split())


def test_tokens_know_their_reports_and_sentences_and_a_cut_report_has_no_end():
    model = tiny_model("relational")
    losses = model(tiny_batch(model))
    tokens = losses.tokens()
    torch.testing.assert_close(torch.zeros(4).index_add(0, tokens.reports, tokens.nll), losses.report_nll)
    assert losses.token_counts.tolist() == tokens.reports.bincount().tolist() == [7, 4, MAX_TOKENS - 1, 4]
    assert " ".join(tokens.words[:19]) == (
        "no effusion . lungs clear . <end> no effusion . <end> no effusion . lungs <unk> . no no"
    )
    assert tokens.sentences[:11].tolist() == [0, 0, 0, 1, 1, 1, 1, 0, 0, 0, 0]


@each_memory
def test_samples_are_drawn_as_often_as_their_probabilities_say(memory):
    model, count = tiny_model(memory), 400
    batch = tiny_batch(model, REPORTS[:2])
    assert model.sample(batch, 2, 0).reports == [report for report in model.generate(batch) for _ in range(2)]
    model.network.output.bias.data[BOUNDARY] = 2
    samples = model.sample(batch, count, 1.5)
    values, owners = model.log_probabilities(batch, samples, 1.5)
    assert values.requires_grad
    chances = torch.zeros(2 * count).index_add(0, owners, values.detach()).exp()
    for start in (0, count):
        drawn = samples.choices[start : start + count]
        for text in sorted(set(map(tuple, drawn)), key=lambda text: -drawn.count(list(text)))[:3]:
            chance = float(chances[start + drawn.index(list(text))])
            assert drawn.count(list(text)) / count == pytest.approx(chance, abs=4 * (chance / count) ** 0.5)


@each_memory
def test_a_reports_loss_does_not_depend_on_its_batch(memory):
    model = tiny_model(memory)
    batch = tiny_batch(model)
    alone = replace(batch, pooled=batch.pooled[1:2], regions=batch.regions[1:2], sentences=batch.sentences[1:2])
    torch.testing.assert_close(model(alone).report_nll, model(batch).report_nll[1:2])


def test_texts_that_begin_alike_share_those_prefixes():
    prefixes = Prefixes.of([[0, 5, 6], [0, 5, 7, 6], [0, 6]], torch.device("cpu"))
    assert prefixes.sizes == [1, 2, 2, 1]
    assert prefixes.of_tokens.tolist() == [0, 1, 3, 0, 1, 4, 5, 0, 2]


@pytest.mark.parametrize("rate", [0.1, 0.5])
def test_dropout_drops_its_share_of_every_place_and_keeps_the_mean(rate):
    torch.manual_seed(0)
    kept = Dropout(rate)(torch.ones(20_001, 4))
    assert (kept == 0).float().mean(0).tolist() == pytest.approx([rate] * 4, abs=0.015)
    assert float(kept.max()) == pytest.approx(1 / (1 - rate), rel=1e-4)


@pytest.mark.gpu
@each_memory
def test_a_gpu_gives_the_cpus_loss_and_reports(memory):
    model = tiny_model(memory)
    batch = tiny_batch(model)
    loss, reports = model(batch).objective, model.generate(batch, 3)
    batch = replace(batch, pooled=batch.pooled.cuda(), regions=batch.regions.cuda())
    torch.testing.assert_close(model.cuda()(batch).objective.cpu(), loss, atol=1e-3, rtol=1e-3)
    assert model.generate(batch, 3) == reports
