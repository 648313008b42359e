import json
from pathlib import Path

import pytest
import torch
from transformers import BertTokenizer, GitConfig, GitForCausalLM

from cxr_curriculum.config.reading import load_config
from cxr_curriculum.errors import UserError
from cxr_curriculum.methods.git.checkpoint import to_transformers
from cxr_curriculum.methods.git.method import check_weights
from cxr_curriculum.methods.git.source import read_pieces
from tests.methods.git.tiny import PIECES, our_git, save_as_published, their_git


def config_for(source, **git):
    return load_config({"git": {"weights": str(source), "text": {"max_tokens": 24, "context_tokens": 5}, **git}})


@pytest.mark.parametrize("name", ["model.safetensors", "pytorch_model.bin"])
def test_the_old_spelling_is_mapped_and_two_of_six_frames_are_kept(theirs, tmp_path, name):
    source = save_as_published(theirs, tmp_path, name)
    check_weights(config_for(source).git)
    network = our_git(source).network
    torch.testing.assert_close(list(network.temporal), list(theirs.git.img_temporal_embedding)[:2], atol=0, rtol=0)

    back = GitForCausalLM(GitConfig(**network.shape.model_dump()))
    back.load_state_dict(to_transformers(network), strict=True)
    assert all(torch.equal(value, theirs.state_dict()[key]) for key, value in back.state_dict().items())


def test_a_folder_saved_by_transformers_loads(theirs, tmp_path):
    theirs.save_pretrained(tmp_path)
    BertTokenizer(vocab={piece: number for number, piece in enumerate(PIECES)}).save_pretrained(tmp_path)
    (tmp_path / "vocab.txt").unlink(missing_ok=True)
    assert read_pieces(str(tmp_path)) == PIECES
    assert torch.equal(our_git(str(tmp_path)).network.temporal[1], theirs.git.img_temporal_embedding[1])


def test_a_hub_name_is_read_from_the_hubs_cache(theirs, tmp_path, monkeypatch):
    repository = tmp_path / "models--someone--tiny-git"
    (repository / "refs").mkdir(parents=True)
    (repository / "refs" / "main").write_text("0" * 40)
    (repository / "snapshots").mkdir()
    save_as_published(theirs, repository / "snapshots" / ("0" * 40))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    assert torch.equal(our_git("someone/tiny-git").network.output.weight, theirs.output.weight)


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda weights: weights.pop("git.encoder.layer.1.attention.self.key.bias"), r"lacks .*layer\.1.*key\.bias"),
        (lambda weights: weights.pop("git.img_temperal_embedding.1"), r"lacks git\.img_temporal_embedding\.1"),
        (lambda weights: weights.update({"output.bias": torch.zeros(1)}), r"another shape for output\.bias"),
        (lambda weights: weights.update({"git.encoder.layer.3.output.dense.bias": torch.zeros(1)}), "no place"),
    ],
)
def test_weights_that_do_not_fit_are_refused(theirs, tmp_path, edit, message):
    with pytest.raises(UserError, match=message) as refusal:
        our_git(save_as_published(theirs, tmp_path, edit=edit))
    assert str(tmp_path) in str(refusal.value)


def test_a_pickle_of_other_objects_is_refused(theirs, tmp_path):
    source = save_as_published(theirs, tmp_path, "pytorch_model.bin", lambda weights: weights.update(extra=Path("x")))
    with pytest.raises(UserError, match="holds Python objects"):
        our_git(source)


@pytest.mark.parametrize("name", ["model.safetensors", "pytorch_model.bin", "config.json", "vocab.txt"])
@pytest.mark.parametrize("fault", ["absent", "half-written"])
def test_an_incomplete_source_fails_first_and_is_named(theirs, tmp_path, name, fault):
    save_as_published(theirs, tmp_path, name if name.endswith(".bin") else "model.safetensors")
    content = (tmp_path / name).read_bytes()
    (tmp_path / name).unlink()
    if fault == "half-written":
        (tmp_path / name).write_bytes(content[: len(content) // 2])
    with pytest.raises(UserError, match=str(tmp_path)):
        check_weights(config_for(tmp_path).git)


def test_a_git_for_still_images_fails_first(tmp_path):
    with pytest.raises(UserError, match="temporal embeddings"):
        check_weights(config_for(save_as_published(their_git(frames=None), tmp_path)).git)


def test_more_tokens_than_positions_fails_first(source):
    with pytest.raises(UserError, match=r"git\.text\.max_tokens"):
        check_weights(config_for(source, text={}).git)


def test_another_kind_of_model_fails_first(theirs, tmp_path):
    save_as_published(theirs, tmp_path)
    (tmp_path / "config.json").write_text(json.dumps({"model_type": "bert"}))
    with pytest.raises(UserError, match="model_type"):
        check_weights(config_for(tmp_path).git)
