import pytest

from cxr_curriculum.labelling.rules.comparisons import compares

COMPARING = [
    "Stable cardiomegaly.",
    "the lungs remain clear",
    "No significant change.",
    "The effusion has slightly increased.",
    "Similar to prior.",
    "Smaller than on the previous examination.",
    "The tube has been removed.",
    "There is a NEW nodule.",
    "Again seen is a granuloma.",
]
OTHERS = [
    "The lungs are clear.",
    "Degenerative changes of the spine.",
    "No acute changes.",
    "Sequelae from prior granulomatous disease.",
    "Increased interstitial markings.",
    "No prior studies are available for comparison.",
    "Comparison with prior films would help.",
    "Recommend follow-up to document stable size.",
    "The left hilum is dense compared to the right.",
    "The spine is unstable.",
]


@pytest.mark.parametrize("sentence", COMPARING + OTHERS)
def test_a_comparison_needs_an_earlier_study(sentence):
    assert compares(sentence) == (sentence in COMPARING)
