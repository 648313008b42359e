"""The names of the inputs that have a row for each image. They stand alone, so that planning imports no arrays."""

PER_IMAGE = (
    *("pooled", "regions", "grids", "pixels", "probabilities", "tower", "radiographs"),
    *("frozen_pooled", "frozen_grids", "frozen_maps"),  # what a run with an encoder inside it starts from
)
