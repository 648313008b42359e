"""`model.reads: head`, on grids that show two findings."""

import pytest

from cxr_curriculum.errors import UserError
from cxr_curriculum.methods.findings.head import stated_findings
from tests.building import WORK, Builder, write_array, write_dataset
from tests.methods.findings.test_told import FACTS, SPLITS, TRAINING, report

READING = {"like": "cnn_hlstm", "model": {"reads": "head", "width": 32}, "examples": {"images": "single"}}


def test_it_writes_what_the_grids_show_without_pooled_features_or_statements(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_dataset(SPLITS, [report(*row) for row in FACTS.tolist()], views=["PA"])
    (WORK / "encoder/embeddings.npy").unlink()
    write_array(FACTS[:, None].astype("float16"), WORK / "encoder/grids.npy")
    builder = Builder(experiments={"reading": READING | {"training": TRAINING}})
    written = builder.predictions("reading")
    assert (stated_findings(written["prediction"])[:, [1, 9]] == FACTS[-12:]).all()
    assert builder.model("reading").statements is None


@pytest.mark.parametrize(
    ("keys", "message"),
    [({"findings": "prompt"}, "two uses of one head"), ({"encoder": {"train": "all"}}, "would do nothing")],
)
def test_what_cannot_go_with_it_is_refused(keys, message):
    with pytest.raises(UserError, match=message):
        Builder(experiments={"reading": READING | keys})
