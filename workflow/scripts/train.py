"""Train any method's model under any curriculum. It is given the training and validation splits only."""

from pathlib import Path
from typing import TYPE_CHECKING

from cxr_curriculum.data.inputs import contents_for
from cxr_curriculum.runtime.jobs import Files, StoredTask
from cxr_curriculum.storage import read_table
from cxr_curriculum.training.monitor import Monitor
from cxr_curriculum.training.settings import RunSettings

if TYPE_CHECKING:
    from cxr_curriculum.training.runs import Run


class Train(StoredTask, RunSettings):
    keepable = True
    processes: int = 1
    curves: Path

    def contents(self, inputs: Files) -> object:
        return contents_for(inputs, ("train", "val"))

    def restored(self) -> None:
        Monitor(self.curves.parent, 0, read_table(self.curves).to_dicts(), 0).close()

    def run(self) -> "Run":
        # Here, so that a job whose result is in the store returns without importing torch.
        from cxr_curriculum.training.runs import Run

        spec = self.job.spec
        origin = {"settings": spec["values"], "code_digest": spec["code"], "fingerprint": self.entry.folder.name}
        origin["pretrained"] = spec["content"].get("files", [])
        folder = self.curves.parent
        return Run(**dict(self), files=self.job.inputs, folder=folder, workspace=self.workspace, origin=origin)


def main(task: Train) -> None:
    from cxr_curriculum.training.processes import in_processes

    in_processes(task.run(), task.processes)
