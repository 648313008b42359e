"""Starts a job: in this process, or in a fork of a server that has imported torch once for the whole run.

Importing torch and its optimisers takes seconds, which is most of a small job. The command that Snakemake starts stays
as the fork's stand-in: it lends it its arguments, folder and streams, passes on signals, and ends as the fork ends.
Whenever the server is absent or declines, the job runs here.
"""

import atexit
import gc
import importlib
import io
import json
import os
import selectors
import signal
import socket
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NoReturn

SWITCH = "CXR_PRELOAD"  # 0 starts every job plainly
ADDRESS = "CXR_PRELOAD_SOCKET"
# Nothing of this package or the user's, so edits count. Nor polars, which starts threads that a fork would lack.
PRELOADED = (
    *("numpy.random", "scipy.sparse", "scipy.special", "pydantic.main", "yaml", "filelock"),
    *("torch", "torch._dynamo", "tensorboard.summary.writer.event_file_writer"),
)
# The others start quickly as they are, and their logs would count torch's memory as their own.
TORCH_SCRIPTS = {"train", "generate", "prepare_backbone", "embed", "tune_encoder", "draw_attention"}
FEWEST_JOBS = 3
# As Snakemake sets them. Libraries size their thread pools on import, so only jobs of one thread are forked.
ONE_THREAD = {f"{name}_NUM_THREADS": "1" for name in ("OMP", "GOTO", "OPENBLAS", "MKL", "NUMEXPR")}
ONE_THREAD["VECLIB_MAXIMUM_THREADS"] = "1"
_SET_FOR_EACH_JOB = {"_", "SHLVL", "PWD", "OLDPWD", "PS1", "PS2", "TMPDIR", "TMP", "TEMPDIR", "TEMP"}
_PASSED_ON = (signal.SIGINT, signal.SIGTERM)
_STREAMS = (0, 1, 2)


def _needs_torch(spec: str) -> bool:
    described = json.loads(spec)
    job = described.get("cells", [described])[0]
    return job["script"] in TORCH_SCRIPTS or bool(job.get("values", {}).get("judge"))  # a difficulty from losses


def preload(due: Iterable[Any], python: list[str], plainly: bool = False) -> subprocess.Popen[bytes] | None:
    """Start the server, if enough of these jobs of Snakemake's would use it. It ends with this process."""
    os.environ.pop(ADDRESS, None)
    if plainly or sys.platform != "linux" or os.environ.get(SWITCH) == "0":
        return None
    if sum(job.threads == 1 and _needs_torch(job.params.spec) for job in due if job.output) < FEWEST_JOBS:
        return None
    with socket.socket(socket.AF_UNIX) as listener:
        try:
            folder = tempfile.TemporaryDirectory(prefix="cxr-")  # which only this user may enter
            listener.bind(f"{folder.name}/jobs")
        except OSError:  # a path too long for a socket, or a file system without them
            return None
        listener.listen(socket.SOMAXCONN)
        os.environ[ADDRESS] = listener.getsockname()
        command = [*python, "-m", __name__, "--serve", str(listener.fileno())]
        environment = os.environ | ONE_THREAD
        server = subprocess.Popen(command, stdin=subprocess.PIPE, pass_fds=[listener.fileno()], env=environment)
    atexit.register(folder.cleanup)
    atexit.register(server.communicate)
    return server


def _can_fork() -> bool:
    """A fork has only the thread that made it, and cannot use CUDA if that was started before."""
    opened = [os.path.realpath(file) for file in Path("/proc/self/fd").iterdir()]
    return len(list(Path("/proc/self/task").iterdir())) == 1 and not any("/dev/nvidia" in file for file in opened)


def _shared(environment: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name, value in environment.items() if name not in _SET_FOR_EACH_JOB}


def _tell(connection: socket.socket, number: int) -> None:
    with suppress(OSError):
        connection.sendall(b"%d\n" % number)


def _receive(connection: socket.socket, environment: Mapping[str, str]) -> tuple[dict[str, Any], list[int]] | None:
    """A job and its streams. None if its environment is not the one that the libraries were imported in."""
    streams: list[int] = []
    with suppress(OSError, ValueError), connection.makefile("rb") as lines:
        streams = socket.recv_fds(connection, 1, len(_STREAMS))[1]
        job = json.loads(lines.readline())
        if _shared(job["environment"]) == environment:
            return job, streams
    for stream in streams:
        os.close(stream)
    return None


def _interrupt_once(*_: object) -> None:
    """Ctrl-C arrives twice, from the terminal and from the stand-in, and must not break off its own clearing up."""
    signal.signal(signal.SIGINT, lambda *_: None)
    raise KeyboardInterrupt


def _become(job: dict[str, Any], streams: list[int]) -> None:
    for stream, number in zip(streams, _STREAMS, strict=True):
        os.dup2(stream, number)
        os.close(stream)
    os.chdir(job["folder"])
    sys.argv = job["arguments"]
    for name in _SET_FOR_EACH_JOB:
        os.environ.pop(name, None)
    os.environ.update(job["environment"])
    tempfile.tempdir = None
    # Unseeded draws differ from job to job, as in new processes.
    if "numpy.random" in sys.modules:
        sys.modules["numpy.random"].seed()
    if "torch" in sys.modules:
        sys.modules["torch"].default_generator.seed()
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, _interrupt_once)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, _PASSED_ON)


def serve(listener: socket.socket) -> None:
    """Returns in each fork, as that job. The server itself ends once its stdin is closed and its forks have ended."""
    environment = _shared(os.environ)
    signal.pthread_sigmask(signal.SIG_BLOCK, _PASSED_ON)  # it outlives Ctrl-C, to say how each job ended
    gc.disable()
    with suppress(Exception):  # the job that needs a broken library says so, in its own log
        for module in PRELOADED:
            importlib.import_module(module)
    gc.freeze()
    gc.enable()
    if not _can_fork():
        os._exit(0)

    forks: dict[socket.socket, int] = {}
    child_ended, wake = socket.socketpair()
    wake.setblocking(False)
    signal.set_wakeup_fd(wake.fileno(), warn_on_full_buffer=False)
    signal.signal(signal.SIGCHLD, lambda *_: None)
    watched = selectors.PollSelector()
    for source in (sys.stdin, listener, child_ended):
        watched.register(source, selectors.EVENT_READ)
    while forks or sys.stdin in watched.get_map():
        ready = watched.select()[0][0].fileobj
        if ready is listener:
            connection = listener.accept()[0]
            if not (received := _receive(connection, environment)):
                connection.close()
            elif pid := os.fork():
                for stream in received[1]:
                    os.close(stream)
                forks[connection] = pid
                watched.register(connection, selectors.EVENT_READ)
            else:
                signal.set_wakeup_fd(-1)
                signal.signal(signal.SIGCHLD, signal.SIG_DFL)
                _tell(connection, os.getpid())  # before any work, so that a job told nothing may safely run itself
                for each in (listener, child_ended, wake, connection, *forks):
                    each.close()
                _become(*received)
                return
        elif ready is child_ended:
            child_ended.recv(4096)
            for connection, pid in list(forks.items()):
                ended, status = os.waitpid(pid, os.WNOHANG)
                if ended:
                    _tell(connection, os.waitstatus_to_exitcode(status))
                    with suppress(KeyError):
                        watched.unregister(connection)
                    del forks[connection]
                    connection.close()
        else:
            watched.unregister(ready)
            if isinstance(ready, socket.socket):  # its stand-in was killed
                os.kill(forks[ready], signal.SIGKILL)
    os._exit(0)


def hand_over(address: str) -> int | None:
    """The exit status of this job's fork, negative for a signal. None if none was made."""
    job = {"arguments": sys.argv, "folder": str(Path.cwd()), "environment": dict(os.environ)}
    with socket.socket(socket.AF_UNIX) as connection, connection.makefile("rb") as answers:
        try:
            connection.connect(address)
            socket.send_fds(connection, [b"\n"], _STREAMS)
            connection.sendall(json.dumps(job).encode() + b"\n")
            pid = int(answers.readline())
        except (OSError, ValueError):
            return None

        def pass_on(number: int, _: object = None) -> None:
            with suppress(ProcessLookupError):
                os.kill(pid, number)

        for number in _PASSED_ON:
            signal.signal(number, pass_on)
        with suppress(OSError, ValueError):
            return int(answers.readline())
        pass_on(signal.SIGKILL)  # the server was killed
        return -signal.SIGKILL


def _end_as(status: int) -> NoReturn:
    if status < 0:
        with suppress(OSError):  # SIGKILL has no handler
            signal.signal(-status, signal.SIG_DFL)
        signal.raise_signal(-status)
    sys.exit(status)


def _end_fork(status: int) -> NoReturn:
    """As Python would, but without taking torch apart, which copies every page that is shared with the server."""
    threading._shutdown()  # type: ignore[attr-defined]
    atexit._run_exitfuncs()
    files = [
        each for each in gc.get_objects() if type(each) in (io.TextIOWrapper, io.BufferedWriter, io.BufferedRandom)
    ]
    for file in (*files, sys.stdout, sys.stderr):
        with suppress(OSError, ValueError):
            file.flush()
    os._exit(status)


def _for_the_server(flags: list[str]) -> bool:
    return os.environ.items() >= ONE_THREAD.items() and _needs_torch(flags[flags.index("--spec") + 1])


def main() -> None:
    if forked := sys.argv[1:2] == ["--serve"]:
        serve(socket.socket(fileno=int(sys.argv[2])))
    elif ADDRESS in os.environ and _for_the_server(sys.argv) and (status := hand_over(os.environ[ADDRESS])) is not None:
        _end_as(status)
    from cxr_curriculum.runtime.jobs import run_job

    status = run_job()
    if forked:
        _end_fork(status)
    gc.freeze()  # spares the last collection
    sys.exit(status)


if __name__ == "__main__":
    main()
