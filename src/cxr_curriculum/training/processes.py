"""One training over several processes: how they are started, and what they tell each other.

The job's own process holds the store's lock and the cards, starts torchrun, and writes the log. Its workers run
`python -m cxr_curriculum.training.processes FOLDER`.
"""

import json
import logging
import os
import pickle
import subprocess
import sys
import tempfile
import threading
import time
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from typing import Any, TypeVar

from torch import Tensor, distributed, nn
from torch.nn.parallel import DistributedDataParallel

from cxr_curriculum.errors import UserError
from cxr_curriculum.runtime.devices import DEVICE, choose_device, choose_devices

log = logging.getLogger(__name__)
Value = TypeVar("Value")
PATIENCE = timedelta(days=1)  # for the main process's validation or checkpoint; torchrun ends all when one dies
_RECORD = "cxr-log:"  # starts a line of a worker's output that holds a log record


@dataclass(frozen=True)
class ProcessGroup:
    """The processes of one training. Each makes the same calls in the same order.

    Python's values travel through gloo on the CPU, so they never wait for a GPU. A GPU's tensors go through NCCL.
    """

    rank: int = 0
    size: int = 1

    @property
    def is_main(self) -> bool:
        """The main process alone writes files."""
        return self.rank == 0

    def shard(self, count: int) -> slice:
        """The consecutive items, out of `count`, that this process takes. The main process always gets one."""
        return slice(*(-(-count * rank // self.size) for rank in (self.rank, self.rank + 1)))

    def gather(self, value: Value) -> list[Value]:
        """Every process's value, in their order."""
        values = [value] * self.size
        if self.size > 1:
            distributed.all_gather_object(values, value)
        return values

    def broadcast(self, compute: Callable[[], Value]) -> Value:
        """Call `compute` in the main process alone, and give its value to all."""
        values: list[Any] = [compute() if self.is_main else None]
        if self.size > 1:
            distributed.broadcast_object_list(values)
        return values[0]

    def all_reduce(self, values: Tensor) -> Tensor:
        if self.size > 1:
            distributed.all_reduce(values)
        return values

    def data_parallel(self, module: nn.Module) -> nn.Module:
        """Wrap `module` so that its gradients are averaged over the processes."""
        # A batch may leave out part of a model, such as HLSTM+att+Dual's LSTM for abnormal sentences.
        return DistributedDataParallel(module, find_unused_parameters=True) if self.size > 1 else module


SINGLE_PROCESS = ProcessGroup()


def in_processes(work: Callable[[ProcessGroup], object], count: int) -> None:
    """Call `work` in each of `count` processes, on a device each. It must pickle. The first error is raised here."""
    if count == 1:
        work(SINGLE_PROCESS)
        return
    devices = list(map(str, choose_devices(count)))
    log.info("Training in %d processes, on %s.", count, ", ".join(devices))
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        (folder / "work").write_bytes(pickle.dumps((sys.path, devices, pickle.dumps(work))))
        if status := _torchrun(folder, count):
            log.info("torchrun said:\n%s", said := (folder / "said").read_text(errors="replace"))
            errors = [pickle.loads(file.read_bytes()) for file in sorted(folder.glob("error-*"))]
            # The others fail only because the first has gone.
            for error in sorted(errors, key=lambda error: isinstance(error, RuntimeError)):
                raise error
            raise RuntimeError(f"torchrun ended with status {status}, perhaps for lack of memory:\n{said[-2000:]}")


def _torchrun(folder: Path, count: int) -> int:
    # The processes meet through files and talk on loopback, so that no port is open to a cluster's other nodes.
    meeting = ["--rdzv-backend=c10d", f"--rdzv-endpoint={folder}/meeting", "--rdzv-conf=store_type=file"]
    flags = [f"--nproc-per-node={count}", "--local-addr=127.0.0.1", f"--log-dir={folder}", *meeting]
    defaults = {"OMP_NUM_THREADS": "1"} | ({"GLOO_SOCKET_IFNAME": "lo"} if sys.platform == "linux" else {})
    with (
        (folder / "said").open("w") as said,
        subprocess.Popen(
            [sys.executable, "-m", "torch.distributed.run", *flags, "-m", __name__, str(folder)],
            env=defaults | dict(os.environ) | {"PYTHONSAFEPATH": "1", "TORCH_DISABLE_SHARE_RDZV_TCP_STORE": "1"},
            stdin=subprocess.PIPE,  # never written to: the workers end when it closes
            stdout=subprocess.PIPE,
            stderr=said,
            text=True,
            errors="replace",
        ) as torchrun,
    ):
        for line in torchrun.stdout or ():
            printed, _, record = line.partition(_RECORD)
            sys.stderr.write(printed)
            if record:
                name, level, message = json.loads(record)
                logging.getLogger(name).log(level, "%s", message)
        return torchrun.wait()


class _ForTheJob(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return _RECORD + json.dumps([record.name, record.levelno, super().format(record)])


def _end_with_the_job() -> None:
    """Even a killed job's workers must not go on writing to a checkpoint whose lock is free."""
    os.read(0, 1)
    os._exit(1)


def work_in(folder: Path) -> None:
    """Join the process group, and do the work that `in_processes` left in `folder`."""
    threading.Thread(target=_end_with_the_job, daemon=True).start()
    group = ProcessGroup(int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"]))
    sys.stderr = sys.stdout  # which the job shows; torchrun's own tracebacks go to the log alone
    handler = logging.StreamHandler()
    handler.setFormatter(_ForTheJob())
    logging.basicConfig(handlers=[handler if group.is_main else logging.NullHandler()])
    logging.getLogger("cxr_curriculum").setLevel(logging.INFO)
    try:
        sys.path[:], devices, work = pickle.loads((folder / "work").read_bytes())
        os.environ[DEVICE] = devices[group.rank]
        backend = "cpu:gloo,cuda:nccl" if choose_device().type == "cuda" else "gloo"
        store = distributed.FileStore(str(folder / "group"), group.size)
        distributed.init_process_group(backend, store=store, rank=group.rank, world_size=group.size, timeout=PATIENCE)
        pickle.loads(work)(group)
        group.gather(None)
        distributed.destroy_process_group()
    except Exception as error:
        told = error if isinstance(error, UserError | OSError) else RuntimeError(traceback.format_exc())
        (scratch := folder / f"partial-{group.rank}").write_bytes(pickle.dumps(told))
        scratch.rename(folder / f"error-{time.time_ns()}")
        os._exit(1)  # a clean exit would wait for the others


if __name__ == "__main__":
    from cxr_curriculum.training import processes  # so that `ProcessGroup` is not a class of __main__

    processes.work_in(Path(sys.argv[1]))
