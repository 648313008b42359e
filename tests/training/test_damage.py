"""Unfinished state that is damaged is not resumed from, and a failed write names its file."""

import errno
import json
import resource
import shutil

import numpy as np
import pytest
import torch

from cxr_curriculum.commands.selftest.checks import cut_short
from cxr_curriculum.encoder import row_files
from cxr_curriculum.encoder.row_files import RowFiles
from cxr_curriculum.errors import UserError
from cxr_curriculum.runtime.checkpoints import load_checkpoint, save_checkpoint, writing
from tests.building import WORK, Builder

DAMAGES = {
    "cut short": lambda content: content[: len(content) // 2],
    "empty": lambda content: b"",
    "second half zeroed": lambda content: content[: len(content) // 2].ljust(len(content), b"\0"),
    "middle zeroed": lambda content: content[: (third := len(content) // 3)] + bytes(third) + content[2 * third :],
}
ORDER, VALUES = [3, 0, 2, 5, 1, 4], np.random.default_rng(0).random((6, 100), np.float32)


def damage(path, how):
    path.write_bytes(DAMAGES[how](path.read_bytes()))


@pytest.mark.parametrize("checksums", [True, False])
def test_a_training_resumes_only_from_whole_files(made_up_pixels, tmp_path, checksums, caplog):
    run = Builder().task(WORK / "runs/nic/seed0/weights.safetensors").run()
    run()
    cut_short(run.model_copy(update={"folder": tmp_path / "cut", "workspace": tmp_path / "cut"}), 2)
    if not checksums:  # as release 0.1 wrote it
        state = torch.load(tmp_path / "cut/checkpoint.pt")
        del state["progress"]["trace_checksums"]
        torch.save(state, tmp_path / "cut/checkpoint.pt")
    for name, how in [("", ""), ("checkpoint.pt", "middle zeroed"), *(("trace-1.parquet", how) for how in DAMAGES)]:
        folder = shutil.copytree(tmp_path / "cut", tmp_path / f"{name} {how}.")
        if name:
            damage(folder / name, how)
        caplog.clear()
        run.model_copy(update={"folder": folder, "workspace": folder})()
        assert (f"{folder / name} is damaged" in caplog.text, "Resuming" in caplog.text) == (bool(name), not name)
        for file in ("weights.safetensors", "trace.parquet"):
            assert (folder / file).read_bytes() == (run.folder / file).read_bytes()


def test_zeros_anywhere_in_a_checkpoint_are_noticed_or_harmless(tmp_path):
    save_checkpoint({"weights": torch.arange(1, 99), "step": 7}, path := tmp_path / "state.pt")
    whole = path.read_bytes()
    for start in range(0, len(whole), 13):
        for content in (whole[:start], (whole[:start] + bytes(24) + whole[start + 24 :])[: len(whole)]):
            path.write_bytes(content)
            state = load_checkpoint(path)
            assert state is None or (state["step"], state["weights"].tolist()) == (7, list(range(1, 99)))


def test_a_failed_write_names_the_file_and_keeps_the_last_checkpoint(tmp_path):
    save_checkpoint({"step": 1}, path := tmp_path / "state.pt")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, limits[1]))
    try:
        with pytest.raises(UserError, match=r"Could not write the checkpoint .*state\.pt\. .*File too large"):
            save_checkpoint(torch.ones(100_000), path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert load_checkpoint(path) == {"step": 1}
    with pytest.raises(UserError, match=r"state\.pt\. The disk is full"), writing(path):
        raise OSError(errno.ENOSPC, "No space left on device")


def fill(path, until):
    """Gives the number of rows that were there."""
    files = RowFiles([path], len(ORDER), ORDER)
    for row in ORDER[(done := files.done) : until]:
        files.write([row], VALUES[[row]])
    return done


@pytest.mark.parametrize("checksums", [True, False])
@pytest.mark.parametrize("written", [4, 6])
def test_rows_carry_on_only_from_whole_files(tmp_path, written, checksums, monkeypatch, caplog):
    monkeypatch.setattr(row_files, "SAVE_SECONDS", 0)
    for name, how in [("", ""), *((name, how) for name in ("rows.npy", "progress.json") for how in DAMAGES)]:
        (folder := tmp_path / f"{name} {how}.").mkdir()
        fill(path := folder / "rows.npy", written)
        if not checksums:  # as release 0.1 wrote it
            (folder / "progress.json").write_text(json.dumps({"cxr_format_version": 1, "images": written}))
        if name:
            damage(folder / name, how)
        assert fill(path, 6) == (0 if name else written)
        assert (f"{folder / name} is damaged" in caplog.text) == bool(name)
        np.testing.assert_array_equal(np.load(path), VALUES)
        assert fill(path, 6) == 6
