import pytest

from cxr_curriculum.data.observations import ABNORMAL
from cxr_curriculum.methods.consensus.sentences import PLAIN_NORMAL, SentencePool, repetitions
from cxr_curriculum.methods.findings.claims import as_bits, claims_of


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
        ("no focal airspace disease", ["Consolidation"], False),
        ("the lungs are clear and the heart is enlarged", ["Cardiomegaly", "Lung Opacity"], False),
        ("no pneumothorax pleural effusion or pneumothorax", [], False),
        ("there is a pleural effusion", ["Pleural Effusion"], True),
        ("there is a left pleural effusion", ["Pleural Effusion"], False),
        ("there are pleural effusions", ["Pleural Effusion"], False),
        ("there is an opacity in the lung base", ["Lung Opacity"], False),
        ("the heart is mildly enlarged", ["Cardiomegaly"], False),
        ("stable cardiomegaly", ["Cardiomegaly"], False),
        ("there is a picc", ["Support Devices"], False),
        ("the lungs are mildly hypoinflated", [], False),
        ("the right lung is clear", [], False),
        ("the lungs remain clear", [], False),
        ("the lungs are clear bilaterally", [], True),
        ("no pneumothorax or large pleural effusion", [], True),
    ],
)
def test_which_sentences_suit_which_findings(sentence, stated, suits):
    assert claims_of(sentence).suits(findings(*stated)) == suits


@pytest.mark.parametrize(
    ("report", "count"),
    [
        ("the heart is enlarged. the lungs are clear. no focal consolidation", 0),
        ("the heart is enlarged. there is cardiomegaly", 1),
        ("no pneumothorax. no effusion or pneumothorax", 1),
        ("bony structures are intact. no acute osseous abnormality", 1),
        ("the trachea is midline. the trachea is midline", 1),
    ],
)
def test_a_subject_comes_up_once(report, count):
    assert repetitions(report.split(". ")) == count


@pytest.mark.parametrize("name", ABNORMAL)
def test_a_finding_that_no_draft_states_is_still_reported(name):
    draft = ("the trachea is midline", "there is scoliosis")
    kept, added = SentencePool([draft], findings(name)).repaired(draft)
    assert kept == draft[0] and claims_of(added).stated == findings(name) and claims_of(added).suits(findings(name))


def test_drafts_without_a_usable_sentence_give_a_plain_report():
    assert SentencePool([("there is scoliosis",)], 0).repaired(("there is scoliosis",)) == (PLAIN_NORMAL,)
