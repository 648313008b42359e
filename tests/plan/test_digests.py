import pytest

from cxr_curriculum.plan import digests

FILES = {
    "script.py": "import mine.model\n",
    "mine/__init__.py": "from .model import Model\n",
    "mine/model.py": '"""A model."""\nfrom . import sizes\nfrom .layers import WIDTH\n',
    "mine/layers.py": "WIDTH = 1\n",
    "mine/sizes.py": "DEPTH = 1\n",
    "mine/unused.py": "OTHER = 1\n",
}


@pytest.mark.parametrize(
    ("file", "old", "new", "changes"),
    [
        ("mine/layers.py", "1", "2", True),
        ("mine/sizes.py", "1", "2", True),
        ("mine/__init__.py", "Model", "Other as Model", True),
        ("mine/unused.py", "1", "2", False),
        ("mine/model.py", "A model", "Reworded", False),
        ("mine/layers.py", "= 1", "=   (1)  # spaced out", False),
    ],
)
def test_a_digest_follows_the_code_that_is_imported(tmp_path, monkeypatch, file, old, new, changes):
    found = []
    for number, files in enumerate([FILES, FILES | {file: FILES[file].replace(old, new)}]):
        (tmp_path / f"{number}/mine").mkdir(parents=True)
        monkeypatch.chdir(tmp_path / str(number))
        for name, text in files.items():
            (tmp_path / str(number) / name).write_text(text)
        found.append(digests.code_digest(tmp_path / f"{number}/script.py", ("mine",)))
    assert (found[0] != found[1]) == changes
