import json
import subprocess
import sys
from types import SimpleNamespace

import polars as pl
import pytest
from snakemake.shell import shell

from cxr_curriculum import storage
from cxr_curriculum.engine.rules import RUN_WITH_MACHINE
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


ECHOES = """
import pathlib
from cxr_curriculum.runtime import jobs

class Echo(jobs.Task):
    text: str
    more: str

def main(task: Echo):
    pathlib.Path("echo").write_text(task.text + task.more)
"""


def test_a_job_gets_values_that_are_longer_than_an_argument_may_be(tmp_path, monkeypatch):
    (tmp_path / "echo.py").write_text(ECHOES)
    monkeypatch.chdir(tmp_path)
    text = 'it\'s 100%s "$HOME" (`x` \\n ' * 6000
    spec = json.dumps({"script": "echo", "values": {"text": text}, "own_code": ""})
    params = SimpleNamespace(spec=spec, files="[{}, {}]", machine=json.dumps({"more": text}))
    shell(RUN_WITH_MACHINE, PYTHON=sys.executable, SCRIPTS=str(tmp_path), params=params, log="log", threads=1)
    assert len(text) > 2**17 and (tmp_path / "echo").read_text() == 2 * text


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
