import numpy as np
import polars as pl
import pytest
import torch

from cxr_curriculum.curriculum.protocol import Plain
from cxr_curriculum.data.observations import OBSERVATIONS
from cxr_curriculum.methods.git.batches import observation_classes
from cxr_curriculum.methods.git.examples import NO_FRONTAL, NO_SECTION, git_examples
from cxr_curriculum.methods.git.model import GitCxr
from cxr_curriculum.methods.git.settings import GitStart, GitTrainingSettings, SmallGitSettings
from cxr_curriculum.methods.git.wordpiece import learn_pieces
from cxr_curriculum.training.loop import start_training, take_step


def examples_of(family, views, without_sections=(), as_released=False):
    studies = pl.DataFrame({"study_id": list(views)}).with_columns(
        patient_id="study_id",
        split=pl.lit("train"),
        findings=pl.when(~pl.col("study_id").is_in(list(without_sections))).then(pl.lit("Nodule, 3.5 cm.")),
        impression=pl.lit(None, pl.String),
        indication=pl.lit("Cough."),
        history=pl.lit("Smoker;"),
    )
    images = [(f"{study}{number}", study, view) for study in views for number, view in enumerate(views[study])]
    schema = dict.fromkeys(["image_id", "study_id", "view"], pl.String)
    return git_examples(studies, pl.DataFrame(images, schema=schema, orient="row"), family, as_released)


def test_examples_and_exclusions_of_both_families():
    views = {"a": ["PA", "LATERAL"], "b": ["AP", "AP"], "c": ["LATERAL"], "d": ["PA"]}
    single, single_excluded = examples_of("sv", views, without_sections=["d"])
    multi, multi_excluded = examples_of("mv", views, without_sections=["d"])
    assert single.select("id", "images").rows() == [("a0", [0]), ("b0", [2]), ("b1", [3])]
    assert multi.select("id", "images").rows() == [("a", [0, 1]), ("b", [2, 3])]
    assert single_excluded.rows() == multi_excluded.rows() == [("c", NO_FRONTAL), ("d", NO_SECTION)]
    assert multi.select("reference", "context").row(0) == ("impression : findings : nodule, _ cm.", "smoker. cough.")


def test_a_blank_view_is_not_taken_for_a_frontal_or_preferred_to_a_lateral():
    examples, excluded = examples_of("mv", {"a": [None, "LL", "PA"], "b": [None]})
    assert examples["images"].to_list() == [[2, 1]]
    assert excluded.rows() == [("b", NO_FRONTAL)]


def test_the_second_view_is_random_in_training_only_and_a_repeat_is_read_once():
    examples, _ = examples_of("mv", {"a": ["LL", "PA", "AP", "LATERAL"], "b": ["AP"]})
    model = GitCxr.starting(
        GitStart(small=SmallGitSettings(width=8), views=2), learn_pieces(list(examples["reference"]), 99)
    )
    split = model.split(examples, np.arange(5, dtype=np.uint8).reshape(5, 1, 1))

    def shown(rng):
        batch = split.batch(np.array([0, 1]), torch.device("cpu"), rng)
        assert len(batch.pixels) == 3
        return tuple(batch.pixels[batch.views].flatten().tolist())

    rng = np.random.default_rng(0)
    assert {shown(rng) for _ in range(20)} == {(1, 0, 4, 4), (1, 3, 4, 4)}
    assert shown(None) == (1, 0, 4, 4)
    assert split.token_counts.tolist() == [10, 10]  # with [SEP]


@pytest.mark.parametrize(("as_released", "shown"), [(False, [1, 1]), (True, [1, 0])])
def test_as_released_a_blank_view_is_a_non_frontal(as_released, shown):
    examples, excluded = examples_of("mv", {"a": [None, "PA"], "b": [None]}, as_released=as_released)
    assert examples["images"].to_list() == [shown] and excluded.rows() == [("b", NO_FRONTAL)]


def test_as_released_training_draws_the_frontal_too():
    examples, _ = examples_of("mv", {"a": ["LL", "PA", "AP"], "b": ["AP", "PA"], "c": ["PA"]}, as_released=True)
    model = GitCxr.starting(GitStart(small=SmallGitSettings(width=8), views=2), learn_pieces(["impression :"], 99))
    split = model.split(examples, np.arange(6, dtype=np.uint8).reshape(6, 1, 1))

    def shown(row, rng):
        batch = split.batch(np.array([row]), torch.device("cpu"), rng)
        return tuple(batch.pixels[batch.views].flatten().tolist())

    rng = np.random.default_rng(0)
    assert [{shown(row, rng) for _ in range(20)} for row in range(3)] == [{(1, 0), (2, 0)}, {(3, 4), (4, 3)}, {(5, 5)}]
    assert [shown(row, None) for row in range(3)] == [(1, 0), (3, 4), (5, 5)]


@pytest.mark.parametrize(("as_released", "weights"), [(False, [0, 1, 3, 0]), (True, [0, 1, 1, 0])])
def test_as_released_class_weights_count_each_training_study_once(as_released, weights):
    examples, _ = examples_of("sv", {"a": ["PA", "AP", "AP"], "b": ["PA"]})
    labels = pl.DataFrame({"study_id": ["a", "b", "tested"]} | dict.fromkeys(OBSERVATIONS, (1, 0, 0)))
    start = GitStart(small=SmallGitSettings(width=8), classifier_weight=1, as_released=as_released)
    inputs = {"labels": labels, "vocabulary": {"pieces": learn_pieces(["impression :"], 99)}}
    assert GitCxr.untrained(start.model_dump(), examples, inputs, 0).classifier.class_weights[0].tolist() == weights


@pytest.mark.parametrize("as_released", [False, True])
def test_as_released_the_classifier_reads_projected_tokens_and_all_is_fp32(as_released):
    examples, _ = examples_of("sv", {"a": ["PA"]})
    classes, small = np.zeros((1, 14), int), SmallGitSettings(width=8, image_size=16)
    start = GitStart(small=small, classifier_weight=1, as_released=as_released)
    model = GitCxr.starting(start, learn_pieces(["impression :"], 99), classes)
    batch = model.split(examples, np.ones((1, 16, 16), np.uint8), classes).batch(np.array([0]), torch.device("cpu"))
    projected, read, types = [], [], []
    model.network.projection.register_forward_hook(lambda _, given, made: projected.append(made))
    model.network.projection[0].register_forward_hook(lambda _, given, made: types.append(made.dtype))
    model.classifier.register_forward_pre_hook(lambda _, given: read.append(given[0]))
    with torch.autocast("cpu", dtype=torch.bfloat16):
        model(batch)
    assert (read[0] is projected[0]) == as_released
    assert types == [torch.float32 if as_released else torch.bfloat16]


def test_labels_become_four_classes_by_study_and_by_name():
    labels = pl.DataFrame({"study_id": list("abcd")} | {name: [None] * 4 for name in reversed(OBSERVATIONS)})
    labels = labels.with_columns(Cardiomegaly=pl.Series([1, 0, -1, None])).cast(dict.fromkeys(OBSERVATIONS, pl.Int8))
    classes = observation_classes(pl.DataFrame({"study_id": list("dccba")}), labels)
    assert classes[:, 1].tolist() == [0, 3, 3, 2, 1]
    assert classes.shape == (5, 14) and not np.delete(classes, 1, axis=1).any()


def test_accumulating_gives_the_whole_batchs_gradient_with_context_and_classifier(tmp_path):
    examples, _ = examples_of("sv", {study: ["PA"] for study in "abcde"})
    examples = examples.with_columns(context=pl.Series(["", "no no no no", "no", "", "no no"]))
    rng = np.random.default_rng(0)
    classes, pixels = rng.integers(0, 4, (5, 14)), rng.integers(0, 256, (5, 16, 16), dtype=np.uint8)
    small = SmallGitSettings(width=8, image_size=16)
    start = GitStart(small=small, context=True, classifier_weight=1)
    model = GitCxr.starting(start, learn_pieces(list(examples["reference"]), 99), classes)
    gradients = []
    for size in (None, 2):
        settings = GitTrainingSettings(batch_size=5, micro_batch_size=size)
        state = start_training(model, Plain(5, 5, 0), settings, 0, tmp_path)
        model.eval().zero_grad()
        state.optimizer.step = state.optimizer.zero_grad = lambda: None
        take_step(state, model.split(examples, pixels, classes), settings, budget=5)
        gradients.append([parameter.grad.clone() for parameter in model.parameters()])
    torch.testing.assert_close(*gradients, atol=1e-5, rtol=1e-4)
