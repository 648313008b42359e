"""docs/settings.md and config.schema.json, which tools/settings_reference.py generates."""

import json
import re

import pytest
import yaml
from jsonschema import Draft7Validator

from cxr_curriculum.commands.init import init
from cxr_curriculum.config.parsing import read_settings
from cxr_curriculum.plan.experiments import _OWN_KEYS
from cxr_curriculum.plan.shipped import PAPERS
from cxr_curriculum.runtime.schema import Section, merged
from tools.settings_reference import PROJECT, ExperimentKeys, generated_files, schema_of

SCHEMA = json.loads((PROJECT / "config.schema.json").read_text(encoding="utf-8"))


def faults(config):
    return [error.json_path for error in Draft7Validator(SCHEMA).iter_errors(config)]


def test_every_key_has_a_meaning_and_the_generated_files_are_current():
    Draft7Validator.check_schema(SCHEMA)
    stale = [path.name for path, content in generated_files().items() if path.read_text(encoding="utf-8") != content]
    assert not stale, "Run: python -m tools.settings_reference"
    assert set(ExperimentKeys.model_fields) == set(_OWN_KEYS)


class Unexplained(Section):
    explained: int = 1  # has a meaning
    silent: int = 2


def test_a_key_without_a_meaning_is_refused():
    with pytest.raises(LookupError, match=r"Unexplained\.silent"):
        schema_of(Unexplained)


def test_the_schema_accepts_the_presets_the_papers_and_config_yaml():
    for path in [PROJECT / "config.yaml", *PROJECT.glob("presets/*.yaml"), *PAPERS.glob("*.yaml")]:
        assert not faults(read_settings(path)), path.name
    shown = (PROJECT / "config.yaml").read_text().partition("# ---")[2].partition("\n")[2]
    assert not faults(yaml.safe_load(re.sub(r"^# ?", "", shown, flags=re.M)))


def test_the_schema_accepts_every_example_of_the_docs():
    examples = 0
    for page in [PROJECT / "README.md", *PROJECT.glob("docs/*.md")]:
        config = {}  # a page's blocks add up to one config.yaml
        for block in re.findall(r"```yaml\n(.*?)```", page.read_text(encoding="utf-8"), re.S):
            config = merged(config, yaml.safe_load(block))
            examples += 1
            assert not faults(config), block
    assert examples > 10


@pytest.mark.parametrize(
    ("text", "key"),
    [
        ("seeds: 0,1", "seeds"),
        ("cmcl: {training: {epochs: 3}}", "epochs"),
        ("cmcl: {difficulty: {normal_words: [no, clear]}}", "normal_words"),
        ("git: {curriculum: {bins: 5}}", "bins"),
        ("vlm: {views: mv, lora: {targets: q_proj}}", "targets"),
        ("datasets: {ours: {layout: folder, columns: {report: Text, split: null}}}", "report"),
        ("datasets: {mimic_cxr: {subset: p10}}", "subset"),
        ("experiments: {a: {model: {name: nic, width: 8}, curriculum: cmcl}}", "width"),
        ("experiments: {a: {model: git, views: sv, training.epochs: 3}}", "epochs"),
        ("experiments: {a: {model: vlm, views: 1, processor.size.longest_edge: 64, training: null}}", "processor"),
        ("experiments: {a: {like: b, duration: 5, curriculum: {schedule.power: 3, pacing: null}}}", "power"),
        ("experiments: {a: {like: b, grid: {model: [nic], training.learning_rate: [0.1]}}}", "learning_rate"),
        ("tables: {t: {rows: [a, {system: b, against: a}], metrics: bleu4}}", "against"),
        ("extensions: {metrics: {m: 'a:b', n: {path: 'a:b', device: gpu}}, difficulties: {d: 'a:b'}}", "device"),
    ],
)
def test_the_schema_accepts_shorthands_and_catches_a_misspelt_key(text, key):
    assert not faults(yaml.safe_load(text))
    assert faults(yaml.safe_load(text.replace(key, f"{key}x")))


def test_a_new_project_has_the_schema_that_its_config_names(tmp_path):
    init(tmp_path)
    named = re.match(r"# yaml-language-server: \$schema=(\S+)", (tmp_path / "config.yaml").read_text())[1]
    assert json.loads((tmp_path / named).read_text(encoding="utf-8")) == SCHEMA
