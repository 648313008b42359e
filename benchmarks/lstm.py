"""CNN-HLSTM's training step, on invented studies of IU X-Ray's dimensions."""

import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.rnn import pack_padded_sequence

from benchmarks.timing import compare
from cxr_curriculum.curriculum.protocol import Curriculum, Plain
from cxr_curriculum.curriculum.routes import CompetenceCurriculum
from cxr_curriculum.curriculum.settings import CurriculumChoice, Schedule, ScheduleSettings
from cxr_curriculum.methods.lstm.base import Blueprint
from cxr_curriculum.methods.lstm.batches import LstmBatch, LstmExamples
from cxr_curriculum.methods.lstm.hierarchical import CnnHlstm
from cxr_curriculum.methods.lstm.vocabulary import END, START, Vocabulary, build_vocabulary
from cxr_curriculum.plan.experiments import DIFFICULTIES
from cxr_curriculum.runtime.devices import choose_device
from cxr_curriculum.training.loop import start_training, take_step
from cxr_curriculum.training.settings import TrainingSettings

STUDIES, FEATURES, WIDTH, STEPS = 2069, 2048, 512, 10
SETTINGS = TrainingSettings()


def invented_reports(count: int, seed: int = 0) -> list[list[list[str]]]:
    """As in IU X-Ray's training findings: 4.7 sentences of 6.8 words, from about 750 words of Zipf's frequencies."""
    rng = np.random.default_rng(seed)
    frequencies = 1 / (np.arange(750) + 4) ** 1.33

    def sentence() -> list[str]:
        length = max(1, round(rng.lognormal(1.79, 0.5)))
        return [f"w{word}" for word in rng.choice(750, length, p=frequencies / frequencies.sum())]

    return [[sentence() for _ in range(max(1, round(rng.lognormal(1.49, 0.33))))] for _ in range(count)]


def invented_examples(folder: Path, studies: int = STUDIES) -> tuple[LstmExamples, Vocabulary]:
    reports, ids = invented_reports(studies), list(map(str, range(studies)))
    np.save(folder / "embeddings.npy", np.random.default_rng(0).random((2 * studies, FEATURES), dtype=np.float32))
    images = np.arange(2 * studies).reshape(-1, 2).tolist()
    table = pl.DataFrame({"id": ids, "study_id": ids, "reference": ids, "sentences": reports, "images": images})
    vocabulary = build_vocabulary(reports, min_count=3)
    return LstmExamples(table, vocabulary, np.load(folder / "embeddings.npy", mmap_mode="r")), vocabulary


def new_model(examples: LstmExamples, vocabulary: Vocabulary, width: int = WIDTH) -> CnnHlstm:
    torch.manual_seed(0)
    model = CnnHlstm(Blueprint(vocabulary, FEATURES, 2, width, dropout=0.3))
    model.fit_features(torch.from_numpy(examples.pooled[examples.images]))
    return model.to(choose_device())


def pipeline_steps(model: CnnHlstm, examples: LstmExamples, curriculum: Curriculum) -> Callable[[], None]:
    state = start_training(model, curriculum, SETTINGS, seed=0, workspace=Path())

    def steps() -> None:
        for _ in range(STEPS):
            take_step(state, examples, SETTINGS, budget=10**9)

    return steps


def _torch_lstm(from_input: Tensor, bias: Tensor, from_hidden: Tensor) -> nn.LSTM:
    width = len(from_hidden)
    lstm, order = nn.LSTM(from_input.shape[1], width, batch_first=True), [0, 1, 3, 2]  # torch puts the cell gate third
    weights = {"weight_ih_l0": from_input, "bias_ih_l0": bias, "weight_hh_l0": from_hidden.T, "bias_hh_l0": 0 * bias}
    lstm.load_state_dict({name: value.unflatten(0, (4, width))[order].flatten(0, 1) for name, value in weights.items()})
    return lstm


class PackedHlstm(nn.Module):
    """The network and weights of `source`, whose other layers it takes over, with all sentences in one packed call."""

    def __init__(self, source: CnnHlstm) -> None:
        super().__init__()
        self.source, words = source, source.word_lstm
        assert words.from_condition is not None
        self.sentence_lstm = _torch_lstm(source.from_image.weight, source.from_image.bias, source.from_hidden)
        from_input = torch.cat([words.from_word.weight, words.from_condition.weight], 1)
        self.word_lstm = _torch_lstm(from_input, words.from_word.bias, words.from_hidden)

    def forward(self, batch: LstmBatch) -> Tensor:
        source, lexicon, caps = self.source, self.source.lexicon, self.source.blueprint.vocabulary
        device = batch.pooled.device
        reports = [report[: caps.max_sentences] for report in batch.sentences]
        sentences = [words[: caps.max_words] for report in reports for words in report]
        lengths = [len(words) + 1 for words in sentences]
        # For each token: the word that is fed, the word to predict, and its sentence.
        tokens = np.zeros((len(sentences), max(lengths), 3), np.int64)
        for row, words in enumerate(sentences):
            tokens[row, : lengths[row]] = np.transpose([[START, *words], [*words, END], [row] * lengths[row]])
        packed = pack_padded_sequence(torch.from_numpy(tokens).to(device), lengths, True, enforce_sorted=False)
        inputs, targets, owners = packed.data.unbind(1)

        counts = torch.tensor([len(report) for report in reports], device=device)[:, None]
        places = torch.arange(max(map(len, reports)), device=device)
        present, last = places < counts, places == counts - 1
        hidden = self.sentence_lstm(source.encode(batch)[:, None].expand(-1, len(places), -1))[0][present]
        stop = source.stop(hidden)[:, 0]
        loss = functional.binary_cross_entropy_with_logits(stop, last[present].float(), reduction="sum")
        fed = torch.cat([lexicon.embedding(inputs), source.topic(hidden).tanh().index_select(0, owners)], 1)
        logits = lexicon.output(lexicon.dropout(self.word_lstm(packed._replace(data=fed))[0].data))
        return (loss + functional.cross_entropy(logits, targets, reduction="sum")) / len(targets)


def hlstm_step(rounds: int = 11) -> dict[str, Any]:
    """Against the same network on torch's `nn.LSTM`, with fused Adam."""
    with tempfile.TemporaryDirectory() as folder:
        examples, vocabulary = invented_examples(Path(folder))
        theirs = PackedHlstm(new_model(examples, vocabulary)).to(choose_device())
        optimizer = torch.optim.Adam(theirs.parameters(), lr=SETTINGS.learning_rate, fused=True)
        batches = Plain(STUDIES, SETTINGS.batch_size, seed=0)

        def baseline() -> None:
            for _ in range(STEPS):
                optimizer.zero_grad()
                theirs(examples.batch(batches.take(SETTINGS.batch_size), choose_device())).backward()
                optimizer.step()

        ours = pipeline_steps(new_model(examples, vocabulary), examples, Plain(STUDIES, SETTINGS.batch_size, seed=0))
        timing = compare(ours, baseline, rounds)
    return timing | {"seconds_a_step": timing["ours_seconds"] / STEPS}


def cmcl_step(rounds: int = 11) -> dict[str, Any]:
    """The dynamic route, which also measures a batch's perplexity, against our own step without a curriculum."""
    with tempfile.TemporaryDirectory() as folder:
        examples, vocabulary = invented_examples(Path(folder))
        # Orderings unrelated to length, and T = 1: the route gets no credit for starting on short reports.
        orderings = {name: np.random.default_rng(seed).permutation(STUDIES) for seed, name in enumerate(DIFFICULTIES)}
        never_ending = Schedule.of(ScheduleSettings(batching="always"))  # or it would stop measuring at T
        choice = CurriculumChoice(route="dynamic", schedule=never_ending)
        dynamic = CompetenceCurriculum(orderings, choice, 1, SETTINGS.batch_size, seed=0)
        ours, baseline = (
            pipeline_steps(new_model(examples, vocabulary), examples, curriculum)
            for curriculum in (dynamic, Plain(STUDIES, SETTINGS.batch_size, seed=0))
        )
        timing = compare(ours, baseline, rounds)
    return timing | {"seconds_a_step": timing["ours_seconds"] / STEPS}
