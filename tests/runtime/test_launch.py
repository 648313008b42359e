"""A forked job cannot be told from a plain one. The server here preloads nothing heavy, so that it starts at once."""

import json
import os
import signal
import stat
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace

import pytest

from cxr_curriculum.installation import SCRIPTS
from cxr_curriculum.runtime import launch

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="jobs are forked on Linux only")

# Stands in for `python`, and for jobs.py: a job runs the file job.py of its folder.
PYTHON = """
import runpy, sys, threading, types
from cxr_curriculum.runtime import launch
launch.PRELOADED = ("wave",)
sys.modules["cxr_curriculum.runtime.jobs"] = types.SimpleNamespace(run_job=lambda: runpy.run_path("job.py") and 0)
del sys.argv[1:3]
{before}
launch.main()
"""
SAYS = """
import json, os, sys, tempfile
seen = [sys.argv[1:], os.getcwd(), tempfile.gettempdir(), dict(os.environ)]
print(json.dumps([os.getpid(), "wave" in sys.modules, *seen]), flush=True)
"""
WAITS = f"""
import time
try:
    exec({SAYS!r})
    time.sleep(60)
finally:
    time.sleep(0.1)
    print("cleared up")
"""


def python(before=""):
    return [sys.executable, "-c", PYTHON.format(before=before)]


def due(script="train", threads=1, count=launch.FEWEST_JOBS):
    params = SimpleNamespace(spec=json.dumps({"script": script}))
    return [SimpleNamespace(output=["file"], threads=threads, params=params)] * count


def alive(pid):
    with suppress(OSError):
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    return False


def ends(pid):
    deadline = time.monotonic() + 20
    while alive(pid) and time.monotonic() < deadline:
        time.sleep(0.01)
    return not alive(pid)


@pytest.fixture
def serving(monkeypatch):
    at_exit = []
    monkeypatch.setattr(os, "environ", {name: value for name, value in os.environ.items() if name != launch.SWITCH})
    monkeypatch.setattr(launch.atexit, "register", at_exit.append)
    yield lambda jobs=None, before="", **flags: launch.preload(jobs or due(), python(before), **flags)
    for step in reversed(at_exit):
        step()


@pytest.fixture
def start(tmp_path):
    def start(code, script="train", **environment):
        (tmp_path / "job.py").write_text(code)
        command = [*python(), "-m", "launch", "--spec", json.dumps({"script": script}), "é ' \n"]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        environment = os.environ | launch.ONE_THREAD | {"TMPDIR": str(tmp_path)} | environment
        job = subprocess.Popen(command, cwd=tmp_path, env=environment, **pipes)
        job.worker, job.forked, *job.seen = json.loads(job.stdout.readline())
        return job

    return start


@pytest.mark.parametrize(
    ("ending", "status"),
    [("", 0), ("sys.exit(3)", 3), ("1 / 0", 1), ("os.kill(os.getpid(), 9)", -9), ("os.kill(os.getpid(), 15)", -15)],
)
def test_a_fork_sees_and_ends_as_a_plain_job(serving, start, ending, status):
    server = serving(before="import tempfile; tempfile.gettempdir()")
    code = f"{SAYS}print('said', file=sys.stderr)\n{ending}"
    forked = start(code)
    assert forked.communicate()[1].startswith("said")
    server.stdin.close()
    assert server.wait() == 0
    server.stdin = None
    plain = start(code)
    assert plain.communicate()[1].startswith("said")
    assert (forked.forked, plain.forked) == (True, False)
    assert forked.seen == plain.seen
    assert forked.returncode == plain.returncode == status


def test_a_fork_finishes_what_its_job_left_open(serving, start, tmp_path):
    serving()
    code = """
import atexit, threading
sys.left_open = open("notes", "w")
atexit.register(print, "at exit", file=sys.left_open)
threading.Timer(0.05, lambda say=print, file=sys.left_open: say("in a thread", file=file)).start()
print("unflushed")
"""
    job = start(SAYS + code)
    assert job.stdout.read() == "unflushed\n"
    job.communicate()
    assert job.forked and (tmp_path / "notes").read_text() == "in a thread\nat exit\n"


def test_a_job_of_other_threads_or_environment_or_without_torch_starts_plainly(serving, start):
    serving()
    for differs in ({"OMP_NUM_THREADS": "2"}, {"CUDA_VISIBLE_DEVICES": "7"}, {"script": "publish"}, {}):
        job = start(SAYS, **differs)
        job.communicate()
        assert (job.forked, job.returncode) == (not differs, 0)


def test_a_server_with_a_second_thread_forks_nothing(serving, start):
    serving(before="threading.Thread(target=threading.Event().wait, daemon=True).start()")
    job = start(SAYS)
    job.communicate()
    assert (job.forked, job.returncode) == (False, 0)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
@pytest.mark.parametrize("whole_group", [False, True])
def test_a_signal_ends_the_job(serving, start, number, whole_group):
    server = serving(before="import signal; signal.signal(signal.SIGINT, signal.default_int_handler)")
    job = start(WAITS)
    for pid in (job.pid, job.worker, server.pid) if whole_group else (job.pid,):
        with suppress(ProcessLookupError):
            os.kill(pid, number)
    assert ("cleared up" in job.communicate(timeout=20)[0]) == (number == signal.SIGINT)
    assert job.forked and job.returncode == -number and ends(job.worker)


def test_a_killed_server_leaves_no_fork_and_later_jobs_start_plainly(serving, start):
    server = serving()
    job = start(WAITS)
    server.kill()
    job.communicate(timeout=20)
    assert job.returncode == -signal.SIGKILL and ends(job.worker)
    later = start(SAYS)
    later.communicate()
    assert (later.forked, later.returncode) == (False, 0)


def test_only_this_user_can_reach_the_server(serving):
    serving()
    assert stat.S_IMODE(Path(os.environ[launch.ADDRESS]).parent.stat().st_mode) == 0o700


def test_nothing_is_preloaded_where_it_would_not_pay_or_is_not_wanted(serving):
    for jobs in (due(count=launch.FEWEST_JOBS - 1), due("publish"), due(threads=2)):
        assert serving(jobs) is None
    assert serving(plainly=True) is None
    os.environ[launch.SWITCH] = "0"
    assert serving() is None and launch.ADDRESS not in os.environ


def test_the_scripts_named_exist():
    assert {script.stem for script in SCRIPTS.glob("*.py")} >= launch.TORCH_SCRIPTS


def test_the_real_libraries_allow_a_fork_and_a_model_adds_no_slow_import():
    code = """import importlib, sys
from cxr_curriculum.runtime import launch
list(map(importlib.import_module, launch.PRELOADED))
print(launch._can_fork())
import cxr_curriculum.methods.git.model, cxr_curriculum.methods.lstm.hierarchical, cxr_curriculum.training.runs
print({"scipy.stats", "scipy.optimize", "transformers"} & sys.modules.keys())"""
    environment = os.environ | launch.ONE_THREAD
    assert subprocess.check_output([sys.executable, "-c", code], env=environment, text=True) == "True\nset()\n"
