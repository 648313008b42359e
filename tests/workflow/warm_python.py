"""A `python` that forks from a process which has imported the libraries: most of a tiny job's time is imports.

It imports nothing of a project's own code beforehand. As a program, this file is that process.
"""

import atexit
import gc
import json
import os
import runpy
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import traceback
from functools import cache
from importlib import import_module
from pathlib import Path

# Not polars, which starts threads that a fork would lack.
LIBRARIES = (
    *("numpy.random", "scipy.sparse", "scipy.stats", "scipy.optimize", "pydantic.main", "yaml", "filelock"),
    *("torch", "torch._dynamo", "tensorboard.summary.writer.event_file_writer"),
    *("snakemake.cli", "pydicom", "PIL.Image", "matplotlib.figure"),
)
CLIENT = """#!{python} -S
import json, os, socket, sys
with socket.socket(socket.AF_UNIX) as server:
    server.connect({address!r})
    socket.send_fds(server, [b"."], [0, 1, 2])
    server.sendall(json.dumps([sys.argv, os.getcwd(), dict(os.environ)]).encode() + b"\\n")
    sys.exit(int(server.recv(8) or 1))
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
    for number, stream in enumerate(socket.recv_fds(client, 1, 3)[1]):
        os.dup2(stream, number)
        os.close(stream)
    arguments, folder, environment = json.loads(client.makefile().readline())
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    tempfile.tempdir = None
    sys.executable, *arguments = (each for each in arguments if each != "-P")
    sys.path[:0] = filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep))
    if arguments[0] == "-m":
        sys.argv = arguments[1:]
        runpy.run_module(arguments[1], run_name="__main__", alter_sys=True)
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
    sys.stdout.flush()
    return status if isinstance(status, int) else 1


if __name__ == "__main__":
    listener = socket.socket(fileno=int(sys.argv[1]))
    for library in LIBRARIES:
        import_module(library)
    gc.freeze()
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    while True:
        with listener.accept()[0] as client:
            if not os.fork():
                signal.signal(signal.SIGCHLD, signal.SIG_DFL)
                if not (job := os.fork()):
                    os._exit(exit_status(client))  # without taking torch apart, which is slow
                client.sendall(b"%d" % os.waitstatus_to_exitcode(os.waitpid(job, 0)[1]))
                os._exit(0)
