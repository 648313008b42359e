"""GIT's text decoder: BERT layers over the image tokens followed by the text.

Image tokens never attend to text, so the two run as separate streams that meet only in the text's attention.
"""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional

from cxr_curriculum.models.git.architecture import Architecture
from cxr_curriculum.models.git.attention import attend
from cxr_curriculum.models.git.packing import PackedText


class DecoderLayer(nn.Module):
    def __init__(self, shape: Architecture) -> None:
        super().__init__()
        width = shape.hidden_size
        self.heads, self.attention_dropout = shape.num_attention_heads, shape.attention_probs_dropout_prob
        self.query = nn.Linear(width, width)
        self.key_value = nn.Linear(width, 2 * width)
        self.attention_output = nn.Linear(width, width)
        self.attention_norm = nn.LayerNorm(width, shape.layer_norm_eps)
        self.expand = nn.Linear(width, shape.intermediate_size)
        self.contract = nn.Linear(shape.intermediate_size, width)
        self.feed_forward_norm = nn.LayerNorm(width, shape.layer_norm_eps)
        self.dropout = nn.Dropout(shape.hidden_dropout_prob)

    def attend(self, query: Tensor, key_value: Tensor, mask: Tensor | None = None) -> Tensor:
        key, value = key_value.chunk(2, -1)
        return attend(query, key, value, self.heads, mask, self.attention_dropout * self.training)

    def forward(self, states: Tensor, attended: Tensor) -> Tensor:
        """All that follows attention, token by token."""
        states = self.attention_norm(states + self.dropout(self.attention_output(attended)))
        return self.feed_forward_norm(states + self.dropout(self.contract(functional.gelu(self.expand(states)))))


class TextDecoder(nn.Module):
    def __init__(self, shape: Architecture) -> None:
        super().__init__()
        self.words = nn.Embedding(shape.vocab_size, shape.hidden_size)
        self.positions = nn.Embedding(shape.max_position_embeddings, shape.hidden_size)
        self.input_norm = nn.LayerNorm(shape.hidden_size, shape.layer_norm_eps)
        self.dropout = nn.Dropout(shape.hidden_dropout_prob)
        self.layers = nn.ModuleList(DecoderLayer(shape) for _ in range(shape.num_hidden_layers))

    def embed(self, tokens: Tensor, positions: Tensor) -> Tensor:
        return self.dropout(self.input_norm(self.words(tokens) + self.positions(positions)))

    def forward(self, image: Tensor, text: PackedText, keep: Callable[[Tensor], None] | None = None) -> Tensor:
        """The text's last states, packed. `keep` is given each layer's keys and values, the image's first."""
        prefix = image.shape[1]
        # Padding lies to the right, where causality already hides it.
        mask = torch.ones(text.longest, prefix + text.longest, dtype=torch.bool, device=image.device).tril_(prefix)
        states = self.embed(text.tokens, text.positions)
        for depth, layer in enumerate(self.layers, 1):
            assert isinstance(layer, DecoderLayer)
            image_key_value = layer.key_value(image)
            key_value = torch.cat([image_key_value, text.pad(layer.key_value(states))], 1)
            states = layer(states, text.unpad(layer.attend(text.pad(layer.query(states)), key_value, mask)))
            if depth < len(self.layers):  # nothing reads the image's last states
                image = layer(image, layer.attend(layer.query(image), image_key_value))
            if keep:
                keep(key_value)
        return states
