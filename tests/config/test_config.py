import re

import pytest
import yaml

from cxr_curriculum.config.reading import load_config, project_config
from cxr_curriculum.errors import UserError
from cxr_curriculum.installation import PROJECT

IU = {"dataset": "iu_xray", "data_dir": "data"}


def test_the_preset_follows_the_dataset():
    assert (load_config({}).preset, load_config({"preset": None} | IU).preset) == ("demo", "paper")
    assert load_config(IU).seeds == (0, 1, 2)


def test_a_users_value_beats_the_presets_and_leaves_its_neighbours():
    preset = load_config(IU | {"preset": "cpu"}).cmcl.training
    own = load_config(IU | {"preset": "cpu", "cmcl": {"training": {"epochs": "7"}}}).cmcl.training
    assert own == preset.model_copy(update={"epochs": 7})


@pytest.mark.parametrize(("given", "seeds"), [(3, (3,)), ("1, 2", (1, 2)), (["4", "5"], (4, 5))])
def test_seeds_as_typed_on_the_command_line(given, seeds):
    assert load_config({"seeds": given}).seeds == seeds


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"cmcl": {"training": {"epoch": 3}}}, "`cmcl.training.epoch` is not a setting. Did you mean `epochs`?"),
        (
            {"datasets": {"iu_xray": {"frozn": True}}},
            "`datasets.iu_xray.frozn` is not a setting. Did you mean `frozen`?",
        ),
        ({"cmcl": {"training": {"epochs": 0}}}, "`cmcl.training.epochs`: Input should be greater than 0"),
        ({"data_dir": "data"}, "`dataset` is the generated demo"),
        ({"dataset": "padchest"}, "Choose from demo, iu_xray, mimic_cxr"),
        ({"data_dir": "data", "compare_datasets": "iu_xray"}, "`dataset` is the generated demo"),
        ({"data_dir": "~nobody-of-this-name/data"}, "unknown user"),
        ({"datasets": {"ours": {"root": "a"}}}, "`datasets.ours` needs a `layout`"),
        ({"datasets": {"demo": {"section_headers": {"finding": ["Befund"]}}}}, "'findings', 'impression'"),
        ({"cmcl.duration": 5}, "must be written nested"),
        (
            {"cmcl": {"schedule": {"power": 1}}, "curriculum": {"schedule": {"power": 3}}},
            "`curriculum.schedule.power` is 3 and `cmcl.schedule.power` is 1",
        ),
        ({"git": {"curriculum": {"bins": 2}}, "curriculum": {"bins": 3}}, "`git.curriculum.bins` is 2"),
        ({"git": {"curriculum": "length"}}, "`git.curriculum` takes keys"),
        ({"preset": "gpu"}, "gpu is neither a preset nor a file. Did you mean `cpu`?"),
        ({"seeds": [1, 1]}, "repeats a seed"),
        ({"cmcl": {"difficulty": {"normal_words": ["within normal limits"]}}}, "one alphabetic word"),
        ({"extensions": {"difficulties": {"d1": {"file": "a.csv"}}}}, "`d1` is taken"),
        ({"extensions": {"models": {"git": {"path": "a:B"}}}}, "`git` is taken"),
    ],
)
def test_mistakes_are_named(given, message):
    with pytest.raises(UserError, match=re.escape(message)):
        load_config(given)


@pytest.mark.parametrize(("lower", "upper"), [("cmcl", "curriculum"), ("curriculum", "cmcl")])
def test_the_later_layer_wins_under_either_name_of_a_curriculum_setting(lower, upper, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine.yaml").write_text(f"{upper}: {{fuse: raw, schedule: {{power: 3, batching: false}}}}")
    (tmp_path / "config.yaml").write_text(f"preset: mine.yaml\n{lower}: {{duration: 5, schedule: {{power: 4}}}}")
    curriculum = project_config([f"{upper}={{duration: null}}", "git={curriculum: {bins: 2}}"]).curriculum
    assert (curriculum.fuse, curriculum.schedule.power, curriculum.schedule.batching) == ("raw", 4, False)
    assert (curriculum.duration, curriculum.bins) == (None, 2)


def test_a_bare_no_in_yaml_is_the_word():
    given = yaml.safe_load("cmcl: {difficulty: {normal_words: [no, Normal]}}")
    assert load_config(given).curriculum.difficulty.normal_words == ("no", "normal")


def test_the_values_commented_out_in_config_yaml_are_the_papers():
    text = (PROJECT / "config.yaml").read_text().partition("# ---")[2].partition("\n")[2]
    shown = yaml.safe_load(re.sub(r"^# ?", "", text, flags=re.MULTILINE))
    assert "cmcl" in shown
    assert load_config(shown | IU) == load_config(IU)
