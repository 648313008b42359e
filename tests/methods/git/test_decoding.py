import numpy as np
import pytest
import torch

from cxr_curriculum.methods.git.decoding import Cache, CachedDecoder
from cxr_curriculum.methods.git.packing import PackedText
from cxr_curriculum.training.protocol import Samples
from tests.methods.git.tiny import (
    CPU,
    LIMITS,
    batch_of,
    our_git,
    save_as_published,
    their_git,
    their_logits,
    their_pixels,
)

END = 3


@pytest.fixture(scope="module")
def theirs():
    """Under this seed some reports end by themselves, at different steps, and some reach the limit."""
    return their_git(frames=2, seed=5)


@pytest.fixture(scope="module")
def source(theirs, tmp_path_factory):
    return save_as_published(theirs, tmp_path_factory.mktemp("git"))


def uncached_greedy(theirs, row, views, prompt):
    tokens = list(prompt)
    while len(tokens) < LIMITS.max_tokens - 1:
        if (token := their_logits(theirs, row, views, tokens)[-1].argmax().item()) == END:
            break
        tokens.append(token)
    return tokens


@pytest.mark.parametrize("views", [1, 2])
def test_cached_batches_equal_transformers_one_at_a_time(theirs, source, views):
    model = our_git(source, views)
    batch = batch_of(model)
    assert [len(prompt) for prompt in batch.prompts] == [8, 3, 4, 5]
    expected = [uncached_greedy(theirs, row, views, prompt) for row, prompt in enumerate(batch.prompts)]
    lengths = set(map(len, expected))
    assert len(lengths) > 2 and max(lengths) == LIMITS.max_tokens - 1
    without_context = [tokens[len(prompt) - 2 :] for tokens, prompt in zip(expected, batch.prompts, strict=True)]
    assert model.generate(batch) == [model.tokeniser.decode(tokens) for tokens in without_context]


@torch.no_grad()
def test_cached_logits_equal_transformers_as_rows_fork_and_leave(theirs, source):
    model = our_git(source)
    batch = batch_of(model)
    texts = [(row, prompt.tolist()) for row, prompt in enumerate(batch.prompts)]
    visual = model.network.see(batch.pixels, batch.views)
    decoder = CachedDecoder(model.network, visual, PackedText.of(batch.prompts, CPU), room=5)
    for rows in ([0, 1, 2, 3], [0, 0, 1, 2, 3, 3], [1, 1, 5, 4, 2, 2], [5, 3, 0], [2]):
        decoder.select(torch.tensor(rows))
        texts = [(texts[row][0], [*texts[row][1], 5 + place]) for place, row in enumerate(rows)]
        logits = decoder.step(torch.tensor([tokens[-1] for _, tokens in texts]))
        expected = torch.stack([their_logits(theirs, example, 2, tokens)[-1] for example, tokens in texts])
        torch.testing.assert_close(logits, expected, atol=1e-4, rtol=0)


def test_greedy_equals_transformers_generate(theirs, source):
    model = our_git(source)
    batch = batch_of(model, rows=[0])
    prompt = torch.tensor(batch.prompts[0], dtype=torch.long)[None]
    tokens = theirs.generate(input_ids=prompt, pixel_values=their_pixels(0, 2), max_length=LIMITS.max_tokens - 1)
    assert model.generate(batch) == [model.tokeniser.decode(tokens[0, 6:].tolist())]


@pytest.mark.parametrize("beam_size", [1, 3])
def test_a_batch_of_one_and_of_many_agree(source, beam_size):
    model = our_git(source)
    alone = [model.generate(batch_of(model, rows=[row]), beam_size)[0] for row in range(4)]
    assert model.generate(batch_of(model), beam_size) == alone
    assert all(report.startswith("impression :") for report in alone)


def test_rows_keep_their_own_past_as_they_leave_and_fork():
    rng = np.random.default_rng(0)
    pasts = [[float(row)] for row in range(5)]
    cache = Cache(torch.zeros(5, dtype=torch.long), image_tokens=1, longest_prompt=0, room=7, heads=1)
    cache.add_layer(torch.tensor(pasts)[:, :, None].repeat(1, 1, 2))
    for step, count in enumerate([15, 15, 12, 12, 7, 3, 1], 1):
        rows = rng.integers(len(pasts), size=count)
        cache.select(torch.tensor(rows))
        pasts = [[*pasts[row], 100.0 * step + place] for place, row in enumerate(rows)]
        newest = cache.by_slot(torch.tensor([past[-1] for past in pasts]))
        keys, _ = cache.extend(0, newest[:, None, None].repeat(1, 1, 2))
        cache.advance()
        assert cache.by_row(keys)[:, 0, :, 0].tolist() == pasts


def test_samples_follow_the_model_and_have_transformers_probabilities(theirs, source):
    model = our_git(source)
    batch = batch_of(model)
    assert model.sample(batch, 2, 0).reports == [report for report in model.generate(batch) for _ in range(2)]
    torch.manual_seed(0)
    samples = model.sample(batch, 3, 0.7)
    assert len(set(samples.reports)) > 8 and {tokens[-1] == END for tokens in samples.choices} == {True, False}
    found, owners = model.log_probabilities(batch, samples, 0.7)
    for row, tokens in enumerate(samples.choices):
        logits = their_logits(theirs, row // 3, 2, [*batch.prompts[row // 3], *tokens[:-1]])[-len(tokens) :]
        expected = (logits / 0.7).log_softmax(-1)[range(len(tokens)), tokens]
        torch.testing.assert_close(found[owners == row], expected, atol=1e-4, rtol=0)


def test_drawn_reports_teach_every_part_through_the_shared_prefix(source):
    model = our_git(source)
    model.log_probabilities(batch_of(model), Samples([], [[5, 6, END], [END]] * 4), 1)[0].sum().backward()
    parts = model.parts()
    named = [each for part in parts.values() for each in part.parameters()]
    assert sorted(map(id, model.parameters())) == sorted(map(id, named))
    assert all(next(part.parameters()).grad.any() for part in parts.values())


def test_objectives_get_each_token_with_its_report_and_sentence(source):
    model = our_git(source)
    losses = model(batch_of(model, rows=[1, 3]))
    tokens = losses.tokens()
    assert " ".join(tokens.words[:8]) == "impression : findings : heart large . [SEP]"
    assert tokens.reports.tolist() == [0] * 8 + [1] * 15
    assert tokens.sentences.tolist() == [0] * 8 + [0] * 6 + [1] * 5 + [2] * 4
    torch.testing.assert_close(torch.nn.functional.cross_entropy(tokens.logits, tokens.ids), losses.objective)
    torch.testing.assert_close(tokens.nll.sum(), losses.report_nll.sum())
