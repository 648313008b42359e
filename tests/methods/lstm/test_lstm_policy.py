"""What objectives ask of the LSTMs: each token's loss, and reports drawn with their probabilities."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
import torch

from cxr_curriculum.data.observations import ABNORMAL
from cxr_curriculum.methods.lstm.method import LSTM_MODELS
from cxr_curriculum.methods.lstm.vocabulary import SPECIAL_WORDS, Vocabulary
from tests.methods.lstm.toy_reports import CPU, REPORTS, toy_examples, toy_model

ALL = np.arange(len(REPORTS))
FLAT = ("nic", "spatial_attention", "adaptive_attention")


@pytest.fixture(params=LSTM_MODELS)
def name(request):
    return request.param


@pytest.fixture(scope="module")
def toy():
    return toy_examples(None)


def by_sample(model, batch, samples, temperature=1.0):
    values, owners = model.log_probabilities(batch, samples, temperature)
    return values.new_zeros(len(samples.reports)).index_add(0, owners, values)


def test_tokens_add_up_to_the_reports_and_know_their_sentences(name, toy):
    losses = toy_model(name, *toy, dropout=0.3)(toy[0].batch(ALL, CPU))
    tokens = losses.tokens()
    torch.testing.assert_close(torch.zeros(4).index_add(0, tokens.reports, tokens.nll), losses.report_nll)
    torch.testing.assert_close(-tokens.logits.log_softmax(1).gather(1, tokens.ids[:, None])[:, 0], tokens.nll)
    assert tokens.reports.bincount().tolist() == losses.token_counts.tolist()
    places = zip(tokens.words, tokens.reports.tolist(), tokens.sentences.tolist(), strict=True)
    last = [word for word, report, sentence in places if (report, sentence) == (1, 2)]
    assert last == (["no", "effusion", ".", "<end>"] if name in FLAT else ["no", "effusion", "<end>"])


def test_a_told_finding_has_the_tokens_of_its_statement(toy):
    plain = toy_model("cnn_hlstm", *toy)
    model, batch = type(plain)(replace(plain.blueprint, findings_features=1)), toy[0].batch(ALL[1:3], CPU)
    batch.findings = torch.tensor([[name == "Pleural Effusion" for name in ABNORMAL]] * 2).float()
    losses = model(batch)
    tokens = losses.tokens()
    assert tokens.reports.bincount().tolist() == losses.token_counts.tolist()
    tokens.nll[tokens.reports == 1].sum().backward()  # "left effusion"
    assert model.statements.lstm.from_hidden.grad.any()
    assert not model.word_lstm.from_hidden.grad.any()


@torch.no_grad()
def test_sampling_at_temperature_0_is_greedy_search(name, toy):
    model, batch = toy_model(name, *toy).eval(), toy[0].batch(ALL, CPU)
    assert model.sample(batch, 2, 0).reports == [report for report in model.generate(batch) for _ in range(2)]


@torch.no_grad()
def test_reports_are_drawn_as_often_as_their_probabilities_say(name, toy):
    """So few reports can be written that all are drawn, those that are cut short included."""
    model = toy_model(name, toy[0], Vocabulary(SPECIAL_WORDS, max_sentences=2, max_words=2, max_tokens=3)).eval()
    batch = toy[0].batch(ALL[:1], CPU)
    samples = model.sample(replace(batch, sentences=()), 1000, 0.7)
    chances = by_sample(model, batch, samples, 0.7).exp().tolist()
    ways = Counter((report, round(chance, 5)) for report, chance in zip(samples.reports, chances, strict=True))
    assert sum(chance for _, chance in ways) == pytest.approx(1, abs=1e-3)
    assert [count / 1000 for count in ways.values()] == pytest.approx([chance for _, chance in ways], abs=0.05)


def test_a_samples_probability_is_that_under_its_own_image(name, toy):
    model, batch = toy_model(name, *toy).eval(), toy[0].batch(ALL, CPU)
    samples = model.sample(batch, 3, 1.0)
    thrice = toy[0].batch(ALL.repeat(3), CPU)
    together = by_sample(model, batch, samples)
    torch.testing.assert_close(together, by_sample(model, thrice, samples))
    together.sum().backward()
    without = [key for key, value in model.named_parameters() if value.grad is None or not value.grad.any()]
    assert without == (["tag_classifier.weight", "tag_classifier.bias"] if name == "co_attention" else [])
    assert all(value.grad.isfinite().all() for value in model.parameters() if value.grad is not None)
