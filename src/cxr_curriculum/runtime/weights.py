"""Finds pretrained weights, in a folder or on the Hugging Face hub, without importing torch."""

import json
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

from cxr_curriculum.errors import UserError
from cxr_curriculum.runtime.store.files import content_of

EXPORTED_BASE = "base"  # the folder of an export that holds the checkpoint under its adapter
# What transformers reads of a checkpoint, beside its tensors.
_SMALL_FILES = ("*.json", "*.jinja", "*.txt", "*.model")
_TENSORS = ("model.safetensors", "pytorch_model.bin")


def _is_hub_name(source: str) -> bool:
    return not source.startswith(("/", "~", ".")) and source.count("/") < 2


def locate(source: str, filenames: Sequence[str], setting: str) -> Path:
    """The first of `filenames` that `source`, a folder or a hub name, holds. `setting` is the key that names it.

    The hub's local cache is tried first, so that a node without a network does not wait for one.
    """
    folder = Path(source).expanduser()
    wanted = " or ".join(filenames)
    if folder.is_dir():
        for name in filenames:
            if (folder / name).is_file():
                return folder / name
        raise UserError(f"{source} holds no {wanted}. Point `{setting}` at a complete copy of the weights.")
    if not _is_hub_name(source):
        raise UserError(f"{source} is not a folder. Set `{setting}` to a folder of weights or to a hub name.")

    from huggingface_hub import hf_hub_download

    cause = ""
    for cached_only in (True, False):
        for name in filenames:
            try:
                return Path(hf_hub_download(source, name, local_files_only=cached_only))
            except Exception as error:  # The hub client raises many unrelated types.
                cause = type(error).__name__
    raise UserError(
        f"Could not get {wanted} of {source} from the Hugging Face hub ({cause}). "
        f"Check the name and the network, or set `{setting}` to a folder that holds the weights."
    )


def check_complete(path: Path) -> None:
    """Refuse a half-written safetensors or torch file, reading only its index."""
    from safetensors import SafetensorError, safe_open

    try:
        if path.suffix == ".safetensors":
            with safe_open(path, "numpy"):
                return
        import zipfile

        with path.open("rb") as file:
            start = file.read(2)
        # Files from before torch 1.6 are bare pickles, which have no index to check.
        if start.startswith(b"\x80") or zipfile.is_zipfile(path):
            return
    except (SafetensorError, OSError):
        pass
    raise UserError(f"{path} is not a complete weights file. Delete it, and download or copy it again.")


@cache
def identity(source: str, filenames: tuple[str, ...]) -> list[str]:
    """What tells these weights from others of the same name: a folder's or file's content, or the hub's revision.

    Empty if they cannot be found, which the checks before the first job then explain.
    """
    path = Path(source).expanduser()
    if path.exists():
        return [content_of(file) for file in (path, *(path / name for name in filenames)) if file.is_file()]
    if not _is_hub_name(source):
        return []
    from huggingface_hub import get_hf_file_metadata, hf_hub_url, try_to_load_from_cache

    for name in filenames:
        with suppress(ValueError):  # not a valid name
            if isinstance(cached := try_to_load_from_cache(source, name), str):
                return [Path(cached).parent.name]
    for name in filenames:
        with suppress(Exception):
            return [str(get_hf_file_metadata(hf_hub_url(source, name)).commit_hash)]
    return []


def _tensor_files(folder: Path) -> list[Path]:
    """One file, or the shards that an index names, which may be absent."""
    for name in _TENSORS:
        if (folder / name).is_file():
            return [folder / name]
        with suppress(OSError, ValueError, LookupError):
            shards = json.loads((folder / f"{name}.index.json").read_bytes())["weight_map"].values()
            return [folder / Path(shard).name for shard in sorted(set(shards))]
    return []


def checkpoint_files(folder: Path) -> list[Path]:
    """All that a model of transformers and its processor are loaded from."""
    return sorted({file for pattern in _SMALL_FILES for file in folder.glob(pattern)} | set(_tensor_files(folder)))


def checkpoint_memory_mb(source: str) -> int:
    """Twice the size of its tensors on disk, since 16-bit weights may be held in fp32. Nothing is downloaded."""
    from huggingface_hub import try_to_load_from_cache

    folder = Path(source).expanduser()
    with suppress(ValueError):  # not a valid hub name
        if not folder.is_dir() and isinstance(cached := try_to_load_from_cache(source, "config.json"), str):
            folder = Path(cached).parent
    return 2 * sum(file.stat().st_size for file in _tensor_files(folder) if file.is_file()) // 2**20


def checkpoint_names(source: str) -> tuple[str, ...]:
    """The files whose content identifies a checkpoint. On the hub, any one tells the revision."""
    folder = Path(source).expanduser()
    return tuple(file.name for file in checkpoint_files(folder)) if folder.is_dir() else ("config.json",)


def checkpoint_identity(source: str) -> list[str]:
    return identity.__wrapped__(source, checkpoint_names(source))


def _fetch_checkpoint(source: str, folder: Path, setting: str) -> None:
    """Download what the hub's cache lacks of a checkpoint, at the revision of `folder`."""
    from huggingface_hub import snapshot_download

    def lacks(*patterns: str) -> bool:
        return not all(any(folder.glob(pattern)) for pattern in patterns)

    def fetch(*patterns: str) -> None:
        snapshot_download(source, revision=folder.name, allow_patterns=list(patterns), ignore_patterns=["*/*"])

    if lacks("*processor_config.json", "tokenizer_config.json", "tokenizer.json", "chat_template.*"):
        with suppress(Exception):  # not every checkpoint has them all, and loading will name one that it needs
            fetch(*_SMALL_FILES)
    for name in _TENSORS:
        if (files := _tensor_files(folder)) and all(map(Path.is_file, files)):
            return
        try:
            fetch(name.replace(".", "*."), f"{name}.index.json")
        except Exception as error:  # The hub client raises many unrelated types.
            raise UserError(
                f"Could not get the weights of {source} from the Hugging Face hub ({type(error).__name__}). "
                f"Check the network, or set `{setting}` to a folder that holds them."
            ) from None


def complete_checkpoint(source: str, setting: str) -> Path:
    """The folder of a whole checkpoint, with its processor. One on the hub is downloaded if need be."""
    folder = locate(source, ["config.json"], setting).parent
    if not Path(source).expanduser().is_dir():
        _fetch_checkpoint(source, folder, setting)
    for file in _tensor_files(folder) or [folder / _TENSORS[0]]:
        if not file.is_file():
            raise UserError(f"{source} holds no {file.name}. Point `{setting}` at a complete copy of the weights.")
        check_complete(file)
    return folder
