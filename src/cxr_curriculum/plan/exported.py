"""An export that an experiment starts from, as far as planning needs it."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from cxr_curriculum.encoder.settings import EncoderSettings
from cxr_curriculum.errors import UserError
from cxr_curriculum.storage import read_json


@dataclass(frozen=True)
class Exported:
    folder: Path
    name: str  # for provenance, which names no folder of this machine
    model: str  # the import path of its ReportModel
    digests: dict[str, str]  # of its files
    settings: dict[str, Any]  # of the experiment that made it
    rewarded: tuple[str, ...]
    examples: dict[str, Any]  # the values that its examples were made with

    @classmethod
    def at(cls, folder: Path, key: str) -> Self:
        """Its weights may be gigabytes, so only `check_export` reads them."""
        export = read_json(folder / "export.json")
        if not all((folder / file).is_file() for file in ("trained_on.json", "provenance.json")):
            raise UserError(
                f"`{key}`: {folder} does not record the studies that it learnt from, so they might be in your test "
                "split. Export its run again with this version. What `cxr import` made cannot be a start."
            )
        made = read_json(folder / "provenance.json")
        name = f"the export of {export['system']} on {export['dataset']}, seed {export['seed']}"
        learnt = made["experiment"], tuple(made["rewarded"]), export["examples"]["values"]
        return cls(folder, name, export["model"], export["sha256"], *learnt)

    def encoder(self, configured: EncoderSettings) -> EncoderSettings:
        """The export's own, since its decoder can read no other's features."""
        if "backbone.safetensors" not in self.digests:
            return configured
        own = {"weights": str(self.folder), "kind": "export", "source": "own", "depth": "head", "checkpoint": None}
        return configured.model_copy(update=own)
