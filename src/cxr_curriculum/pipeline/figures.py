"""The names of the papers' figures, and the files of a figure."""

EXTREMES = ("extremes_d1", "extremes_d2", "extremes_d3", "extremes_d4")
CMCL_FIGURES = ("validation_curves", "curriculum_schedule", "difficulty_correlation", *EXTREMES)
GIT_FIGURES = ("gitcxr_figure3", "gitcxr_figure4")
LABEL_MIX = "label_mix"
GIT_EXAMPLES = "gitcxr_examples"  # a table


def figure_files(work: str, name: str) -> list[str]:
    return [f"{work}/figures/{name}.{suffix}" for suffix in ("png", "pdf", "paper.pdf", "paper.png")]
