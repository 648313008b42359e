from dataclasses import replace

import numpy as np
import pytest
import torch

from cxr_curriculum.methods.lstm.base import LstmBatch
from cxr_curriculum.methods.lstm.method import LSTM_MODELS, LstmMethod
from cxr_curriculum.methods.lstm.recurrence import pack, recurrence
from cxr_curriculum.methods.lstm.vocabulary import UNKNOWN
from tests.methods.lstm.toy_reports import CPU, REPORTS, toy_examples, toy_model

ALL = np.arange(len(REPORTS))


@pytest.fixture(scope="module")
def toy(tmp_path_factory):
    return toy_examples(tmp_path_factory.mktemp("toy"))


@pytest.fixture(scope="module", params=LSTM_MODELS)
def fitted(request, toy):
    model = toy_model(request.param, *toy)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.01, fused=True)
    batch = toy[0].batch(ALL, CPU)
    for _ in range(100):
        optimizer.zero_grad()
        model(batch).objective.backward()
        optimizer.step()
    return model.eval().requires_grad_(False)


@pytest.mark.parametrize("beam_size", [1, 3])
def test_memorises_a_few_studies_from_their_images_alone(fitted, toy, beam_size):
    batch = toy[0].batch(ALL, CPU)
    assert fitted.generate(LstmBatch(batch.pooled, batch.regions), beam_size) == REPORTS


def test_output_follows_the_image(fitted, toy):
    batch = toy[0].batch(ALL, CPU)
    assert fitted.generate(replace(batch, pooled=batch.pooled.flip(0), regions=batch.regions.flip(0))) == REPORTS[::-1]


@pytest.mark.parametrize("name", LSTM_MODELS)
@pytest.mark.parametrize("beam_size", [1, 3])
@torch.no_grad()
def test_decodes_and_scores_the_same_in_a_batch_as_alone(name, toy, beam_size):
    # Untrained, so that texts run to different lengths and no answer is a foregone conclusion.
    model, examples = toy_model(name, *toy).eval(), toy[0]
    alone = [examples.batch(ALL[row : row + 1], CPU) for row in ALL]
    together = examples.batch(ALL, CPU)
    assert model.generate(together, beam_size) == [model.generate(batch, beam_size)[0] for batch in alone]
    torch.testing.assert_close(model(together).report_nll, torch.cat([model(batch).report_nll for batch in alone]))


@pytest.mark.parametrize("name", LSTM_MODELS)
def test_every_parameter_learns(name, toy):
    model = toy_model(name, *toy)
    model(toy[0].batch(ALL, CPU)).objective.backward()
    assert [key for key, value in model.named_parameters() if value.grad is None or not value.grad.any()] == []


@pytest.mark.filterwarnings("error:RNN module weights")
@pytest.mark.parametrize("name", LSTM_MODELS)
@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_torchs_own_lstm_gives_our_losses_and_gradients(name, device, toy, monkeypatch):
    def learnt(device, bf16=False):
        model = toy_model(name, *toy).to(device)
        with torch.autocast(device, torch.bfloat16, enabled=bf16):
            losses = model(toy[0].batch(ALL, torch.device(device)))
        losses.objective.backward()
        return {key: value.grad for key, value in model.named_parameters()} | {"nll": losses.report_nll}

    ours, calls, lstm = learnt("cpu"), [], torch.lstm
    monkeypatch.setattr("cxr_curriculum.methods.lstm.recurrence.FUSED_ON", (device,))
    monkeypatch.setattr(torch, "lstm", lambda *given: calls.append(1) or lstm(*given))
    tolerance = 1e-6 if device == "cpu" else 2e-3  # TF32
    torch.testing.assert_close(learnt(device), ours, atol=tolerance, rtol=10 * tolerance, check_device=False)
    assert len(calls) == {"adaptive_attention": 0, "cnn_hlstm": 2, "hlstm_att_dual": 2}.get(name, 1)
    torch.testing.assert_close(learnt(device, bf16=True)["nll"], ours["nll"], atol=0, rtol=0.02, check_device=False)


@pytest.mark.parametrize("name", LSTM_MODELS)
def test_trains_and_generates_in_bf16(name, toy):
    model, batch = toy_model(name, *toy), toy[0].batch(ALL, CPU)
    exact = model(batch).objective
    with torch.autocast("cpu", dtype=torch.bfloat16):
        rounded = model(batch).objective
        with torch.no_grad():
            assert all(model.generate(batch, 2))
    rounded.backward()
    assert rounded.item() == pytest.approx(exact.item(), rel=0.02)


@pytest.mark.parametrize("name", [name for name, model in LSTM_MODELS.items() if "regions" in model.needs])
@torch.no_grad()
def test_attention_models_read_the_regions(name, toy):
    model, batch = toy_model(name, *toy).eval(), toy[0].batch(ALL, CPU)
    assert not torch.allclose(model(batch).report_nll, model(replace(batch, regions=batch.regions.flip(0))).report_nll)
    maps = model.attention(batch)
    assert [tuple(weights.shape) for weights in maps] == [(2, 98), (3, 98), (1, 98), (2, 98)]
    totals = torch.cat(maps).sum(1)
    # The sentinel takes its share away from the regions.
    assert (totals < 1).all() if name == "adaptive_attention" else torch.allclose(totals, torch.ones(8))


@pytest.mark.parametrize(("name", "tokens"), [("cnn_hlstm", [8, 13, 3, 10]), ("nic", [9, 14, 4, 11])])
def test_a_model_that_knows_nothing_loses_log_vocabulary_a_token(name, tokens, toy):
    model = toy_model(name, *toy)
    torch.nn.init.zeros_(model.lexicon.output.weight)
    torch.nn.init.zeros_(model.lexicon.output.bias)
    losses = model(toy[0].batch(ALL, CPU))
    assert losses.token_counts.tolist() == tokens
    assert losses.report_nll.tolist() == pytest.approx(np.log(len(toy[1].words)) * np.array(tokens))


@torch.no_grad()
def test_never_writes_the_unknown_word(toy):
    model = toy_model("cnn_hlstm", *toy).eval()
    model.lexicon.output.bias[UNKNOWN] = 100
    assert not any("<" in report for report in model.generate(toy[0].batch(ALL, CPU)))


def test_recurrence_equals_torchs_lstm_cell_in_values_and_gradients():
    torch.manual_seed(0)
    lengths, width = np.array([2, 5, 1, 5, 3]), 4
    sizes, sequences, positions = pack(lengths)
    leaves = inputs, weight, hidden, cell = [
        torch.randn(shape, dtype=torch.float64, requires_grad=True)
        for shape in [(5, 5, 4 * width), (width, 4 * width), (5, width), (5, width)]
    ]
    first = sequences[:5]
    ours = recurrence(inputs[sequences, positions], weight, sizes, (hidden[first], cell[first]))

    torch_order = torch.arange(4 * width).view(4, width)[[0, 1, 3, 2]].flatten()
    states = [(hidden, cell)]
    for position in range(5):
        identity = torch.eye(4 * width, dtype=torch.float64)
        states.append(torch.lstm_cell(inputs[:, position], states[-1], identity[torch_order], weight.T[torch_order]))
    theirs = [torch.stack(part, 1)[sequences, positions] for part in zip(*states[1:], strict=True)]

    upstream = [torch.randn_like(part) for part in ours]
    torch.testing.assert_close(list(ours), theirs)
    torch.testing.assert_close(
        torch.autograd.grad(ours, leaves, upstream), torch.autograd.grad(theirs, leaves, upstream)
    )


@pytest.mark.parametrize(
    ("layout", "images", "count"), [("mimic_cxr", "single", 10), ("chexpert_plus", "single", 10), ("folder", "pair", 3)]
)
def test_large_datasets_get_cmcls_defaults_for_mimic_cxr(layout, images, count):
    method, settings = LstmMethod(LSTM_MODELS["nic"]), LstmMethod.Settings()
    assert method.examples(settings, layout).values == {"per_example": images}
    assert method.prepared(settings, layout)["vocabulary"].values == {"min_count": count}
