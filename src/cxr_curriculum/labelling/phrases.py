"""The phrases that mention each observation."""

from cxr_curriculum.labelling.patterns import any_of

MENTIONS = {
    "Enlarged Cardiomediastinum": any_of(
        "mediastinal (?:widening|enlargement|mass|masses|prominence|(?:lymph)?adenopathy)",
        "(?:mass|opacity|convexity) (?:* ){0,6}?(?:in|within) the ~ mediastinum",
    ),
    "Cardiomegaly": any_of("cardiomegaly", "(?:cardiac|heart) enlargement"),
    "Lung Opacity": any_of(
        "(?<!nodular )(?:opacit*|opacifi*)",
        "infiltrat*",
        "air ?space ~ (?:disease|process)",
        "(?<!pleural )(?<!thickening )scar(?:s|ring|red)?",
        "(?:interstitial|reticular|reticulonodular) (?:lung )?(?:markings?|pattern|changes?|abnormalit*|disease)",
        "(?:increased|prominent|coarse*) ~ markings",
        "(?:increased|increasing|patchy|hazy) densit*",
    ),
    "Lung Lesion": any_of(
        "nodules?",
        "nodular ~ (?:densit*|opacit*)",
        "nodularity",
        "mass(?:es|like)?",
        "(?:cavitary|lung|pulmonary|spiculated) lesions?",
        "*carcinomas?|neoplasms?|tumou?rs?",
    ),
    "Edema": any_of("o?edema", "(?:heart|cardiac) failure|chf", "(?:fluid|volume) overload"),
    "Consolidation": any_of("consolidat*"),
    "Pneumonia": any_of("(?:broncho)?pneumonias?", "infections?|infectious"),
    "Atelectasis": any_of("atelecta*", "collapsed?"),
    "Pneumothorax": any_of("(?:hydro|ha?emo)?pneumothora*", "pleural air"),
    "Pleural Effusion": any_of(
        "effusions?", "pleural fluid", "fluid ~ (?:fissure|pleural space)", "hydro(?:pneumo)?thorax"
    ),
    "Pleural Other": any_of(
        "pleural ~ thickening",
        "(?:pleural|pleural parenchymal|pleuroparenchymal) scar*",
        "fibrosis|fibrothorax",
    ),
    "Fracture": any_of("fracture[sd]?"),
    "Support Devices": any_of(
        "catheters?|cannulas?|picc|(?:medi)?port|portacath|swan ganz",
        "(?:central|venous|jugular|subclavian|ij|arterial|dialysis) lines?|support lines",
        "tubes?|ett|ngt|tracheostomy|drains?|pigtail",
        "pace(?:maker|r)s?|defibrillators?|a?icd|pacing|(?:neuro)?stimulators?",
        "(?:atrial|ventricular) leads?",
        "(?:support|monitoring|assist|cardiac) ~ devices?|balloon pump",
    ),
}

# Signs that raise the question of an observation without establishing it.
HINTS = {"Edema": any_of("(?:vascular|pulmonary|venous) congestion")}

# Phrases that hold a mention's words but mean something else.
LOOK_ALIKES = any_of(
    "(?:pericardial|joint) effusions?",
    "mass effect",
    "soft tissue o?edema",
    "vertebral ~ collapse|collapse of ~ vertebra*",
    "granulomatous infection",
)

# Abnormalities outside the 13 observations. They have no column, but they rule out No Finding.
OTHER_ABNORMALITIES = any_of(
    "emphysem*|copd|hyper(?:inflat|expan)*|bulla*|bronchiectasis",
    "granuloma*|calcifi*|*adenopathy|metasta*",
    "hernia|eventration|elevat*|blunt*",
    "pneumomediastinum|pneumoperitoneum|pericardial effusions?",
    "degenerative|spondylosis|osteophyt*|arthriti*|*scolio*|kyphosis|osteopenia|deformit*",
    "atheroscler*|aneurysm*|tortuo*|ectasia|ectatic",
    "foreign bod*",
)
