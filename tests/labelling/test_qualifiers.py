import re

import pytest

from cxr_curriculum.data.observations import ABNORMAL
from cxr_curriculum.data.text.words import r2gen_tokens
from cxr_curriculum.labelling.rules import report_details
from cxr_curriculum.labelling.rules.qualifiers import SEVERITY_NAMES, SIDE_NAMES

WORDINGS = {
    "There is a large right pleural effusion.": "Effusion right severe",
    "Left-sided pneumothorax, moderate in size.": "Pneumothorax left moderate",
    "The effusion on the left is small.": "Effusion left mild",
    "Small to moderate bilateral effusions.": "Effusion both moderate",
    "Small left and large right pleural effusions.": "Effusion both severe",
    "Small pleural effusions.": "Effusion both mild",
    "Effusions, left greater than right.": "Effusion both",
    "Small left effusion. Moderate right effusion.": "Effusion both moderate",
    "Left effusion, no right effusion.": "Effusion left",
    "Effusion on the left, none on the right.": "Effusion left",
    "The right effusion has resolved. A small left effusion remains.": "Effusion left mild",
    "No right pneumothorax, small left effusion.": "Effusion left mild",
    "Left effusion and right pneumothorax.": "Pneumothorax right; Effusion left",
    "Large left effusion and mild edema.": "Edema mild; Effusion left severe",
    "Right effusion and a nodule.": "Effusion right",
    "The left effusion is slightly larger.": "Effusion left",
    "Small left effusion with shift of the heart to the right.": "Effusion left mild",
    "Left basilar opacity, consistent with atelectasis.": "Opacity left; Atelectasis left",
    "Consolidation and atelectasis in the right lower lobe.": "Consolidation right; Atelectasis right",
    "Mild atelectasis or scarring in the lingula.": "Opacity left mild",
    "Bibasilar atelectasis.": "Atelectasis both",
    "RLL pneumonia.": "Pneumonia right",
    "Opacities in the left base and right midlung.": "Opacity both",
    "Left PICC with its tip in the right atrium.": "Devices left",
    "Catheter tip in the right atrium.": "",
    "Large bore right chest tube.": "Devices right",
    "Old left rib fractures.": "Fracture left",
    "The heart is mildly to moderately enlarged.": "Cardiomegaly moderate",
    "Marked enlargement of the cardiac silhouette.": "Cardiomegaly severe",
    "The heart is large.": "",
    "Mildly tortuous aorta and enlarged heart.": "",
    "Possible small left effusion. No large right pneumothorax. History of left pneumonia.": "",
    "PLEURA:\nSMALL LEFT EFFUSION\nNO RIGHT PNEUMOTHORAX": "Effusion left mild",
    "Right pneumothorax: small.": "Pneumothorax right mild",
    "Pleural effusion: small, left.": "Effusion left mild",
    "Right lung: mild atelectasis.": "Atelectasis right mild",
}


def stated(text):
    findings = zip(ABNORMAL, *report_details(text), strict=True)
    return "; ".join(
        " ".join(filter(None, [name.split()[-1], SIDE_NAMES.get(side), SEVERITY_NAMES.get(severity)]))
        for name, side, severity in findings
        if side or severity
    )


@pytest.mark.parametrize("text", WORDINGS)
def test_each_finding_gets_its_own_side_and_severity(text):
    assert stated(text) == WORDINGS[text]


@pytest.mark.parametrize("text", [text for text in WORDINGS if not re.search("[:-]|, none", text)])
def test_they_survive_a_models_spelling_which_has_no_commas(text):
    assert stated(" ".join(r2gen_tokens(text))) == WORDINGS[text]
