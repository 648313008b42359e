"""The encoder that an exported model holds."""

from pathlib import Path

from cxr_curriculum.encoder.interface import Encoder, load_backbone


class ExportedEncoder(Encoder):
    @classmethod
    def load(cls, weights: str) -> Encoder:  # type: ignore[override]
        return load_backbone(Path(weights).expanduser() / "backbone.safetensors")
