"""`images.size` and `images.augment`."""

import numpy as np
import polars as pl
import pytest
import torch

from cxr_curriculum.config.reading import load_config
from cxr_curriculum.curriculum.protocol import Draw
from cxr_curriculum.errors import UserError
from cxr_curriculum.methods.git.method import check_size
from cxr_curriculum.methods.git.vision import CLIP_MEAN, CLIP_STD
from cxr_curriculum.plan.experiments import experiments_of
from tests.methods.git.tiny import CONTEXTS, CPU, REPORTS, VIEWS, our_git

TABLE = pl.DataFrame(
    {
        "id": list("abcd"),
        "context": CONTEXTS,
        "reference": REPORTS,
        "images": VIEWS.tolist(),
        "second_views": [[1, 4]] * 4,
    }
)


def pixels(side):
    return np.random.default_rng(0).integers(0, 256, (6, side, side), dtype=np.uint8)


def test_at_another_size_the_positions_are_interpolated_as_in_transformers(theirs, source):
    model, images = our_git(source, images={"size": 80}), torch.from_numpy(pixels(80))
    rgb = (images[:, None] / 255 - torch.tensor(CLIP_MEAN)[:, None, None]) / torch.tensor(CLIP_STD)[:, None, None]
    expected = theirs.git.image_encoder(rgb, interpolate_pos_encoding=True).last_hidden_state
    assert expected.shape[1] == 26 and model.blueprint.description.endswith("at 80 px")
    assert len(type(model).rebuild(model.describe()).network.vision.positions) == 26
    torch.testing.assert_close(model.network.vision(images), expected, atol=1e-4, rtol=0)


def test_only_training_is_augmented_and_alike_in_any_pieces(source):
    images = {"size": 32, "augment": {"crop": 40, "rotate": 5}, "centre_crop": True}
    examples, draw = our_git(source, images=images).split(TABLE, pixels(40)), Draw(np.arange(4))
    assert np.array_equal(examples.batch(draw.rows, CPU).pixels, pixels(40)[:, 4:36, 4:36])
    rng, again = np.random.default_rng(0), np.random.default_rng(0)
    whole, later = (examples.training_piece(draw, slice(0, 4), CPU, rng) for _ in range(2))
    assert whole.pixels.shape == (8, 32, 32) and not whole.pixels[0].equal(later.pixels[0])
    examples.pass_over(draw, slice(0, 1), again)
    pieces = [examples.training_piece(draw, piece, CPU, again) for piece in (slice(1, 3), slice(3, 4))]
    assert torch.cat([each.pixels[each.views] for each in pieces]).equal(whole.pixels[whole.views[1:]])


def experiment(**keys):
    return experiments_of(load_config({"experiments": {"mine": {"like": "git-mv", **keys}}}))["mine"]


def test_the_plan_hands_the_images_to_a_git_that_reads_pixels():
    mine = experiment(images={"size": 320, "augment": ["rotate"]})
    assert mine.method.blueprint(mine.settings, None).images == mine.images and mine.images.augment.rotate
    check_size(mine.settings)


@pytest.mark.parametrize(
    ("keys", "message"),
    [({"images": {"size": 100}}, "multiple of 16"), ({"small": {"image_size": 320}}, "Set `images.size: 320`")],
)
def test_a_size_that_cannot_be_read_is_refused(keys, message):
    with pytest.raises(UserError, match=message):
        check_size(experiment(**keys).settings)
