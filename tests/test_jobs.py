import errno
import json
import subprocess
import sys

import polars as pl
import pytest

from cxr_curriculum import storage
from cxr_curriculum.errors import UserError
from cxr_curriculum.jobs import Job, run_script


def job_in(folder, spec="settings"):
    return Job(spec, [folder / "input"], [folder / "output"])


def test_work_is_done_again_only_when_settings_or_input_bytes_change(tmp_path):
    done = []

    def attempt(content, spec):
        (tmp_path / "input").write_text(content)
        (tmp_path / "output").unlink(missing_ok=True)
        job_in(tmp_path, spec).once(lambda: done.append((tmp_path / "output").write_text(content + spec)))
        assert (tmp_path / "output").read_text() == content + spec
        return len(done)

    assert [attempt(*case) for case in [("a", "x"), ("a", "x"), ("b", "x"), ("b", "y")]] == [1, 1, 2, 3]


def test_unfinished_state_survives_a_failure_but_not_a_change_of_settings(tmp_path):
    (tmp_path / "input").touch()
    found = []

    for spec in ("x", "x", "y"):
        job = job_in(tmp_path, spec)

        def fail(job=job):
            found.append((job.workspace / "state").exists())
            (job.workspace / "state").touch()
            raise KeyboardInterrupt

        with pytest.raises(KeyboardInterrupt):
            job.once(fail)
    assert found == [False, True, False]


def test_two_jobs_never_write_one_run(tmp_path):
    (tmp_path / "input").touch()
    with pytest.raises(UserError, match="Another job is writing"):
        job_in(tmp_path).once(lambda: job_in(tmp_path, "other").once(pytest.fail))


def test_a_full_disk_leaves_no_file_and_says_so(tmp_path, monkeypatch, caplog):
    def main():
        with storage.atomic(tmp_path / "results" / "table.csv") as scratch:
            scratch.write_text("half")
            raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(sys, "argv", ["job", "--spec", json.dumps({"values": {}}), "--log", str(tmp_path / "log")])
    with pytest.raises(SystemExit):
        run_script(main)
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
