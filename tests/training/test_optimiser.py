import subprocess
import sys

import torch

from cxr_curriculum.training.optimiser import AdamW

TRAINS = """
import sys
from tests.building import Builder, write_dataset
write_dataset()
Builder().run("cnn_hlstm-d3")
assert not {"torch._dynamo", "scipy.special", "transformers"} & sys.modules.keys()
"""


def test_it_takes_the_steps_of_torchs_own():
    found = []
    for kind in (AdamW, torch.optim.AdamW):
        weights = torch.linspace(-1, 1, 9).requires_grad_()
        optimizer = kind([weights], 0.1, weight_decay=0.01, fused=True)
        for _ in range(3):
            (weights**3).sum().backward()
            optimizer.step()
            optimizer.zero_grad()
        found.append(weights)
    assert torch.equal(*found) and not torch.equal(found[0], torch.linspace(-1, 1, 9))


def test_an_lstm_trains_and_writes_without_the_slow_imports(tmp_path, pytestconfig):
    code = f"import sys; sys.path.insert(0, {str(pytestconfig.rootpath)!r}){TRAINS}"
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)
