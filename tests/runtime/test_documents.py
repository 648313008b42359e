import pytest

from cxr_curriculum.config.parsing import parse_yaml
from cxr_curriculum.errors import UserError
from cxr_curriculum.runtime.documents import MAX_DEPTH, parse_json

LAUGHS = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}, *a{n - 1}]\n" for n in range(1, 30))
CHAIN = "a0: &a0 [x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}]\n" for n in range(1, 99))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("seeds: [0]\ndataset: demo\nseeds: [1]\n", "line 3: `seeds` is given twice, first on line 1"),
        ("cmcl:\n  training: {epochs: 1, 'epochs': 2}\n", "line 2: `epochs` is given twice"),
        ("a: " + "[" * 100_000, "nested more than 50"),
        (CHAIN, "nested more than 50"),
        (LAUGHS, "more than 100,000 values"),
        ("a: &a [*a]", "inside itself"),
        ("a: 1\n b: 2", "line 2, is not valid YAML"),
    ],
    ids=lambda value: value[:20],
)
def test_yaml_that_is_ambiguous_or_unbounded_is_refused(text, message):
    with pytest.raises(UserError, match=f"config.yaml.*{message}"):
        parse_yaml(text, "config.yaml")


def test_aliases_merges_and_a_value_like_a_key_are_ordinary_yaml():
    text = "a: &a {x: x, y: 1}\nb: {<<: *a, y: 2}\nc: [x, x]\n"
    assert parse_yaml(text, "") == {"a": {"x": "x", "y": 1}, "b": {"x": "x", "y": 2}, "c": ["x", "x"]}


@pytest.mark.parametrize("parse", [parse_json, parse_yaml])
def test_the_limit_on_depth_is_exact(parse):
    assert parse("[" * MAX_DEPTH + "]" * MAX_DEPTH, "file")
    for depth in (MAX_DEPTH + 1, 100_000):
        with pytest.raises(UserError, match="file is nested"):
            parse("[" * depth + "]" * depth, "file")
