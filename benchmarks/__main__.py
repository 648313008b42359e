"""`python -m benchmarks NAME`: ours and a plain baseline, side by side. The last line printed is JSON."""

import argparse
import inspect
import json
import pkgutil

import torch

from cxr_curriculum.errors import UserError
from cxr_curriculum.runtime.devices import choose_device, describe
from cxr_curriculum.runtime.jobs import peak_megabytes

BENCHMARKS = {
    **{name: f"lstm:{name}" for name in ("hlstm_step", "cmcl_step")},
    **{name: f"git:{name}" for name in ("git_train", "git_generate")},
    **{name: f"r2gen:{name}" for name in ("r2gen_train", "r2gen_generate")},
    "vlm_train": "vlm:vlm_train",
    "grpo_step": "grpo:run",
    "augmented_step": "augmented:run",
    "warm_start_generate": "warm_start:warm_start_generate",
    **{name: f"{name}:run" for name in ("demo_table4", "ingest", "embed", "bootstrap", "label", "score")},
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("name", choices=BENCHMARKS)
    parser.add_argument("--rounds", type=int, help="how often each side is timed")
    flags = parser.parse_args()
    run = pkgutil.resolve_name(f"benchmarks.{BENCHMARKS[flags.name]}")
    if flags.rounds is not None and "rounds" not in inspect.signature(run).parameters:
        parser.error(f"{flags.name} is timed once, and takes no --rounds")
    if flags.rounds is not None and flags.rounds < 1:
        parser.error("--rounds must be 1 or more")
    try:
        result = {"name": flags.name, **(run(flags.rounds) if flags.rounds else run())}
    except UserError as error:
        parser.exit(1, f"Error: {error}\n")
    result["device"], result["threads"] = describe(choose_device()), torch.get_num_threads()
    result["peak_memory_mb"] = round(peak_megabytes())
    if torch.cuda.is_initialized():
        result["peak_gpu_memory_mb"] = round(torch.cuda.max_memory_allocated() / 2**20)
    print(json.dumps({key: float(f"{v:.4g}") if isinstance(v, float) else v for key, v in result.items()}))


if __name__ == "__main__":
    main()
