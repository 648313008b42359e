"""How large the images are that a model sees, and how they are varied in training."""

from collections.abc import Mapping
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, model_validator

from cxr_curriculum.data.imaging.size import STORED_SIZE
from cxr_curriculum.runtime.schema import Section, listed

Side = Annotated[int, Field(ge=32, le=2048)]
CROP_MARGIN = 8 / 7  # 256 for 224, as on ImageNet
FLIP_WARNING = "`images.augment` flips images but not their reports, so the model cannot learn left from right."


def _true_is(amount: float) -> BeforeValidator:
    return BeforeValidator(lambda value: amount if value is True else value)


def by_name(changes: Any) -> Any:
    """A list such as `[crop, {rotate: 10}]` as a mapping, in which all that the list leaves out is off."""
    if not isinstance(changes := [] if changes in (None, False, "none") else listed(changes), list | tuple):
        return changes
    named = dict.fromkeys(AugmentSettings.model_fields, False)
    for change in changes:
        named |= change if isinstance(change, Mapping) else {str(change): True}
    return named


class AugmentSettings(Section):
    """Each is drawn anew whenever training shows an image. A list of these names takes their usual amounts."""

    crop: bool | Side = False  # resize the shorter side to this, and cut out `size` at random; true is 8/7 of `size`
    rotate: Annotated[float, Field(ge=0, le=180), _true_is(5)] = 0  # turn by up to so many degrees; true is 5
    brightness: Annotated[float, Field(ge=0, lt=1), _true_is(0.2)] = 0  # scale it by up to 1 ± this; true is 0.2
    contrast: Annotated[float, Field(ge=0, lt=1), _true_is(0.2)] = 0  # scale it by up to 1 ± this; true is 0.2
    flip: bool = False  # mirror half of the images, but not their reports' left and right

    def __bool__(self) -> bool:
        return any(value for _, value in self)


class ImageSettings(Section):
    size: Side | None = None  # the side of the square that the model sees, in pixels; null is its encoder's own
    augment: Annotated[AugmentSettings, BeforeValidator(by_name)] = AugmentSettings()  # random changes in training
    centre_crop: bool = False  # with `augment.crop`: validate and test on the middle crop, and not on the whole image

    def side_before_crop(self, own_size: int = STORED_SIZE) -> int:
        """The shorter side that a crop is cut from, or else the size. `own_size` stands in for a `size` of null."""
        size, crop = self.size or own_size, self.augment.crop
        return round(size * CROP_MARGIN) if crop is True else max(size, crop)

    def stored_size(self, own_size: int = STORED_SIZE) -> int:
        """The shorter side of the stored pixels that are read. All smaller sizes are shrunk from the usual copy."""
        return max(STORED_SIZE, self.side_before_crop(own_size))

    @model_validator(mode="after")
    def _crop_fits(self) -> Self:
        crop = self.augment.crop
        if self.centre_crop and not crop:
            raise ValueError("`centre_crop` goes with `augment.crop`; set both, or neither")
        if not isinstance(crop, bool) and crop < (self.size or STORED_SIZE):
            raise ValueError(
                f"`augment.crop` is the side that a crop of {self.size or STORED_SIZE} pixels is cut from, and cannot "
                "be smaller; raise it, or set a smaller `size`"
            )
        return self
