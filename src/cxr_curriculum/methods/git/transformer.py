"""GIT (Wang et al., 2022): the same weights and logits as transformers' GitForCausalLM.

Image tokens never attend to text, so the two run as separate streams that meet only in the text's attention.
"""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional

from cxr_curriculum.methods.git.architecture import Architecture
from cxr_curriculum.methods.git.packing import PackedText, attend
from cxr_curriculum.methods.git.vision import GridTower, VisionEncoder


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
        return attend(query, key, value, self.heads, mask, self.attention_dropout if self.training else 0.0)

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

    def after(self, image: Tensor, prompts: PackedText, text: PackedText) -> Tensor:
        """The last states of texts that follow the prompts, as many for each. Each image and prompt is read once."""
        prefixes: list[Tensor] = []
        self(image, prompts, keep=prefixes.append)
        count, width = len(text.lengths) // len(image), prefixes[0].shape[1]
        starts = prompts.lengths.repeat_interleave(count)
        columns = torch.arange(width + text.longest, device=image.device)
        visible = (columns < image.shape[1] + starts[:, None]) | (columns >= width)
        mask = visible[:, None, None] & (columns <= columns[width:, None])
        states = self.embed(text.tokens, text.positions + starts[text.places // text.longest])
        for layer, prefix in zip(self.layers, prefixes, strict=True):
            assert isinstance(layer, DecoderLayer)
            key_value = torch.cat([prefix.repeat_interleave(count, 0), text.pad(layer.key_value(states))], 1)
            states = layer(states, text.unpad(layer.attend(text.pad(layer.query(states)), key_value, mask)))
        return states


class Git(nn.Module):
    def __init__(self, shape: Architecture, grid: tuple[int, int] | None = None) -> None:
        """With the cells and channels of a `grid`, it is shown such grids in place of pixels."""
        super().__init__()
        vision = shape.vision_config
        self.shape = shape
        self.vision = GridTower(shape.views, *grid, vision.hidden_size) if grid else VisionEncoder(vision)
        self.temporal = nn.ParameterList(
            0.5 * torch.randn(1, 1, vision.hidden_size) for _ in range(shape.num_image_with_embedding or 0)
        )
        self.projection = nn.Sequential(
            nn.Linear(vision.hidden_size, shape.hidden_size), nn.LayerNorm(shape.hidden_size, vision.layer_norm_eps)
        )
        self.decoder = TextDecoder(shape)
        self.output = nn.Linear(shape.hidden_size, shape.vocab_size)
        for table in (self.decoder.words, self.decoder.positions):
            nn.init.normal_(table.weight, std=0.02)

    def see(self, pixels: Tensor, views: Tensor) -> Tensor:
        """Visual tokens, (examples, views × tokens, width). `views` picks each example's images from `pixels`."""
        if views.shape[1] != self.shape.views:
            raise ValueError(f"This GIT takes {self.shape.views} view(s) of a study, and was given {views.shape[1]}.")
        if isinstance(self.vision, GridTower):
            tokens = self.vision(pixels[views])
        else:
            tokens = self.vision(pixels).index_select(0, views.flatten()).unflatten(0, views.shape)
        if self.temporal:
            tokens = tokens + torch.cat(list(self.temporal))
        return tokens.flatten(1, 2)
