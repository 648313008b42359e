"""The labellers that turn reports into the 14 observations, and the choice of one."""

from typing import Literal, NamedTuple

from pydantic import PositiveInt

from cxr_curriculum.runtime.demands import Device
from cxr_curriculum.runtime.schema import Hardware, Section


class Labeller(NamedTuple):
    """Import paths, so that choosing or checking a labeller imports none of its libraries."""

    module: str  # has label_reports(texts, settings)
    settings: tuple[str, ...] = ()  # those that it reads
    check: str | None = None  # raises a UserError if it could not run
    identity: str | None = None  # gives digests of its files
    device: Device = "cpu"


_HERE = "cxr_curriculum.labelling"
LABELLERS = {
    "chexbert": Labeller(
        f"{_HERE}.chexbert",
        settings=("weights", "bert", "batch_size"),
        check=f"{_HERE}.requirements:chexbert_files",
        identity=f"{_HERE}.requirements:chexbert_identity",
        device="gpu",
    ),
    "rules": Labeller(f"{_HERE}.rules"),
}


class LabellerSettings(Section):
    # CheXbert, or the rule labeller.
    name: Literal[*LABELLERS] = "chexbert"  # type: ignore[valid-type]
    weights: str = "StanfordAIMI/RRG_scorers"  # CheXbert's file, or a folder or hub name that holds `chexbert.pth`
    bert: str = "google-bert/bert-base-uncased"  # a folder or hub name with CheXbert's `config.json` and `vocab.txt`
    batch_size: Hardware[PositiveInt] = 64  # reports that CheXbert labels at a time

    @property
    def module(self) -> str:
        return LABELLERS[self.name].module

    @property
    def used(self) -> "LabellerSettings":
        """With defaults in place of the settings that this labeller does not read, so that they rerun nothing."""
        return LabellerSettings(name=self.name, **{key: getattr(self, key) for key in LABELLERS[self.name].settings})
