"""In one file, so that one worker imports transformers and peft."""

import json
import shutil
from collections import defaultdict
from contextlib import chdir
from dataclasses import replace
from datetime import datetime
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import torch
import transformers
from peft import LoraConfig, get_peft_model, set_peft_model_state_dict
from PIL import Image
from safetensors.torch import load_file, save_file
from torch.nn.functional import cross_entropy, pad
from typer.testing import CliRunner

from benchmarks import vlm as benchmark
from cxr_curriculum.commands.cli import app
from cxr_curriculum.commands.selftest.checks import cut_short
from cxr_curriculum.config.reading import load_config
from cxr_curriculum.curriculum.protocol import Draw
from cxr_curriculum.data.inputs import Inputs
from cxr_curriculum.errors import UserError
from cxr_curriculum.installation import SCRIPTS
from cxr_curriculum.methods.vlm import passes, tower, trial
from cxr_curriculum.methods.vlm.memory import blocks
from cxr_curriculum.methods.vlm.model import Vlm
from cxr_curriculum.methods.vlm.settings import VlmStart
from cxr_curriculum.plan.checks import all_checks
from cxr_curriculum.plan.experiments import experiments_of
from cxr_curriculum.plan.starts import check_fits
from cxr_curriculum.prediction.batch import predict_studies
from cxr_curriculum.runtime.devices import mixed_precision
from cxr_curriculum.runtime.jobs import Job, load_script, task_of
from cxr_curriculum.storage import read_json, read_table, write_json, write_table
from cxr_curriculum.training.protocol import Samples
from cxr_curriculum.training.runs import with_shuffled_images
from tests.building import DATA, WORK, Builder, write_dataset, write_pixels
from tests.methods.vlm import tiny

CPU, ARCHITECTURES = torch.device("cpu"), ["llava", "idefics3", "qwen3_vl"]
TEXT = {"instruction": "Findings?", "report_tokens": 6}
PIXELS = np.random.default_rng(0).integers(0, 256, (4, 224, 224), dtype=np.uint8)
EXAMPLES = pl.DataFrame(
    {
        "id": ["a", "b"],
        "reference": ["No pleural effusion.", "Small."],
        "context": [None, "Cough is present"],
        "images": [[0, 1], [2, 3]],
        "prior_images": [[3, 2], []],
        "prior_report": ["The lungs are clear.", None],
    }
)
IMAGE = {"type": "image"}
ASKED = [  # EXAMPLES, as a user of transformers would write them
    (
        [IMAGE, IMAGE, "\nPrevious study:", IMAGE, IMAGE, "Previous report: The lungs are clear.\nFindings?"],
        [0, 1, 3, 2],
    ),
    ([IMAGE, IMAGE, "Indication: Cough is present\nFindings?"], [2, 3]),
]


@pytest.fixture(scope="module")
def checkpoints(tmp_path_factory):
    return {name: getattr(tiny, name)(tmp_path_factory.mktemp(name)) for name in ARCHITECTURES}


def start_of(folder, **keys):
    return VlmStart(**{"weights": str(folder), "text": TEXT, "context": True, "prior": True} | keys)


@pytest.mark.parametrize("name", ARCHITECTURES)
def test_losses_and_reports_are_those_of_transformers_and_peft_on_pixels(checkpoints, name, monkeypatch):
    torch.manual_seed(0)
    model = Vlm(start_of(checkpoints[name])).eval()
    model.load_state_dict({key: 0.1 * torch.randn_like(value) for key, value in model.state_dict().items()})
    base = transformers.AutoModelForImageTextToText.from_pretrained(checkpoints[name])
    theirs, processor = get_peft_model(base, LoraConfig(**model.describe()["adapter"])).eval(), model.chat.processor
    assert not set_peft_model_state_dict(theirs, model.state_dict()).unexpected_keys
    batch = model.examples(EXAMPLES, Inputs(pixels=PIXELS)).batch(np.arange(2), CPU)
    losses, reports = model(batch), model.generate(batch)
    for row, (parts, rows) in enumerate(ASKED):
        content = [part if part is IMAGE else {"type": "text", "text": part} for part in parts]
        prompt = processor.apply_chat_template([{"role": "user", "content": content}], add_generation_prompt=True)
        images = [[Image.fromarray(image).convert("RGB") for image in PIXELS[rows]]]
        texts = (prompt, f"{prompt} {EXAMPLES['reference'][row]}<end>")
        asked, whole = (processor(text=[text], images=images, return_tensors="pt") for text in texts)
        labels, length = whole["input_ids"].clone(), asked["input_ids"].shape[1]
        labels[:, :length] = -100
        assert losses.token_counts[row] == labels.shape[1] - length
        expected = theirs(**whole, labels=labels).loss
        torch.testing.assert_close(losses.report_nll[row] / losses.token_counts[row], expected, atol=2e-3, rtol=0)
        assert reports[row] == model.chat.decode(theirs.generate(**asked, max_new_tokens=6)[0, length:].tolist())
    assert model.generate(batch, 3) == [model.generate(batch.of([row]), 3)[0] for row in range(2)]
    monkeypatch.setattr(passes, "PASS_TOKENS", 0)  # a pass for each length
    torch.testing.assert_close(model(batch).report_nll, losses.report_nll)


def tuned(folder, **keys):
    """A model whose adapter, and whatever else learns, has moved."""
    torch.manual_seed(0)
    model = Vlm(start_of(folder, **keys)).to(CPU).eval()
    model.load_state_dict({key: value + 0.1 * torch.randn_like(value) for key, value in model.state_dict().items()})
    return model, model.examples(EXAMPLES, Inputs(pixels=PIXELS)).batch(np.arange(2), CPU)


def gradient(model, loss):
    found = torch.autograd.grad(loss, list(model.learning.values()), materialize_grads=True)
    return torch.cat([each.flatten() for each in found])


def test_objectives_get_each_token_with_its_report_and_sentence(checkpoints, monkeypatch):
    monkeypatch.setattr(passes, "PASS_TOKENS", 0)  # a pass for each report, the longer first
    model, _ = tuned(checkpoints["llava"], text={"report_tokens": 40})
    table = EXAMPLES.with_columns(reference=pl.Series(["Small 2.5 tube. No edema.", "Small."]))
    losses = model(model.examples(table, Inputs(pixels=PIXELS)).batch(np.arange(2), CPU))
    tokens, sentences = losses.tokens(), defaultdict(str)
    for word, report, sentence in zip(tokens.words, tokens.reports.tolist(), tokens.sentences.tolist(), strict=True):
        sentences[report, sentence] += word
    assert sentences == {(0, 0): "Small2.5tube.", (0, 1): "Noedema.<end>", (1, 0): "Small.<end>"}
    torch.testing.assert_close(torch.zeros(2).index_add(0, tokens.reports, tokens.nll), losses.report_nll)
    torch.testing.assert_close(cross_entropy(tokens.logits, tokens.ids), losses.objective)


@pytest.mark.parametrize("name", ARCHITECTURES)
def test_drawn_reports_have_the_probabilities_and_gradient_of_whole_texts(checkpoints, name):
    model, batch = tuned(checkpoints[name])
    assert model.sample(batch, 2, 0).reports == [report for report in model.generate(batch) for _ in range(2)]
    drawn = [tokens[:length] for tokens, length in zip(model.sample(batch, 2, 1).choices, (6, 1, 3, 4), strict=True)]
    assert drawn[2] != drawn[3][:3]
    read = []
    with model.network.get_input_embeddings().register_forward_pre_hook(lambda _, ids: read.append(len(ids[0]))):
        found, owners = model.log_probabilities(batch, Samples([], drawn), 1)
    assert [rows for rows in read if rows > 1] == [2, 4]  # the prompts once each, and then the answers
    logits = passes.answer_logits(model.tower, replace(batch.of([0, 0, 1, 1]), answers=list(map(np.array, drawn))))
    chances = passes.writable(model.tower, logits).log_softmax(-1)
    assert chances[:, model.network.config.image_token_id].isinf().all()  # its pass would find no image for it
    whole = chances[range(14), np.concatenate(drawn)]
    torch.testing.assert_close(found, whole)
    assert owners.bincount().tolist() == [6, 1, 3, 4]
    expected = gradient(model, whole.sum())
    torch.testing.assert_close(gradient(model, found.sum()), expected, atol=1e-4, rtol=1e-3)
    spare, _ = tuned(checkpoints[name], gradient_checkpointing=True)
    found = spare.log_probabilities(batch, Samples([], drawn), 1)[0]
    torch.testing.assert_close(gradient(spare, found.sum()), expected, atol=1e-4, rtol=1e-3)


@pytest.mark.parametrize("keys", [{}, {"train_vision": "projector", "load_in_4bit": True}])
def test_the_reference_is_the_starting_model_and_holds_no_second_base(checkpoints, keys):
    earlier, batch = tuned(checkpoints["llava"], **keys)
    samples, fresh, later = earlier.sample(batch, 2, 1), *(Vlm(earlier.start).to(CPU).eval() for _ in range(2))
    later.start_from(earlier)
    starts = []
    for model in (fresh, later):
        starts.append(model.log_probabilities(batch, samples, 1)[0])
        reference = model.reference()
        model.load_state_dict({key: value + 0.1 for key, value in model.state_dict().items()})
        torch.testing.assert_close(reference(batch, samples, 1)[0], starts[-1])
        assert not model.log_probabilities(batch, samples, 1)[0].allclose(starts[-1])
        copied = {each.data_ptr() for each in reference.__self__.parameters()}
        assert len(copied - {each.data_ptr() for each in model.parameters()}) == len(model.learning)
        assert all(each.requires_grad for each in model.learning.values())
    assert not starts[0].allclose(starts[1])


@pytest.mark.parametrize("name", ARCHITECTURES)
@pytest.mark.parametrize("learns", ["projector", "all"])
def test_a_tower_that_learns_has_the_gradient_of_transformers_on_pixels(checkpoints, name, learns):
    model, batch = tuned(checkpoints[name], train_vision=learns)
    assert set(model.parts()) == {"decoder", "projector", *(["encoder"] if learns == "all" else [])}
    base = transformers.AutoModelForImageTextToText.from_pretrained(checkpoints[name])
    theirs = get_peft_model(base, LoraConfig(**model.describe()["adapter"])).eval().requires_grad_()
    assert not set_peft_model_state_dict(theirs, model.state_dict()).unexpected_keys
    given = model.chat.process("Indication: Cough is present\nFindings?", PIXELS[2:], (2, 0))
    answer, length = torch.from_numpy(batch.answers[1]).long(), given["input_ids"].shape[1]
    given |= {key: pad(given[key], (0, len(answer))) for key in model.chat.keys} | {"attention_mask": None}
    given["input_ids"][0, length:] = answer
    cross_entropy(theirs(**given).logits[0, length - 1 : -1], answer, reduction="sum").backward()
    expected = {name.replace(".default", ""): each.grad for name, each in theirs.named_parameters()}
    ran = []
    for block in blocks(model.tower.encoder):
        next(block.children()).register_forward_hook(lambda *_: ran.append(1))
    model(batch)  # which finds the features' layout
    ran.clear()
    model(batch).report_nll[1].backward()
    assert bool(ran) == (learns == "all")
    for key, weight in model.learning.items():
        if expected[key] is not None:
            assert (weight.grad - expected[key]).norm() <= 0.02 * expected[key].norm() + 1e-4, key


def test_checkpointing_keeps_less_for_the_same_gradient(checkpoints):
    kept, gradients = [], []
    for spares in (False, True):
        keys = {"train_vision": "all", "lora": {"dropout": 0.3}, "gradient_checkpointing": spares}
        model, batch = tuned(checkpoints["idefics3"], **keys)
        sizes = []
        with torch.autograd.graph.saved_tensors_hooks(lambda x, to=sizes: (to.append(x.nbytes), x)[1], lambda x: x):
            loss = model.train()(batch).objective
        kept.append(sum(sizes))
        gradients.append(gradient(model, loss))
    assert kept[1] < kept[0] / 3 and gradients[0].equal(gradients[1])


def test_a_base_in_4_bits_equals_the_dequantised_one_also_after_a_validation(checkpoints):
    from bitsandbytes.functional import dequantize_4bit

    (model, batch), (plain, _) = tuned(checkpoints["llava"], load_in_4bit=True), tuned(checkpoints["llava"])
    small = {name: each for name, each in model.named_parameters() if each.dtype == torch.uint8}
    assert len(small) == 2 * 7 and all(".language_model.layers." in name for name in small)
    assert not model(batch).objective.isclose(plain(batch).objective)
    for name, weight in small.items():
        assert 2 * weight.nbytes == plain.get_parameter(name).numel()
        plain.get_parameter(name).data = dequantize_4bit(weight.data, weight.quant_state)
    assert model.generate(batch) == plain.generate(batch)
    found, expected = (gradient(each, each.train()(batch).objective) for each in (model, plain))
    torch.testing.assert_close(found, expected, atol=1e-4, rtol=1e-3)


def test_augmented_images_pass_the_tower_at_their_size_and_alike_in_any_pieces(checkpoints):
    images = {"size": 32, "augment": {"crop": 40, "rotate": 5}, "centre_crop": True}
    keys = {"model": "vlm", "weights": str(checkpoints["idefics3"]), "image_size": 64, "text": TEXT, "images": images}
    plans = experiments_of(
        load_config({"experiments": {"mine": keys, "other": {"like": "mine", "images.augment.rotate": 0}}})
    )
    start, pixels, draw = plans["mine"].settings.start, PIXELS[:, :40, :40], Draw(np.arange(2))
    assert start.checkpoint == plans["other"].settings.start.checkpoint  # so they share the stored features
    assert trial.try_checkpoint(start) is None
    model = Vlm(start)
    examples = model.examples(EXAMPLES, Inputs(pixels=pixels))
    plain = examples.batch(draw.rows, CPU).features[1]
    assert plain.shape == (2, 4 * 32) and np.array_equal(plain[0], model.tower.row(pixels[2, 4:36, 4:36]))
    rng, again = np.random.default_rng(0), np.random.default_rng(0)
    whole, later = (model.seen(examples.training_piece(draw, slice(0, 2), CPU, rng)).features[1] for _ in range(2))
    assert whole.shape == plain.shape and not whole.allclose(later) and not whole.requires_grad
    examples.pass_over(draw, slice(0, 1), again)
    torch.testing.assert_close(model.seen(examples.training_piece(draw, slice(1, 2), CPU, again)).features[0], whole)


@pytest.mark.gpu
def test_qlora_with_checkpointing_on_a_gpu_has_the_cpus_gradient(checkpoints):
    keys, found = {"load_in_4bit": True, "gradient_checkpointing": True, "train_vision": "all"}, []
    for device in (CPU, torch.device("cuda")):
        torch.manual_seed(0)
        model = Vlm(start_of(checkpoints["qwen3_vl"], **keys)).to(device)
        batch = model.examples(EXAMPLES, Inputs(pixels=PIXELS)).batch(np.arange(2), device)
        with mixed_precision(device):
            loss, samples = model(batch).objective, model.sample(batch, 2, 1)
            assert model.reference()(batch, samples, 1)[0].isfinite().all()
        found.append(gradient(model, loss).cpu())
    assert torch.cosine_similarity(*found, 0) > 0.95


def test_rows_of_like_length_share_a_pass():
    groups = passes.similar_lengths(np.array([50, 400, 52, 390, 51]), pass_tokens=30)
    assert sorted(map(sorted, groups)) == [[0, 2, 4], [1, 3]]


@pytest.mark.parametrize("name", ARCHITECTURES)
def test_users_text_stays_text(checkpoints, name):
    model = Vlm(start_of(checkpoints[name], text={"context_tokens": 500, "prior_tokens": 500, "report_tokens": 500}))
    chat = model.chat
    typed = "".join(chat.tokenizer.get_added_vocab()) + " <<image>image> {{ 7 * 7 }} @question@\nAssistant:"
    odd = EXAMPLES.with_columns(**dict.fromkeys(("reference", "context", "prior_report"), pl.lit(typed)))
    usual, unusual = (model.examples(table, Inputs(tower=None)) for table in (EXAMPLES, odd))
    special = [[token for token in each.prompts[0].columns()[0] if token in chat.reserved] for each in (usual, unusual)]
    assert special[0] == special[1]
    assert [token for token in unusual.answers[0] if token in chat.reserved] == [chat.end]
    assert chat.decode(unusual.answers[0]).replace(" ", "") == "".join(typed.split())
    assert chat.plain("The lungs are clear.", limit=2) == "The lungs"


def test_a_checkpoint_in_bf16_learns_in_it_and_writes_in_fp32(checkpoints, tmp_path, monkeypatch):
    monkeypatch.setattr("cxr_curriculum.methods.vlm.model.is_quick_in_bf16", lambda _: True)
    folder = shutil.copytree(checkpoints["idefics3"], tmp_path / "narrow")
    transformers.AutoModelForImageTextToText.from_pretrained(folder, dtype=torch.bfloat16).save_pretrained(folder)
    gradients = {}
    for precision in ("auto", "fp32"):
        torch.manual_seed(0)
        model = Vlm(start_of(folder, precision=precision, image_size=32)).to(CPU)
        batch = model.examples(EXAMPLES, Inputs(pixels=PIXELS)).batch(np.arange(2), CPU)
        model(batch).objective.backward()
        gradients[model.network.dtype] = torch.cat([weight.grad.flatten() for weight in model.learning.values()])
    assert batch.features[1].shape == (2, 4 * 32)  # a quarter of the tokens that it has at its own 64 pixels
    assert torch.cosine_similarity(gradients[torch.bfloat16], gradients[torch.float32], 0) > 0.98
    assert Vlm.rebuild(Vlm(start_of(folder)).describe()).to(CPU).network.dtype == torch.float32


def check(**keys):
    config = load_config({"experiments": {"first": {"model": "vlm", "weights": keys["weights"]}, "mine": keys}})
    return [each for each in all_checks(config) if each.name.startswith("vlm ")][-1].run()


def edited(name, **changes):
    return lambda folder: (folder / name).write_text(json.dumps(json.loads((folder / name).read_text()) | changes))


def without_a_tensor(folder):
    tensors = load_file(folder / "model.safetensors")
    save_file({name: each.clone() for name, each in list(tensors.items())[1:]}, folder / "model.safetensors")


@pytest.mark.parametrize(
    ("damage", "keys", "message"),
    [
        (shutil.rmtree, {}, "is not a folder"),
        (lambda folder: transformers.BertConfig().save_pretrained(folder), {}, "`bert` model, which is no image-text"),
        (edited("config.json", model_type="home_made"), {}, "`home_made`, which transformers"),
        (edited("config.json", is_encoder_decoder=True), {}, "is an encoder-decoder"),
        (lambda folder: (folder / "model.safetensors").unlink(), {}, "holds no model.safetensors"),
        (lambda folder: (folder / "model.safetensors").write_bytes(b"half"), {}, "not a complete weights file"),
        (without_a_tensor, {}, "lacks tensors"),
        (lambda folder: (folder / "preprocessor_config.json").unlink(), {}, "does not work as a vision-language"),
        (lambda folder: (folder / "chat_template.jinja").write_text("Hello"), {}, "leaves out the question"),
        (None, {"lora": {"targets": ["q_proj", "query"]}}, "no layer `query`. Choose from down_proj"),
        (None, {"image_size": 40}, "needs a multiple of 16"),
        (None, {"processor": {"tiles": 2}}, "`processor.tiles` is unknown"),
        (None, {"text": {"report_tokens": 2000}}, "reads 1024 tokens at most"),
        (None, {"views": 3}, "views"),
        (None, {"lora": {"rank": 0}}, "lora.rank"),
        (None, {"training": {"epochs": 0}, "curriculum": "cmcl"}, "would do nothing with `training.epochs: 0`"),
    ],
)
def test_mistakes_are_refused_before_any_job(checkpoints, tmp_path, damage, keys, message):
    folder = shutil.copytree(checkpoints["idefics3"], tmp_path / "checkpoint")
    if damage:
        damage(folder)
    with pytest.raises(UserError, match=message):
        check(model="vlm", weights=str(folder), **keys)


def test_a_later_stage_keeps_what_learns_and_may_change_how_the_base_is_held(checkpoints, monkeypatch):
    first = {"model": "vlm", "weights": str(checkpoints["llava"]), "train_vision": "projector"}
    later = {"like": "first", "init_from": "first"}
    stages = {"first": first, "small": later | {"load_in_4bit": True}, "frozen": later | {"train_vision": "none"}}
    plans = experiments_of(load_config({"experiments": stages}))
    check_fits(plans["small"], plans)
    with pytest.raises(UserError, match="`train_vision` is projector there and none here"):
        check_fits(plans["frozen"], plans)
    monkeypatch.setattr("cxr_curriculum.methods.vlm.method.find_spec", lambda _: None)
    with pytest.raises(UserError, match="Install the extra `qlora`"):
        plans["small"].method.checks(plans["small"].settings)[0].run()


def test_the_trial_passes_a_sound_checkpoint_and_finds_a_wrong_pass(checkpoints, monkeypatch):
    assert "whatever `image_size` is" in trial.try_checkpoint(start_of(checkpoints["llava"], image_size=16))
    start = start_of(checkpoints["qwen3_vl"])
    with monkeypatch.context() as patch:  # as a large one is tried
        patch.setattr(trial, "TRIED_BYTES", 0.9 * (checkpoints["qwen3_vl"] / "model.safetensors").stat().st_size)
        patch.setattr(trial, "TRIED_LAYERS", 1)
        assert trial.try_checkpoint(start) is None
        patch.setattr(trial, "TRIED_BYTES", 0)
        assert "too large to be tried" in trial.try_checkpoint(start)
    monkeypatch.setattr(passes.CachedDecoder, "_place", lambda *_: None)
    with pytest.raises(UserError):
        trial.try_checkpoint(start)
    monkeypatch.setattr(tower, "_leaves", lambda value, leaves=tower._leaves: [-leaf for leaf in leaves(value)][::-1])
    with pytest.raises(UserError, match="from stored image features than from pixels"):
        trial.try_checkpoint(start)


@pytest.mark.parametrize("kind", ["Qwen2VL", "Qwen2_5_VL"])
def test_qwen_is_shown_as_many_pixels_as_its_processor_is_told(kind, tmp_path):
    folder = tiny.qwen2_vl(tmp_path, kind)
    for processor, side in [
        ({}, 224),
        ({"size": {"shortest_edge": 56**2, "longest_edge": 112**2}}, 112),
        ({"size": {"longest_edge": 84**2}}, 84),
        ({"max_pixels": 28**2}, 28),
        ({"min_pixels": 280**2}, 280),
    ]:
        opened = tower.open_tower(start_of(folder, processor=processor), CPU)
        assert opened.row(PIXELS[0]).size == (side // 28) ** 2 * 32
    assert trial.try_checkpoint(start_of(folder, processor={"min_pixels": 56**2, "max_pixels": 112**2})) is None
    assert "same with and without" in trial.try_checkpoint(start_of(folder, processor={"max_pixels": 448**2}))
    for processor, message in [
        ({"min_pixels": 9000, "max_pixels": 8000}, "at least 9000 pixels and at most 8000"),
        ({"max_pixels": 9000, "size": {"longest_edge": 8000}}, "are one limit"),
        ({"size": {"height": 112, "width": 112}}, "counts an image's pixels"),
        ({"crop_size": {"height": 112, "width": 112}}, "`processor.crop_size` changes nothing"),
    ]:
        with pytest.raises(UserError, match=message):
            trial.try_checkpoint(start_of(folder, processor=processor))


def test_a_processor_setting_that_acts_or_repeats_the_checkpoints_own_is_accepted(checkpoints):
    processor = {"image_mean": [0.1, 0.1, 0.1], "do_image_splitting": False, "do_resize": True}
    assert trial.try_checkpoint(start_of(checkpoints["idefics3"], processor=processor)) is None


def test_a_processor_needs_nothing_for_video(tmp_path):
    assert trial.try_checkpoint(start_of(tiny.idefics3(tmp_path, "SmolVLM"))) is None


def test_a_tokeniser_of_whole_words_will_do_and_so_will_no_chat_template(checkpoints, tmp_path):
    folder = shutil.copytree(checkpoints["llava"], tmp_path / "checkpoint")
    words = {word: token for token, word in enumerate(["<pad>", "<start>", "<end>", "<image>", "<unk>", "lungs"])}
    model = {"type": "WordLevel", "vocab": words, "unk_token": "<unk>"}
    edited("tokenizer.json", model=model, pre_tokenizer={"type": "Whitespace"}, decoder=None)(folder)
    assert trial.try_checkpoint(start_of(folder)) is None
    (folder / "chat_template.jinja").unlink()
    assert "no chat template" in trial.try_checkpoint(start_of(folder))


def test_features_carry_on_after_a_kill(checkpoints, tmp_path, monkeypatch):
    monkeypatch.setattr("cxr_curriculum.encoder.row_files.SAVE_SECONDS", 0)
    values = {"checkpoint": {"weights": str(checkpoints["llava"])}, "workspace": tmp_path}

    class Failing(list):
        def __getitem__(self, row):
            return PIXELS[row] if row != self.pop() else 1 / 0

    tower.write_features(Inputs(pixels=PIXELS), tmp_path / "whole.npy", **values)
    with pytest.raises(ZeroDivisionError):
        tower.write_features(Inputs(pixels=Failing([2] * 4)), tmp_path / "cut.npy", **values)
    tower.write_features(Inputs(pixels=[None, None, *PIXELS[2:]]), tmp_path / "cut.npy", **values)
    assert (tmp_path / "cut.npy").read_bytes() == (tmp_path / "whole.npy").read_bytes()


def test_both_sides_of_the_benchmark_take_the_same_step(checkpoints, tmp_path):
    folder = shutil.copytree(checkpoints["idefics3"], tmp_path / "checkpoint")
    start = VlmStart(weights=str(folder), image_size=32)
    ours, theirs = benchmark.Ours(start, 2, CPU), benchmark.Baseline(start, 2, CPU)
    ours.step()
    theirs.step()
    expected = {
        name.replace(".default", ""): each for name, each in theirs.model.state_dict().items() if "lora" in name
    }
    found = ours.model.state_dict()
    moved = [torch.cat([side[name].flatten() for name in found if "lora_B" in name]) for side in (found, expected)]
    assert torch.cosine_similarity(*moved, 0) > 0.99 and abs(moved[0].norm() / moved[1].norm() - 1) < 0.01


# Through the plan's jobs. The dozen studies are of three patients, each of whom is in several splits.

TRAINING = {"epochs": 1, "batch_size": 4, "learning_rate": 0.01, "warmup_steps": 0}
EXPERIMENTS = {
    "smol": {"model": "vlm", "weights": "base", "text": TEXT, "context": True, "prior": True, "training": TRAINING},
    "untuned": {"like": "smol", "training": {"epochs": 0}},
    "cmcl": {"like": "smol", "curriculum": {"scores": ["d1", "d2", "d3", "d4"], "duration": 2}},
    "short_first": {"like": "smol", "curriculum": "length"},
    "told": {"like": "smol", "findings": "prompt", "views": 1, "prior": False},
    "small": {"like": "smol", "load_in_4bit": True, "gradient_checkpointing": True, "train_vision": "all"}
    | {"images": {"augment": ["rotate"]}, "training": {"rates": {"encoder": 0.001}}},
    "rewarded": {"like": "smol", "init_from": "smol", "objective": {"name": "grpo", "rewards": {"rouge_l": 1}}},
}
TABLES = {"mine": {"rows": ["cnn_hlstm", "smol", "smol.shuffled", "told", "constant"], "against": "cnn_hlstm"}}


def builder():
    return Builder(experiments=EXPERIMENTS, tables=TABLES)


@pytest.fixture(scope="module")
def trained(checkpoints, tmp_path_factory):
    with chdir(tmp_path_factory.mktemp("project")):
        shutil.copytree(checkpoints["llava"], "base")
        pixels, row = write_dataset(), pl.int_range(pl.len())
        studies = read_table(DATA / "studies.parquet").with_columns(
            patient_id=pl.Series(list("pqpqrpqprppq")), study_time=pl.datetime(2024, 1, 20 - row, 12)
        )
        write_table(studies, DATA / "studies.parquet")
        (first := builder()).run("smol")
        return Path.cwd(), first, pixels


@pytest.fixture
def built(trained, monkeypatch):
    monkeypatch.chdir(trained[0])
    return trained[1]


def test_priors_are_earlier_and_of_the_same_split(built):
    splits = [read_table(WORK / f"examples/vlm/{split}.parquet") for split in ("train", "val", "test")]
    priors = [dict(split.drop_nulls("prior_id").select("id", "prior_id").iter_rows()) for split in splits]
    assert priors == [{"s0": "s2", "s1": "s3", "s2": "s5", "s3": "s6"}, {}, {"s9": "s10"}]
    assert splits[2]["prior_images"].to_list() == [[20, 21], [], []]
    assert splits[2]["prior_report"][0] == f"{splits[2]['reference'][1]} Normal."


def test_the_run_and_its_checkpoint_hold_the_adapter_alone_and_resume_exactly(built, tmp_path):
    weights = load_file(built.run("smol") / "weights.safetensors")
    assert len(weights) == 2 * 7 * 2 and all(".lora_" in name and each.any() for name, each in weights.items())
    run = built.task(built.run("smol") / "weights.safetensors").run()
    run = type(run)(**vars(run) | {"folder": tmp_path, "workspace": tmp_path})
    cut_short(run, 1)
    assert torch.load(tmp_path / "checkpoint.pt")["model"].keys() == weights.keys()
    run()
    torch.testing.assert_close(load_file(tmp_path / "weights.safetensors"), weights, atol=0, rtol=0)


def test_in_4_bits_with_a_tower_that_learns_it_resumes_exactly_and_exports(built, trained, tmp_path):
    weights = load_file(built.run("small") / "weights.safetensors")
    assert {name.split(".")[3] for name in weights} == {"vision_tower", "multi_modal_projector", "language_model"}
    run = built.task(built.run("small") / "weights.safetensors").run()
    assert run.blueprint["gradient_checkpointing"] and "tower" not in run.files
    run = type(run)(**vars(run) | {"folder": tmp_path, "workspace": tmp_path})
    cut_short(run, 1)
    run()
    torch.testing.assert_close(load_file(tmp_path / "weights.safetensors"), weights, atol=0, rtol=0)
    export = built.make(WORK / "exports/small/seed0/export.json").parent
    assert "bitsandbytes==" in (export / "environment.yaml").read_text()
    files = [str(tmp_path / f"{row}.png") for row in (22, 23)]
    for file, image in zip(files, trained[2][22:], strict=True):
        Image.fromarray(image).save(file)
    written = CliRunner().invoke(app, ["predict", str(export), *files, "--context", "Cough"]).stdout
    assert written.removesuffix("\n") == built.predictions("small")["prediction"][2]


def test_a_stage_of_rewards_starts_with_no_distance_from_the_first(built):
    assert read_table(built.run("rewarded") / "trace.parquet")["kl"][0] == pytest.approx(0, abs=1e-8)


def test_no_epochs_leave_the_checkpoint_as_it_is(built):
    folder = built.run("untuned")
    assert not any(each.any() for name, each in load_file(folder / "weights.safetensors").items() if "lora_B" in name)
    assert read_table(folder / "curves.parquet")["step"].to_list() == [0]
    assert read_json(folder / "model.json")["description"] == "base (untuned)"
    assert len(built.predictions("untuned")) == 3
    with pytest.raises(UserError, match="epochs"):
        Builder(experiments={"mine": {"like": "nic", "training": {"epochs": 0}}})


def test_curricula_order_by_its_own_losses_and_tokens(built):
    assert read_table(built.run("cmcl") / "trace.parquet")["curriculum"].is_in(["d1", "d2", "d3", "d4"]).all()
    assert "mean_bin" in read_table(built.run("short_first") / "trace.parquet")
    model, inputs = built.model("smol"), Inputs.of({"tower": WORK / "tower.npy"})
    training = read_table(WORK / "examples/vlm/train.parquet")
    losses = model(model.examples(training, inputs).batch(np.arange(7), CPU))
    (d4,), (tokens,) = (list(WORK.glob(f"difficulty/{name}")) for name in ("d4*/seed0.parquet", "tokens*.parquet"))
    assert read_table(d4)["score"].to_list() == pytest.approx((losses.report_nll / losses.token_counts).tolist(), 1e-4)
    assert read_table(tokens)["score"].to_list() == [len(model.chat.answer(text)) for text in training["reference"]]
    assert [path.name for path in WORK.glob("tower*")] == ["tower.npy"]


def test_the_shuffled_control_and_the_image_gain_swap_the_stored_features(built, trained):
    model, test = built.model("smol"), read_table(WORK / "examples/vlm/test.parquet")
    tables = (test, with_shuffled_images(test, 0))
    own, other = (model.examples(each, Inputs(pixels=trained[2])).batch(np.arange(3), CPU) for each in tables)
    reports = [built.predictions(name)["prediction"].to_list() for name in ("smol", "smol.shuffled")]
    assert reports == [model.generate(own), model.generate(other)] and reports[0] != reports[1]
    losses = read_table(built.run("smol") / "losses.parquet")
    for column, batch in {"own_images": own, "other_images": other}.items():
        assert losses[column].to_list() == pytest.approx(model(batch).report_nll.tolist(), 1e-5)
    assert (losses["own_images"] != losses["other_images"]).all()


def test_it_is_told_the_references_findings_only_in_training(built):
    model, files = built.model("told"), built.task(built.run("told") / "weights.safetensors").job.inputs
    inputs = Inputs.of(files)
    model.reader.weight.zero_()
    model.reader.bias.fill_(-1)[1] = 1

    def told(training):
        prompts = model.examples(inputs["train"], inputs, training).prompts[:2]
        return [model.chat.decode(prompt.text).partition("Labels: ")[2].partition(".")[0] for prompt in prompts]

    assert (told(True), told(False)) == (["no finding", "lung lesion"], ["cardiomegaly"] * 2)
    assert built.model("told").reader.weight.any()


def test_an_export_needs_no_checkpoint_and_writes_the_runs_reports(built, trained, tmp_path):
    export = shutil.copytree(built.make(WORK / "exports/smol/seed0/export.json").parent, tmp_path / "export")
    expected, rows = built.predictions("smol")["prediction"].to_list(), []
    for study in read_table(DATA / "studies.parquet").with_row_index().filter(split="test").iter_rows(named=True):
        for at, view in enumerate(("PA", "LL")):
            Image.fromarray(trained[2][2 * study["index"] + at]).save(
                tmp_path / (path := f"{study['study_id']}{view}.png")
            )
            named = {key: study[key] for key in ("study_id", "patient_id", "findings", "impression", "indication")}
            rows.append(named | {"path": path, "view": view, "study_date": datetime.isoformat(study["study_time"])})
    pl.DataFrame(rows).write_csv(tmp_path / "studies.csv")
    with chdir(tmp_path):  # where there is no `base`
        predict_studies(export, Path("studies.csv"), Path("out.parquet"))
        found = dict(read_table(Path("out.parquet")).select("id", "prediction").iter_rows())
        assert [found[study] for study in ("s9", "s10", "s11")] == expected
        alone = ["predict", str(export), "s9PA.png", "s9LL.png", "--context", "Cough"]
        prior = ["--prior-image", "s10PA.png", "--prior-image", "s10LL.png"]
        prior += ["--prior-report", f"{rows[2]['findings']} Normal."]
        without, with_prior = (
            CliRunner().invoke(app, flags).stdout.removesuffix("\n") for flags in (alone, alone + prior)
        )
    assert with_prior == expected[0] != without

    images = read_table(DATA / "images.parquet").with_columns(path=pl.col("study_id") + pl.col("view") + ".png")
    write_table(images.with_columns(member=pl.lit(None, pl.String)), tmp_path / "images.parquet")
    write_json({"root": str(tmp_path)}, tmp_path / "source.json")
    inputs = {"studies": DATA / "studies.parquet", "images": tmp_path / "images.parquet"}
    inputs |= {"source": tmp_path / "source.json", "export": export / "export.json"}
    outputs = {name: tmp_path / f"{name}.csv" for name in ("predictions", "exclusions")}
    main = load_script(SCRIPTS / "apply_export.py")
    main(task_of(main, Job({"values": {}}, inputs, outputs), {}))
    assert pl.read_csv(outputs["predictions"])["prediction"][0].lstrip("'") == expected[0].lstrip("'")


def test_only_a_change_to_what_it_learnt_from_trains_it_again(trained, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(trained[0], tmp_path / "copy"))
    pixels = trained[2].copy()
    for row, trains in ((20, []), (0, ["smol"])):  # a test study's prior, then a training study
        before, pixels[row] = read_table(WORK / "runs/smol/seed0/losses.parquet"), 255 - pixels[row]
        write_pixels(pixels)
        (again := builder()).run("smol")
        assert again.trained == trains
        assert read_table(WORK / "runs/smol/seed0/losses.parquet")["own_images"][0] != before["own_images"][0]
    edited("config.json", note="changed")(Path("base"))
    with pytest.raises(UserError, match="has changed since this adapter was tuned"):
        again.model("smol")
