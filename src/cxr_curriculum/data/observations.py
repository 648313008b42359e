"""CheXpert's 14 observations, in the order of CheXbert's heads, and the values that they take."""

OBSERVATIONS = (
    "Enlarged Cardiomediastinum",
    "Cardiomegaly",
    "Lung Opacity",
    "Lung Lesion",
    "Edema",
    "Consolidation",
    "Pneumonia",
    "Atelectasis",
    "Pneumothorax",
    "Pleural Effusion",
    "Pleural Other",
    "Fracture",
    "Support Devices",
    "No Finding",
)
NO_FINDING = OBSERVATIONS[-1]
ABNORMAL = OBSERVATIONS[:-1]
FIVE_LABELS = ("Cardiomegaly", "Edema", "Consolidation", "Atelectasis", "Pleural Effusion")
MICRO_AVERAGES = {"f1_micro": OBSERVATIONS, "f1_micro5": FIVE_LABELS, "f1_abnormal": ABNORMAL}

POSITIVE, NEGATIVE, UNCERTAIN = 1, 0, -1
WEAKEST_FIRST = (None, NEGATIVE, UNCERTAIN, POSITIVE)  # of several mentions, the strongest counts

# One report's values, in the order above; None is an observation that the report does not mention.
Labels = tuple[int | None, ...]
