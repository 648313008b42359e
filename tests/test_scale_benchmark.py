import numpy as np

from benchmarks.scale import rule_costs, write_stand_ins


def test_a_rules_jobs_add_up_in_time_but_not_in_memory(tmp_path):
    (tmp_path / "decode_images").mkdir()
    for name, seconds, megabytes in (("decode_images/0", 1.5, 200), ("decode_images/1", 2.0, 300), ("score_d1", 4, 90)):
        done = f"Done in {seconds:.1f} s (1.0 s of processor time), peak memory {megabytes} MB."
        (tmp_path / f"{name}.log").write_text(f"INFO Started.\nINFO {done}\n")
    assert rule_costs([tmp_path]) == {
        "decode_images": {"jobs": 2, "seconds": 3.5, "processor_seconds": 2.0, "peak_mb": 300},
        "score_d1": {"jobs": 1, "seconds": 4.0, "processor_seconds": 1.0, "peak_mb": 90},
    }


def test_stand_ins_have_the_encoders_shapes(tmp_path):
    write_stand_ins(tmp_path / "encoder", 5)
    arrays = [np.load(tmp_path / "encoder" / f"{name}.npy") for name in ("embeddings", "probabilities")]
    assert [(array.shape, array.dtype) for array in arrays] == [((5, 2048), np.float32), ((5, 14), np.float32)]
