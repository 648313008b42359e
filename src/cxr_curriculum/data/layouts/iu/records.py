"""What IU X-Ray's three layouts have in common: their ids, and what they say of a study."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field

NOT_TAGS = {"", "no indexing"}


@dataclass
class Record:
    findings: str | None = None
    impression: str | None = None
    indication: str | None = None
    mesh: list[str] | None = None  # whole codes; None in a layout that has none
    views: dict[str, str | None] = field(default_factory=dict)  # by image id

    @property
    def tags(self) -> list[str]:
        """The codes' headings without their qualifiers: `Opacity/lung/left` is `opacity`."""
        headings = (" ".join(code.partition("/")[0].lower().split()) for code in self.mesh or ())
        return [heading for heading in dict.fromkeys(headings) if heading not in NOT_TAGS]


def image_id(name: str) -> str:
    """Official `CXR2_IM-0652-1001.png` and Kaggle's `2_IM-0652-1001.dcm.png` are both `2_IM-0652-1001`."""
    return re.sub(r"^CXR|(\.(dcm|png|jpe?g))+$", "", name.strip(), flags=re.IGNORECASE)


def study_id(name: str) -> str:
    """Official `CXR2`, R2Gen's `CXR2_IM-0652` and Kaggle's `2` are all `2`."""
    return image_id(name).partition("_")[0]


def own_ids(name: str) -> tuple[str, str]:
    """What a name from any of the layouts is here, as an image's id and as a study's."""
    return image_id(name), study_id(name)


def mesh_codes(terms: Iterable[str]) -> list[str]:
    return [code for term in terms if (code := " ".join(term.split()))]
