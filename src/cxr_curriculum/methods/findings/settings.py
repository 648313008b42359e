"""The key `findings`, and what it adds to a method's inputs. Imports no torch."""

from typing import Literal

from cxr_curriculum.methods.interface import Prepared
from cxr_curriculum.runtime.schema import Section

STAGE = 2  # of the encoder. On IU X-Ray its grid shows more findings than the last stage's pooled features.
STATED, HEAD = "stated_findings", "findings_reader"  # among a training's inputs


class ToldSettings(Section):
    findings: Literal["none", "prompt"] = "none"  # `prompt` tells the decoder which findings to state

    @property
    def is_told(self) -> bool:
        return self.findings == "prompt"

    @property
    def findings_needs(self) -> tuple[str, ...]:
        return ("grids",) if self.is_told else ()

    @property
    def findings_stage(self) -> int | None:
        return STAGE if self.is_told else None

    @property
    def findings_files(self) -> dict[str, Prepared]:
        if not self.is_told:
            return {}
        path, write, splits = "{examples}/findings{variant}", f"{__package__}.head:write_", ("train", "val")
        return {
            STATED: Prepared(f"{path}.parquet", f"{write}stated", splits),
            HEAD: Prepared(f"{path}.safetensors", f"{write}head", (*splits, "grids", STATED)),
        }
