"""Reports in other scripts score as English ones do."""

import unicodedata
from typing import get_args

import pytest

from cxr_curriculum.data.text.words import r2gen_tokens
from cxr_curriculum.evaluation.overlap.protocols import tokenise
from cxr_curriculum.evaluation.report_counts import report_counts
from cxr_curriculum.evaluation.requirements import has_java
from cxr_curriculum.evaluation.settings import Protocol
from cxr_curriculum.evaluation.tally import tally

OPPOSITES = [
    ("心影不大，右上肺见8mm结节。", "心影不大，右上肺8mm结节已消失。"),
    ("右胸水を認める。", "右胸水を認めない。"),
    ("우측 폐에 작은 8mm결절이 보임.", "우측 폐에 작은 8mm종괴가 보임."),
    ("พบน้ำในช่องปอด", "ไม่พบน้ำในช่องปอด"),
    ("Тень сердца не расширена, лёгкие чистые.", "Тень сердца резко расширена, лёгкие чистые."),
    ("Η καρδιά είναι φυσιολογική σήμερα.", "Η καρδιά είναι διογκωμένη σήμερα."),
    ("يوجد انصباب جنبي في اليسار.", "لا يوجد انصباب جنبي في اليسار."),
    ("बाएं फेफड़े में द्रव कम है।", "बाएं फेफड़े में द्रव कमी है।"),
    ("Phổi trái có mờ nhẹ.", "Phổi trái có mỡ nhẹ."),
]


@pytest.mark.parametrize("protocol", get_args(Protocol))
def test_the_same_report_scores_1_and_its_opposite_less(protocol):
    if protocol == "coco" and not has_java():
        pytest.skip("needs Java")
    references, opposites = map(list, zip(*OPPOSITES, strict=True))
    same = [unicodedata.normalize("NFD", text) for text in references]
    counts = report_counts(references * 2, same + opposites, protocol, meteor=False)
    for row, reference in enumerate(references):
        right, wrong = (tally(counts[at], protocol).overall() for at in (row, row + len(references)))
        assert (right["bleu4"], right["rouge_l"]) == pytest.approx((1, 1)), reference
        assert 0.5 < wrong["bleu1"] < 0.99 and 0.5 < wrong["rouge_l"] < 0.99, reference


def test_verbatim_keeps_the_words_of_segmented_chinese():
    assert tokenise(["心影 不大 。"], "verbatim") == [("心影", "不大", "。")]


def test_english_with_a_few_other_signs_keeps_r2gens_tokens():
    text = "The patient’s 5µm ﬁbre — naïve, 45° to T12, 2 cm². No œdema…"
    assert tokenise([text], "r2gen") == [tuple(r2gen_tokens(text))]
