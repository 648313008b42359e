import pytest

from cxr_curriculum.labelling.observations import ABNORMAL
from cxr_curriculum.models.best.coherence import as_bits, claims_of, faults


def findings(*names):
    return as_bits(name in names for name in ABNORMAL)


@pytest.mark.parametrize(
    ("sentence", "stated", "suits"),
    [
        ("the lungs are clear", [], True),
        ("the lungs are clear", ["Cardiomegaly"], True),
        ("the lungs are clear", ["Lung Opacity"], False),
        ("the lungs are well aerated", ["Atelectasis"], False),
        ("the lungs are otherwise clear", ["Lung Opacity"], True),
        ("the lungs are otherwise clear", ["Cardiomegaly"], False),
        ("the lungs are otherwise clear", [], False),
        ("the heart is enlarged", ["Cardiomegaly", "Edema"], True),
        ("the heart is enlarged", [], False),
        ("the cardiomediastinal silhouette is within normal limits", ["Cardiomegaly"], False),
        ("no pleural effusion or pneumothorax", ["Pleural Effusion"], False),
        ("bony structures are intact", ["Fracture"], False),
        ("there are degenerative changes of the spine", [], False),
        ("there are degenerative changes of the spine", ["Cardiomegaly"], False),
        ("possible pneumonia", [], False),
    ],
)
def test_which_sentences_suit_which_findings(sentence, stated, suits):
    assert claims_of(sentence).suits(findings(*stated)) == suits


@pytest.mark.parametrize(
    ("report", "stated", "count"),
    [
        ("the heart is enlarged. the lungs are clear. no focal consolidation", ["Cardiomegaly"], 0),
        ("the lungs are clear", ["Cardiomegaly"], 2),
        ("the heart is enlarged. there is cardiomegaly", ["Cardiomegaly"], 1),
        ("no pneumothorax. no effusion or pneumothorax", [], 1),
        ("bony structures are intact. no acute osseous abnormality", [], 1),
        ("the trachea is midline. the trachea is midline", [], 1),
    ],
)
def test_omissions_and_repetitions_are_faults(report, stated, count):
    assert faults(report.split(". "), findings(*stated)) == count
