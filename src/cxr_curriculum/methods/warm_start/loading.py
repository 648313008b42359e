"""A causal language model of transformers, with new cross-attention. None of a checkpoint's own code is run."""

import inspect
import re
from pathlib import Path
from typing import Any

import torch
import transformers

from cxr_curriculum.data.inputs import Inputs
from cxr_curriculum.errors import UserError
from cxr_curriculum.methods.warm_start.settings import DISTILGPT2, Start
from cxr_curriculum.methods.warm_start.text import Text, vocabulary_of
from cxr_curriculum.runtime.weights import complete_checkpoint, locate
from cxr_curriculum.storage import write_json

transformers.logging.set_verbosity_error()  # it would list every weight of the cross-attention as missing
transformers.logging.disable_progress_bar()

_LOCAL = {"local_files_only": True, "trust_remote_code": False}
_NEW = re.compile(r"cross_?att|encoder_attn")  # in the names of the weights that a checkpoint may lack


def refusal(weights: str, cause: str) -> UserError:
    return UserError(
        f"{weights} {cause}. Point `weights` at a causal language model that takes cross-attention, such as "
        f"{DISTILGPT2}; docs/warm-start.md lists the kinds."
    )


def load_config(weights: str) -> Any:
    """Refuse a wrong kind of model before its weights are downloaded."""
    config = transformers.AutoConfig.from_pretrained(locate(weights, ["config.json"], "weights").parent, **_LOCAL)
    kind = transformers.MODEL_FOR_CAUSAL_LM_MAPPING.get(type(config), None)
    if kind is None:
        raise refusal(weights, f"is a `{config.model_type}` model, which is no causal language model")
    if "encoder_hidden_states" not in inspect.signature(kind.forward).parameters:
        raise refusal(weights, f"is a `{config.model_type}` model, which takes no cross-attention")
    config.is_decoder = config.add_cross_attention = True
    return config


def pretrained_network(weights: str) -> Any:
    config = load_config(weights)
    network, report = transformers.AutoModelForCausalLM.from_pretrained(
        complete_checkpoint(weights, "weights"), config=config, dtype=torch.float32, output_loading_info=True, **_LOCAL
    )
    if missing := sorted(name for name in report["missing_keys"] if not _NEW.search(name)):
        raise UserError(f"{weights} lacks tensors, such as {missing[0]}. Copy it again, or use other weights.")
    return network


def small_config(start: Start, text: Text) -> dict[str, Any]:
    small = start.small
    return {
        **{"model_type": "gpt2", "add_cross_attention": True, "bos_token_id": text.start, "eos_token_id": text.end},
        **{"n_embd": small.width, "n_head": small.heads, "n_layer": small.layers, "n_positions": start.max_tokens},
        "vocab_size": text.tokeniser.get_vocab_size(),
        "activation_function": "gelu",
        **{"embd_pdrop": small.dropout, "resid_pdrop": small.dropout},
        "attn_pdrop": 0.0,  # with any, a CPU cannot use the fused attention kernel
    }


def random_network(config: dict[str, Any]) -> Any:
    config = transformers.AutoConfig.for_model(**config)
    return transformers.AutoModelForCausalLM.from_config(config, dtype=torch.float32)


def read_vocabulary(weights: str) -> dict[str, Any]:
    own = transformers.AutoTokenizer.from_pretrained(complete_checkpoint(weights, "weights"), **_LOCAL)
    if len(own) <= len(own.added_tokens_decoder):  # transformers makes an empty one where the files are missing
        raise UserError(f"{weights} holds no tokenizer.json. Point `weights` at a complete copy of the checkpoint.")
    end = own.sep_token_id if own.eos_token_id is None else own.eos_token_id
    if end is None:
        raise refusal(weights, "has no token that ends a text")
    start = next(token for token in (own.bos_token_id, own.cls_token_id, end) if token is not None)
    return vocabulary_of(own.backend_tokenizer, start, end)


def write_tokeniser(inputs: Inputs, output: Path, weights: str) -> None:
    write_json(read_vocabulary(weights), output)
