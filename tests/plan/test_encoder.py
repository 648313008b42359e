import pytest

from cxr_curriculum.config.reading import load_config
from cxr_curriculum.data.observations import OBSERVATIONS
from cxr_curriculum.errors import UserError
from cxr_curriculum.plan.encoder import check_chexpert, check_encoder, describe_backbone, head_file, tuned_backbone
from tests.encoder.tiny_resnet import save_tiny_resnet


def configured(**encoder):
    return load_config({"encoder": encoder})


@pytest.mark.parametrize(
    ("source", "depth", "backbone", "head", "description"),
    [
        ("own", "head", [], "demo/demo/encoder", "resnet-50, frozen"),
        ("chexpert", "head", [], "chexpert/demo/encoder", "resnet-50, frozen"),
        (
            "chexpert",
            "all",
            ["results/chexpert/demo/encoder/tuned/backbone.safetensors"],
            "chexpert/demo/encoder/tuned",
            "resnet-50, all layers tuned on CheXpert",
        ),
        (
            "own",
            "last_stage",
            ["results/demo/demo/encoder/tuned/backbone.safetensors"],
            "demo/demo/encoder/tuned",
            "resnet-50, last stage tuned on own labels",
        ),
    ],
)
def test_where_each_encoder_comes_from(source, depth, backbone, head, description):
    config = configured(source=source, depth=depth)
    assert tuned_backbone(config, "demo", "") == backbone
    assert head_file(config, "demo", "") == f"results/{head}/head.safetensors"
    assert describe_backbone(config.encoder) == description


def test_without_chexpert_the_alternatives_are_named(tmp_path):
    for place in ({}, {"data_dir": tmp_path}):
        with pytest.raises(UserError, match=r"CheXpert.*`own`.*`checkpoint`"):
            check_chexpert(load_config({"dataset": "iu_xray", **place}))


def check(**encoder):
    config = configured(**encoder)
    return check_encoder(config, "")


def test_missing_unusual_and_half_written_weights_are_refused(tmp_path):
    with pytest.raises(UserError, match=r"holds no model\.safetensors"):
        check(weights=str(tmp_path))
    weights = save_tiny_resnet(tmp_path) / "model.safetensors"
    assert check(weights=str(tmp_path)) is None
    (tmp_path / "config.json").write_text('{"downsample_in_bottleneck": true}')
    with pytest.raises(UserError, match="downsample_in_bottleneck"):
        check(weights=str(tmp_path))
    weights.write_bytes(weights.read_bytes()[:-100])
    with pytest.raises(UserError, match="not a complete weights file"):
        check(weights=str(tmp_path))


def test_a_checkpoint_needs_its_source_its_file_and_every_observation(tmp_path):
    with pytest.raises(UserError, match="source: checkpoint"):
        configured(source="checkpoint")
    mine = {"weights": str(save_tiny_resnet(tmp_path)), "labels": OBSERVATIONS}
    assert check(source="checkpoint", checkpoint=mine) is None
    for change, message in [
        ({"weights": "mine.pt"}, r"mine\.pt does not exist"),
        ({"labels": [*OBSERVATIONS[:-1], "Hernia"]}, "does not for: No Finding"),
        ({"labels": [*OBSERVATIONS, "Hernia"]}, "has 14 outputs"),
        ({"mean": [0.5, 0.5]}, "takes 3 colour channel"),
    ]:
        with pytest.raises(UserError, match=message):
            check(source="checkpoint", checkpoint=mine | change)


def test_chexpert_never_teaches_the_dataset_whose_held_out_images_it_holds():
    assert load_config({"dataset": "chexpert_plus"}).encoder.source == "own"
    beside = load_config({"dataset": "mimic_cxr", "compare_datasets": ["chexpert_plus"]})
    assert head_file(beside, "mimic_cxr", "").startswith("results/chexpert/")
    assert head_file(beside, "chexpert_plus", "").startswith("results/chexpert_plus/")
