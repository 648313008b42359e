"""In one file, so that one worker imports transformers."""

import json
import shutil
from contextlib import chdir
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import torch
import transformers
from safetensors.torch import load_file, save_file

from benchmarks import warm_start as benchmark
from cxr_curriculum.config.reading import load_config
from cxr_curriculum.data.inputs import Inputs
from cxr_curriculum.encoder.pretrained import PretrainedEncoder
from cxr_curriculum.errors import UserError
from cxr_curriculum.methods.vlm.miniature import write_tokenizer
from cxr_curriculum.methods.warm_start import passes
from cxr_curriculum.methods.warm_start.loading import read_vocabulary
from cxr_curriculum.methods.warm_start.method import check_decoder
from cxr_curriculum.methods.warm_start.model import WarmStart, WarmStartBatch
from cxr_curriculum.plan.experiments import experiments_of
from cxr_curriculum.storage import read_json, read_table, write_json
from tests.building import WORK, Builder, write_dataset

CPU = torch.device("cpu")
SHAPE = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2, "max_position_embeddings": 40}
KINDS = {"gpt2": {}, "bert": {"intermediate_size": 16}, "llama": {"intermediate_size": 16}}
REGIONS = np.random.default_rng(0).normal(size=(6, 3, 5)).astype(np.float16)
EXAMPLES = pl.DataFrame(
    {
        "id": ["a", "b", "c"],
        "reference": "",
        "sentences": [[["lungs", "are", "clear"], ["small", "effusion"]], [["edema"]], [["tube"]]],
        "images": [[0, 1], [2, 3], [4, 5]],
    }
)


@pytest.fixture(scope="module")
def checkpoints(tmp_path_factory):
    folders = {kind: tmp_path_factory.mktemp(kind) for kind in KINDS}
    for kind, folder in folders.items():
        torch.manual_seed(0)
        words = len(write_tokenizer(folder, []))
        config = transformers.AutoConfig.for_model(kind, vocab_size=words, initializer_range=0.3, **SHAPE | KINDS[kind])
        transformers.AutoModelForCausalLM.from_config(config).save_pretrained(folder)
    return folders


def started(folder, device=CPU):
    torch.manual_seed(0)
    inputs = Inputs(regions=REGIONS, vocabulary=read_vocabulary(str(folder)))
    model = WarmStart.untrained({"weights": str(folder), "max_tokens": 24}, EXAMPLES, inputs, 0).to(device).eval()
    return model, model.examples(EXAMPLES, inputs).batch(np.arange(3), device)


def plain_logits(model, batch, study, tokens):
    """One text alone, as transformers reads it."""
    ids = torch.tensor([[model.text.start, *tokens[:-1]]])
    return model.network(input_ids=ids, encoder_hidden_states=model.projected(batch)[study, None]).logits[0]


@pytest.mark.parametrize("kind", ["gpt2", "bert"])
def test_losses_and_samples_are_those_of_each_text_alone(checkpoints, kind):
    check_decoder(str(checkpoints[kind]), 24)
    model, batch = started(checkpoints[kind])
    assert model.text.decode(batch.targets[0]) == "lungs are clear . small effusion ."
    losses = model(batch)
    for study, target in enumerate(batch.targets):
        chances = plain_logits(model, batch, study, target).log_softmax(-1)
        torch.testing.assert_close(losses.report_nll[study], -chances[range(len(target)), target].sum())
    tokens = losses.tokens()
    second = (tokens.reports == 0) & (tokens.sentences == 1)
    assert "".join(np.array(tokens.words)[second.numpy()]) == "smalleffusion.<end>"

    assert model.sample(batch, 2, 0).reports == [report for report in model.generate(batch) for _ in range(2)]
    samples = model.sample(batch, 2, 0.7)
    found, owners = model.log_probabilities(batch, samples, 0.7)
    expected = [
        (plain_logits(model, batch, row // 2, drawn) / 0.7).log_softmax(-1)[range(len(drawn)), drawn]
        for row, drawn in enumerate(samples.choices)
    ]
    assert len(set(samples.reports)) == 6 and owners.bincount().tolist() == list(map(len, expected))
    torch.testing.assert_close(found, torch.cat(expected), atol=1e-4, rtol=0)
    gradients = (torch.autograd.grad(each.sum(), model.projector.weight) for each in (found, torch.cat(expected)))
    torch.testing.assert_close(*gradients, atol=1e-3, rtol=1e-3)


@torch.no_grad()
@pytest.mark.parametrize("kind", ["gpt2", "bert"])
def test_rows_keep_their_own_past_and_images_as_they_fork_and_leave(checkpoints, kind):
    model, batch = started(checkpoints[kind])
    decoder, texts = passes.CachedDecoder(model.network, model.projected(batch)), [(study, []) for study in range(3)]
    decoder.step(torch.full((3,), model.text.start))
    for rows in ([0, 0, 1, 2, 2, 2], [1, 2, 5, 3], [0, 2, 3], [2]):
        decoder.select(torch.tensor(rows))
        texts = [(texts[row][0], [*texts[row][1], 9 + place]) for place, row in enumerate(rows)]
        found = decoder.step(torch.tensor([tokens[-1] for _, tokens in texts]))
        expected = torch.stack([plain_logits(model, batch, study, [*tokens, 0])[-1] for study, tokens in texts])
        torch.testing.assert_close(found, expected, atol=1e-4, rtol=0)
    assert len(decoder.cache.cross_attention_cache.layers[0].keys) == 1


@torch.no_grad()
@pytest.mark.parametrize("beams", [1, 2, 4])
def test_reports_are_those_of_transformers_generate(beams):
    shape = {"n_embd": 16, "n_head": 2, "n_layer": 1, "vocab_size": 7, "initializer_range": 0.25}
    model = benchmark.random_model(shape, tokens=12)
    batch = WarmStartBatch(torch.randn(48, 2, benchmark.CVT_FEATURES), [])
    reports = model.generate(batch, beams)
    lengths = {len(report.split()) for report in reports}
    assert len(lengths) > 3 and max(lengths) == 12  # some end by themselves, and some at the limit
    assert reports == benchmark.their_reports(model, batch, beams)


def test_both_sides_of_the_benchmark_write_the_same(monkeypatch):
    monkeypatch.setattr(benchmark, "compare", lambda ours, theirs, rounds: {"both": (ours(), theirs())})
    shape = {"n_embd": 8, "n_head": 2, "n_layer": 1, "vocab_size": 50}
    assert benchmark.warm_start_generate(shape=shape, regions=2)["same_reports"] == 1


@pytest.mark.gpu
def test_a_gpu_gives_the_cpus_losses_and_reports(checkpoints):
    (model, batch), (there, moved) = (started(checkpoints["gpt2"], device) for device in (CPU, torch.device("cuda")))
    torch.testing.assert_close(there(moved).report_nll.cpu(), model(batch).report_nll, atol=0, rtol=0.01)
    assert there.generate(moved, 4) == model.generate(batch, 4)
    assert there.log_probabilities(moved, there.sample(moved, 3, 1), 1)[0].isfinite().all()


def without_a_tensor(folder):
    tensors = load_file(folder / "model.safetensors")
    save_file({name: each.clone() for name, each in list(tensors.items())[1:]}, folder / "model.safetensors")


@pytest.mark.parametrize(
    ("kind", "damage", "message"),
    [
        ("llama", lambda folder: (folder / "model.safetensors").unlink(), "`llama` model, which takes no cross-att"),
        ("gpt2", lambda folder: transformers.T5Config().save_pretrained(folder), "no causal language model"),
        ("gpt2", shutil.rmtree, "is not a folder"),
        ("gpt2", lambda folder: (folder / "config.json").write_text("{"), "does not work as a decoder"),
        ("gpt2", lambda folder: (folder / "model.safetensors").write_bytes(b"half"), "not a complete weights file"),
        ("gpt2", lambda folder: [file.unlink() for file in folder.glob("tokenizer*")], "holds no tokenizer.json"),
        ("gpt2", without_a_tensor, "lacks tensors"),
        ("gpt2", lambda folder: None, "reads 40 tokens at most"),
    ],
)
def test_an_unfit_decoder_is_refused_before_any_job(checkpoints, tmp_path, kind, damage, message):
    damage(folder := shutil.copytree(checkpoints[kind], tmp_path / "checkpoint"))
    experiment = experiments_of(load_config({"warm_start": {"weights": str(folder)}}))["warm_start"]
    with pytest.raises(UserError, match=message):
        experiment.method.checks(experiment.settings)[0].run()


def test_the_trial_finds_texts_that_read_another_studys_images(checkpoints, monkeypatch):
    def swapped(network, regions, *rest):
        return passes.text_logits(network, regions.flip(0), *rest)

    monkeypatch.setattr("cxr_curriculum.methods.warm_start.trial.text_logits", swapped)
    with pytest.raises(UserError, match="other logits for texts that share their images"):
        check_decoder(str(checkpoints["gpt2"]), 24)


def test_the_preset_paper_is_the_published_recipe_and_the_others_download_nothing():
    paper, *smaller = (experiments_of(load_config({"preset": each}))["warm_start"] for each in ("paper", "cpu", "demo"))
    assert (paper.encoder.weights, paper.encoder.train) == ("microsoft/cvt-21-384-22k", "all")
    assert (paper.images.size, paper.images.side_before_crop(), paper.images.augment.rotate) == (384, 448, 5)
    assert (paper.training.learning_rate, paper.training.part_rates) == (5e-4, {"encoder": 5e-5})
    assert (paper.search.beam_size, paper.training.selection) == (4, "cider")
    assert [each.method.pretrained(each.settings) for each in smaller] == [None, None]


def test_cvt_is_read_as_the_authors_read_it(tmp_path):
    config = transformers.CvtConfig(embed_dim=[4, 4, 8], depth=[1, 2, 3], num_heads=[1, 1, 2], image_size=384)
    theirs = transformers.CvtForImageClassification(config).eval()
    theirs.save_pretrained(tmp_path)
    levels = {"image_mean": [0.485, 0.456, 0.406], "image_std": [0.229, 0.224, 0.225]}
    processor = {"feature_extractor_type": "ConvNextFeatureExtractor", "size": 384, "crop_pct": 0.875, "resample": 3}
    write_json(processor | levels, tmp_path / "preprocessor_config.json")
    encoder = PretrainedEncoder.load(str(tmp_path))
    pixels, (mean, std) = encoder.test_card(), (torch.tensor(each)[:, None, None] for each in levels.values())
    expected = theirs.cvt((pixels[:, None] / 255 - mean) / std).last_hidden_state
    assert expected.shape == (1, 8, 24, 24)
    torch.testing.assert_close(encoder(pixels), expected, atol=1e-4, rtol=0)


# Through the plan's jobs.

TRAINING = {"epochs": 1, "batch_size": 4, "warmup_steps": 0, "selection": "bleu4"}
EXPERIMENTS = {
    "warm": {"like": "warm_start", "weights": "base"},
    "paced": {"like": "warm", "curriculum": {"scores": ["d4"], "duration": 2}, "objective": "focal"},
    "short_first": {"like": "warm", "curriculum": "length", "findings": "prompt"},
    "rewarded": {"like": "warm", "init_from": "warm", "objective": {"name": "grpo", "rewards": {"rouge_l": 1}}},
}


@pytest.fixture(scope="module")
def project(checkpoints, tmp_path_factory):
    with chdir(tmp_path_factory.mktemp("project")):
        shutil.copytree(checkpoints["gpt2"], "base")
        write_dataset()
        section = {"small": {"width": 8}, "max_tokens": 12, "training": TRAINING}
        return Path.cwd(), Builder(warm_start=section, experiments=EXPERIMENTS)


@pytest.fixture
def built(project, monkeypatch):
    monkeypatch.chdir(project[0])
    return project[1]


@pytest.mark.parametrize(
    ("name", "description", "column"),
    [
        ("warm_start", "GPT-2 from scratch, stand-in of width 8, 1 layer(s)", "loss"),
        ("paced", "base with cross-attention", "curriculum"),
        ("short_first", "base with cross-attention, told the findings", "mean_bin"),
        ("rewarded", "base with cross-attention", "kl"),
    ],
)
def test_it_trains_writes_and_reads_the_image(built, name, description, column):
    folder = built.run(name)
    assert read_json(folder / "model.json")["description"] == description
    assert column in read_table(folder / "trace.parquet") and len(built.predictions(name)) == 3
    losses = read_table(folder / "losses.parquet")
    assert (losses["own_images"] != losses["other_images"]).all()


def test_a_run_starts_from_the_checkpoint_holds_each_weight_once_and_needs_it_no_more(built):
    weights, base = load_file(built.run("warm") / "weights.safetensors"), load_file("base/model.safetensors")
    assert "network.lm_head.weight" not in weights
    assert all(0 < (weights[f"network.{name}"] - each).abs().max() < 0.02 for name, each in base.items())
    assert "base" not in json.dumps(read_json(built.run("warm") / "model.json")["config"])
    test, inputs = read_table(WORK / "examples/cmcl/test.parquet"), Inputs.of({"regions": WORK / "encoder/regions.npy"})
    expected = built.predictions("warm")["prediction"].to_list()
    Path("base").rename("gone")
    try:
        model = built.model("warm")
    finally:
        Path("gone").rename("base")
    assert model.network.lm_head.weight is model.network.transformer.wte.weight
    assert model.write_reports(model.unreported(test), inputs, built.plan.experiments["warm"].search) == expected
