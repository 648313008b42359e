"""A `python` that forks from a process which has imported the libraries: most of a tiny job's time is imports.

It imports nothing of a project's own code beforehand. As a program, this file is that process.
"""

import atexit
import fcntl
import gc
import marshal
import multiprocessing
import os
import runpy
import select
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import traceback
from contextlib import suppress
from functools import cache
from importlib import import_module
from pathlib import Path

# They are imported and never used: polars and torch start their thread pools, which a fork would lack, on first use.
LIBRARIES = (
    *("numpy.random", "scipy.sparse", "scipy.stats", "scipy.optimize", "pydantic.main", "yaml", "filelock"),
    *("polars", "pyarrow.parquet", "pydantic.dataclasses", "safetensors.torch", "rapidfuzz.distance"),
    *("sklearn.cluster", "sklearn.feature_extraction.text", "pydantic.functional_serializers"),
    *("torch", "torch._dynamo", "tensorboard.summary.writer.event_file_writer"),
    *("snakemake.cli", "snakemake.report.html_reporter", "pydicom", "PIL.Image", "matplotlib.figure"),
)
# It starts for every job, so it imports only what is compiled.
CLIENT = """#!{python} -IS
import _socket, _struct, marshal, posix, sys
opened = [int(name) for name in posix.listdir("/proc/self/fd") if posix.access("/proc/self/fd/" + name, 0)]
server = _socket.socket(_socket.AF_UNIX)
server.connect({address!r})
server.sendmsg([b"."], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, _struct.pack("i" * len(opened), *opened))])
server.sendall(marshal.dumps([sys.argv, posix.getcwd(), posix.environ, posix.getpgrp(), opened]))
posix._exit(int(server.recv(8) or 1))
"""


@cache
def warm_python():
    if sys.platform != "linux":
        return sys.executable
    folder = Path(tempfile.mkdtemp(prefix="warm-"))
    client, address = folder / "python", str(folder / "socket")
    client.write_text(CLIENT.format(python=sys.executable, address=address))
    client.chmod(0o700)
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(address)
        listener.listen()
        command = [sys.executable, "-P", __file__, str(listener.fileno())]
        one_thread = {f"{name}_NUM_THREADS": "1" for name in ("OMP", "OPENBLAS", "MKL")}
        server = subprocess.Popen(command, pass_fds=[listener.fileno()], env=os.environ | one_thread)
    atexit.register(shutil.rmtree, folder)
    atexit.register(server.kill)
    return str(client)


def be_python(client):
    received = socket.recv_fds(client, 1, 64)[1]
    arguments, folder, environment, group, numbers = marshal.load(client.makefile("rb"))
    out_of_the_way = [fcntl.fcntl(stream, fcntl.F_DUPFD, max(numbers) + 1) for stream in received]
    for stream in received:
        os.close(stream)
    for stream, number in zip(out_of_the_way, numbers, strict=True):
        os.dup2(stream, number)
        os.close(stream)
    with suppress(PermissionError):  # the client has a session of its own
        os.setpgid(0, group)
    os.chdir(folder)
    os.environb.clear()
    os.environb.update(environment)
    tempfile.tempdir = None
    sys.modules["numpy.random"].seed()  # or every fork would draw the same numbers without being given a seed
    sys.modules["torch"].default_generator.seed()
    sys.executable, *arguments = (each for each in arguments if each not in ("-B", "-P", "-u"))
    multiprocessing.set_executable(sys.executable)
    sys.path[:0] = filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep))
    if arguments[0] == "-m":
        sys.argv = arguments[1:]
        runpy.run_module(arguments[1], run_name="__main__", alter_sys=True)
    elif arguments[0] == "-c":
        sys.argv = ["-c", *arguments[2:]]
        exec(arguments[1], {"__name__": "__main__"})
    else:
        sys.argv = arguments
        runpy.run_path(arguments[0], run_name="__main__")


def exit_status(client):
    try:
        be_python(client)
        status = 0
    except SystemExit as stop:
        status = stop.code or 0
    except BaseException:
        status = traceback.format_exc()
    if isinstance(status, str):
        print(status, file=sys.stderr)
    threading._shutdown()
    atexit._run_exitfuncs()
    if not sys.stdout.closed:
        sys.stdout.flush()
    return status if isinstance(status, int) else 1


def serve(listener):
    """A client ends with its job's status, and a job ends with its client."""
    jobs, events = {}, select.poll()  # by the descriptor of the job's process, and by that of its client
    events.register(listener)
    while True:
        ready, _ = events.poll()[0]
        if ready == listener.fileno():
            client = listener.accept()[0]
            if not (job := os.fork()):
                os._exit(exit_status(client))  # without taking torch apart, which is slow
            process = os.pidfd_open(job)
            jobs[process] = jobs[client.fileno()] = job, process, client
            events.register(process)
            events.register(client, select.POLLHUP)
            continue
        job, process, client = jobs[ready]
        os.kill(job, signal.SIGKILL)  # which does nothing if it has ended
        with client, suppress(BrokenPipeError):
            events.unregister(process)
            events.unregister(client)
            os.close(process)
            client.sendall(b"%d" % os.waitstatus_to_exitcode(os.waitpid(job, 0)[1]))


if __name__ == "__main__":
    gc.disable()
    for library in LIBRARIES:
        import_module(library)
    gc.freeze()
    gc.set_threshold(100_000)
    gc.enable()
    serve(socket.socket(fileno=int(sys.argv[1])))
