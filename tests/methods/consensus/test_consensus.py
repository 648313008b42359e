import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cxr_curriculum.evaluation.overlap.bleu import bleu_counts, corpus_bleu
from cxr_curriculum.evaluation.overlap.rouge import COCO_BETA, rouge_l
from cxr_curriculum.methods.consensus.candidates import PseudoReferences

TEXTS = st.lists(st.sampled_from([4, 5, 300, 70_000]), min_size=1, max_size=90).map(tuple)


@given(st.lists(TEXTS, min_size=4, max_size=4), TEXTS)
def test_the_expected_score_is_the_scorers_over_the_pseudo_references(references, candidate):
    """Two styles, the first three times as likely."""
    sampled, mixture = PseudoReferences(references, styles=2), np.array([0.75, 0.25])
    weights = np.repeat(mixture, 2) / 2
    bleu = corpus_bleu(weights @ [bleu_counts(reference, candidate) for reference in references], coco=True)[-1]
    rouge = weights @ [rouge_l(reference, candidate, COCO_BETA) for reference in references]
    expected = sampled.agreement([candidate]).expected(mixture, sampled.style_lengths @ mixture)
    assert expected.item() == pytest.approx(bleu + rouge, abs=1e-4)
