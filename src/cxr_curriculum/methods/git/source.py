"""Finds and checks the files of a pretrained GIT in transformers' layout. Imports no torch."""

from pathlib import Path

from pydantic import ValidationError

from cxr_curriculum.errors import UserError
from cxr_curriculum.methods.git.architecture import Architecture
from cxr_curriculum.methods.git.wordpiece import SPECIAL
from cxr_curriculum.runtime.documents import parse_json
from cxr_curriculum.runtime.weights import check_complete, locate

SETTING = "git.weights"
REMEDY = f"Point `{SETTING}` at a complete copy of microsoft/git-base-msrvtt-qa, or of another GIT for video."

_CONFIG = ("config.json",)
_VOCABULARY = ("vocab.txt", "tokenizer.json")
_WEIGHTS = ("model.safetensors", "pytorch_model.bin")
FILES = (*_CONFIG, *_VOCABULARY, *_WEIGHTS)


def weights_file(source: str) -> Path:
    path = locate(source, _WEIGHTS, SETTING)
    check_complete(path)
    return path


def read_architecture(source: str) -> Architecture:
    path = locate(source, _CONFIG, SETTING)
    try:
        return Architecture.model_validate_json(path.read_bytes())
    except ValidationError as error:
        first = error.errors()[0]
        cause = ": ".join(filter(None, [".".join(map(str, first["loc"])), first["msg"]]))
        raise UserError(f"{path} does not describe a GIT that can be used ({cause}). {REMEDY}") from None


def read_pieces(source: str) -> list[str]:
    path = locate(source, _VOCABULARY, SETTING)
    try:
        content = path.read_text(encoding="utf-8")
        if path.suffix == ".json":
            ids = parse_json(content, path)["model"]["vocab"]
            pieces = sorted(ids, key=ids.get)
        else:
            pieces = content.removesuffix("\n").split("\n")
    except (ValueError, LookupError, TypeError, AttributeError, UserError):
        pieces = []
    expected = read_architecture(source).vocab_size
    if len(pieces) != expected or not set(SPECIAL) <= set(pieces):
        raise UserError(f"{path} is not the model's WordPiece vocabulary of {expected} pieces. {REMEDY}")
    return pieces
