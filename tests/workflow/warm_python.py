"""A `python` that forks from a process which has imported the libraries: most of a tiny job's time is imports.

It imports nothing of a project's own code beforehand. As a program, this file is that process.
"""

import atexit
import os
import runpy
import shutil
import socket
import subprocess
import sys
import tempfile
import traceback
from functools import cache
from pathlib import Path

from cxr_curriculum.runtime import launch

LIBRARIES = ("snakemake.cli", "scipy.stats", "scipy.optimize", "pydicom", "PIL.Image", "matplotlib.figure")
CLIENT = """#!{python} -S
import runpy, sys
launch = runpy.run_path({launch!r})
launch["_end_as"](launch["hand_over"]({address!r}))
"""


@cache
def warm_python():
    if sys.platform != "linux":
        return sys.executable
    folder = Path(tempfile.mkdtemp(prefix="warm-"))
    client, address = folder / "python", str(folder / "socket")
    client.write_text(CLIENT.format(python=sys.executable, launch=launch.__file__, address=address))
    client.chmod(0o700)
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(address)
        listener.listen()
        command, environment = [sys.executable, "-P", __file__, str(listener.fileno())], os.environ | launch.ONE_THREAD
        server = subprocess.Popen(command, stdin=subprocess.PIPE, pass_fds=[listener.fileno()], env=environment)
    atexit.register(shutil.rmtree, folder)
    atexit.register(server.communicate)
    return str(client)


def be_python():
    sys.executable, *arguments = (each for each in sys.argv if each != "-P")
    os.environ[launch.SWITCH] = "0"
    for name in [name for name in sys.modules if name.startswith("cxr_curriculum")]:
        del sys.modules[name]
    sys.path[:0] = filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep))
    if arguments[0] == "-m":
        sys.argv = arguments[1:]
        runpy.run_module(arguments[1], run_name="__main__", alter_sys=True)
    else:
        sys.argv = arguments
        runpy.run_path(arguments[0], run_name="__main__")


if __name__ == "__main__":
    launch.PRELOADED += LIBRARIES
    launch._shared = lambda environment: {}
    launch._can_fork = lambda: True  # Snakemake brings an allocator's idle thread with it
    launch.serve(socket.socket(fileno=int(sys.argv[1])))
    status = 0
    try:
        be_python()
    except SystemExit as stop:
        status = stop.code or 0
    except BaseException:
        status = traceback.format_exc()
    if isinstance(status, str):
        print(status, file=sys.stderr)
    launch._end_fork(status if isinstance(status, int) else 1)
