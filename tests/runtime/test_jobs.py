import json
import subprocess
import sys

import polars as pl
import pytest

from cxr_curriculum import storage
from cxr_curriculum.errors import UserError
from cxr_curriculum.runtime.jobs import parse_command, run_job

FILLS_THE_DISK = """
import errno, pathlib
from cxr_curriculum.runtime import jobs
from cxr_curriculum import storage

def main(task: jobs.Task):
    with storage.atomic(pathlib.Path("results/table.csv")) as scratch:
        scratch.write_text("half")
        raise OSError(errno.ENOSPC, "No space left on device")
"""


def test_a_full_disk_leaves_no_file_and_says_so(tmp_path, monkeypatch, caplog):
    (tmp_path / "fill.py").write_text(FILLS_THE_DISK)
    monkeypatch.chdir(tmp_path)
    flags = ["--spec", json.dumps({"script": "fill", "values": {}}), "--files", "[{}, {}]", "--log", "log"]
    monkeypatch.setattr(sys, "argv", ["job", str(tmp_path), *flags])
    assert run_job(*parse_command()) == 1
    assert "The disk is full" in caplog.text
    assert list((tmp_path / "results").iterdir()) == []


def test_a_kill_during_a_write_leaves_the_earlier_file_whole(tmp_path):
    (tmp_path / "table.csv").write_text("whole")
    code = "with atomic(Path('table.csv')) as scratch: scratch.write_text('half'); os.kill(os.getpid(), 9)"
    imports = "import os; from pathlib import Path; from cxr_curriculum.storage import atomic\n"
    assert subprocess.run([sys.executable, "-c", imports + code], cwd=tmp_path).returncode == -9
    assert (tmp_path / "table.csv").read_text() == "whole"


def test_files_of_a_later_format_are_refused(tmp_path):
    pl.DataFrame({"a": [1]}).write_parquet(tmp_path / "new.parquet", metadata={storage.VERSION_KEY: "2"})
    with pytest.raises(UserError, match="format version 2"):
        storage.read_table(tmp_path / "new.parquet")


def test_text_stays_text_in_a_spreadsheet(tmp_path):
    storage.write_csv(pl.DataFrame({"text": ["=1+1", "@x", "-1"], "number": [-1, 0, 1]}), tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text().split() == ["text,number", "'=1+1,-1", "'@x,0", "-1,1"]
