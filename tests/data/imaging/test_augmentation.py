import numpy as np
import pytest
import torch
from pydantic import ValidationError

from cxr_curriculum.data.imaging.augmentation import augmented, draw_chances, framed
from cxr_curriculum.data.imaging.resize import squash
from cxr_curriculum.data.imaging.settings import AugmentSettings, ImageSettings

CPU = torch.device("cpu")
NOISE = np.random.default_rng(0).integers(60, 160, (40, 48), dtype=np.uint8)


def changed(image, augment, count=60):
    chances = draw_chances(np.random.default_rng(0), count)
    return augmented([image] * count, chances, ImageSettings(size=32, augment=augment), 32, CPU).numpy()


@pytest.mark.parametrize(
    "typed", [["crop", "rotate"], "crop, rotate", {"crop": True, "rotate": 5}, ["crop", {"rotate": "5"}]]
)
def test_every_spelling_gives_the_same_changes(typed):
    assert ImageSettings(augment=typed).augment == AugmentSettings(crop=True, rotate=5)


@pytest.mark.parametrize("typed", [[], None, False, "none", {}])
def test_no_changes_are_the_default(typed):
    assert ImageSettings(augment=typed) == ImageSettings()
    assert not ImageSettings(augment=typed).augment


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"augment": ["mirror"]}, "mirror"),
        ({"size": 384, "augment": {"crop": 256}}, "cannot be smaller"),
        ({"centre_crop": True}, "goes with `augment.crop`"),
        ({"size": 100_000}, "2048"),
    ],
)
def test_mistakes_are_refused(keys, cause):
    with pytest.raises(ValidationError, match=cause):
        ImageSettings(**keys)


@pytest.mark.parametrize(
    ("keys", "stored"),
    [
        ({}, 224),
        ({"size": 112, "augment": ["crop"]}, 224),
        ({"augment": ["crop"]}, 256),
        ({"size": 384}, 384),
        ({"size": 384, "augment": {"crop": 448}}, 448),
    ],
)
def test_stored_pixels_are_never_smaller_than_what_is_cut_from_them(keys, stored):
    assert ImageSettings(**keys).stored_size() == stored


def test_crops_keep_the_aspect_and_reach_every_place():
    windows = {NOISE[top:, left:][:32, :32].tobytes(): (top, left) for top in range(9) for left in range(17)}
    tops, lefts = zip(*(windows[crop.tobytes()] for crop in changed(NOISE, {"crop": 40}, 200)), strict=True)
    assert (set(tops), set(lefts)) == (set(range(9)), set(range(17)))


def test_outside_training_an_image_is_whole_unless_the_middle_is_asked_for():
    keys = {"augment": {"crop": 40}, "size": 32}
    assert np.array_equal(framed([NOISE], ImageSettings(**keys), 32)[0], squash(NOISE, 32))
    assert np.array_equal(framed([NOISE], ImageSettings(**keys, centre_crop=True), 32)[0], NOISE[4:36, 8:40])


def test_left_and_right_are_swapped_only_on_request():
    image = np.repeat(np.array([[200] * 16 + [50] * 16], np.uint8), 32, 0)

    def swapped(augment):
        shown = changed(image, augment)
        return (shown[:, :, :16].mean((1, 2)) < shown[:, :, 16:].mean((1, 2))).mean()

    assert swapped(["crop", "rotate", "brightness", "contrast"]) == 0
    assert 0.3 < swapped(["flip"]) < 0.7


def test_amounts_bound_the_changes():
    square = NOISE[:32, :32]
    brighter = changed(square, {"brightness": 0.3}).mean((1, 2)) / square.mean()
    starker = changed(square, {"contrast": 0.3})
    for factors in (brighter, starker.std((1, 2)) / square.std()):
        assert (factors.min(), factors.max()) == pytest.approx((0.7, 1.3), abs=0.03)
    assert starker.mean((1, 2)) == pytest.approx(square.mean(), abs=0.2)

    line = np.zeros((32, 32), np.uint8)
    line[15:17] = 255
    left, right = (np.arange(32) @ each.T / each.sum(1) for each in changed(line, {"rotate": 20}).T[[5, 26]].mT)
    angles = np.degrees(np.arctan((right - left) / 21))
    assert (angles.min(), angles.max()) == pytest.approx((-20, 20), abs=2)


def test_an_image_is_changed_alike_in_any_piece_of_a_batch():
    settings, rng = ImageSettings(augment=list(AugmentSettings.model_fields)), np.random.default_rng(0)
    parts = [augmented([NOISE] * count, draw_chances(rng, count), settings, 32, CPU) for count in (1, 4)]
    whole = augmented([NOISE] * 5, draw_chances(np.random.default_rng(0), 5), settings, 32, CPU)
    assert torch.equal(torch.cat(parts), whole)
    assert len({image.numpy().tobytes() for image in whole}) == 5
