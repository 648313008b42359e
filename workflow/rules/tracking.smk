# Logging to TensorBoard, MLflow and Weights & Biases. It is no rule, so that no result waits for a tracker.

from cxr_curriculum.engine.tracking import track

track(workflow, CONFIG)
