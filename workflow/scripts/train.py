"""Train any method's model under any curriculum. It is given the training and validation splits only."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from cxr_curriculum.data.inputs import contents_for
from cxr_curriculum.data.trained_on import check_stages_apart
from cxr_curriculum.runtime.jobs import Files, StoredTask
from cxr_curriculum.runtime.schema import merged
from cxr_curriculum.storage import read_json, read_table, write_json
from cxr_curriculum.training.monitor import Monitor
from cxr_curriculum.training.settings import RunSettings

if TYPE_CHECKING:
    from cxr_curriculum.training.runs import Run


class Train(StoredTask, RunSettings):
    keepable = True
    processes: int = 1
    made_with: dict[str, Any]  # for provenance.json
    duration: Path | None = None
    overlap: Path | None = None
    unguarded: tuple[tuple[str, str], ...] = ()  # datasets: one of an earlier stage, and one that this stage adds
    curves: Path
    provenance: Path

    def contents(self, inputs: Files) -> object:
        return contents_for(inputs, ("train", "val"))

    def restored(self) -> None:
        Monitor(self.curves.parent, 0, read_table(self.curves).to_dicts(), 0).close()
        # The stored run may be that of another experiment with the same training.
        write_json(read_json(self.provenance) | self._with_duration(), self.provenance)

    def _with_duration(self) -> dict[str, Any]:
        """`made_with` and T, which only an earlier job could tell."""
        steps = {"experiment": {"curriculum": {"duration": read_json(self.duration)["steps"]}}} if self.duration else {}
        return merged(self.made_with, steps)

    def run(self) -> "Run":
        # Here, so that a job whose result is in the store returns without importing torch.
        from cxr_curriculum.training.runs import Run

        spec = self.job.spec
        is_plain = not ("order" in self.job.inputs or self.curriculum.function or self.curriculum.left_out)
        told = {key: value for key, value in spec["values"].items() if key != "curriculum" or not is_plain}
        origin = {"settings": told, "code_digest": spec["code"], "fingerprint": self.entry.folder.name}
        origin["pretrained"] = spec["content"].get("files", [])
        origin |= self._with_duration()
        folder = self.curves.parent
        return Run(**dict(self), files=self.job.inputs, folder=folder, workspace=self.workspace, origin=origin)


def main(task: Train) -> None:
    from cxr_curriculum.training.processes import in_processes

    if task.overlap:
        check_stages_apart(task.overlap, task.unguarded)
    in_processes(task.run(), task.processes)
