"""One forward pass over pieces of many sequences, laid end to end without padding.

The model's own modules do everything but attention, the one step that must tell sequences apart.
"""

from dataclasses import dataclass
from itertools import accumulate
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import embedding_bag, scaled_dot_product_attention
from transformers import AttentionInterface

from secondtry.models.local.memory import returnable

_ATTENTION = "secondtry_packed"


@dataclass(frozen=True)
class Piece:
    tokens: list[int]
    start: int  # how many tokens of the sequence `states` already holds
    states: Tensor  # layer, key or value, 1, head, token, feature


class PackedModel:
    def __init__(self, model: Any, states_dtype: torch.dtype) -> None:
        self._model = model
        config = model.config.get_text_config()
        heads = getattr(config, "num_key_value_heads", None) or config.num_attention_heads
        width = getattr(config, "head_dim", None) or config.hidden_size // config.num_attention_heads
        self._shape = (config.num_hidden_layers, 2, 1, heads, width)
        self._dtype, self._device = states_dtype, model.device
        self._windows = [
            getattr(config, "sliding_window", None) if kind == "sliding_attention" else None
            for kind in getattr(config, "layer_types", None) or ["sliding_attention"] * self._shape[0]
        ]
        self.bytes_per_token: int = self.new_states(1).nbytes

    def new_states(self, tokens: int) -> Tensor:
        *outer, width = self._shape
        if self._device.type == "cpu":
            return returnable((*outer, tokens, width), self._dtype)
        return torch.empty(*outer, tokens, width, dtype=self._dtype, device=self._device)

    def forward(self, pieces: list[Piece]) -> Tensor:
        """Extend each piece's states, and give the logits that follow its last token."""
        tokens = [token for piece in pieces for token in piece.tokens]
        positions = [piece.start + at for piece in pieces for at in range(len(piece.tokens))]
        ends = accumulate(len(piece.tokens) for piece in pieces)
        output = self._model(
            input_ids=torch.tensor([tokens], device=self._device),
            position_ids=torch.tensor([positions], device=self._device),
            logits_to_keep=torch.tensor(list(ends), device=self._device) - 1,
            use_cache=False,
            packed_step=_Step(pieces, self._windows),
        )
        return output.logits[0].float().cpu()


class _Step:
    def __init__(self, pieces: list[Piece], windows: list[int | None]) -> None:
        self._windows = windows
        self._lengths = [len(piece.tokens) for piece in pieces]
        # Views of all layers at once: slicing anew in each layer would cost as much as attending.
        self._new, self._keys, self._values = [], [], []
        for piece, length in zip(pieces, self._lengths, strict=True):
            known = piece.states[..., : piece.start + length, :]
            self._new.append(known[..., piece.start :, :].unbind())
            self._keys.append(known[:, 0].unbind())
            self._values.append(known[:, 1].unbind())
        self._rooms = [piece.states.shape[-2] for piece in pieces]
        self._rows: dict[tuple[int, int], Tensor] = {}
        self._masks: dict[tuple[int, int, int | None], Tensor] = {}

    def attend(self, layer: int, query: Tensor, key: Tensor, value: Tensor, scale: float | None) -> Tensor:
        stored = self._keys[0][layer].dtype
        fresh = torch.stack([key, value]).to(stored).split(self._lengths, dim=-2)
        torch._foreach_copy_([new[layer] for new in self._new], fresh)
        # Heads that share their keys become rows of one query, so that the keys are read once.
        _, heads, total, width = query.shape
        shared = key.shape[1]
        group = heads // shared
        rows = query.reshape(1, shared, group, total, width).transpose(2, 3).reshape(1, shared, -1, width)
        queries = rows.split([length * group for length in self._lengths], dim=2)
        window = self._windows[layer]
        outputs = []
        for index, (length, asking) in enumerate(zip(self._lengths, queries, strict=True)):
            keys, values = self._keys[index][layer].to(query.dtype), self._values[index][layer]
            mask = self._mask(length, keys, window, group) if length > 1 or window else None
            if mask is None and stored != query.dtype:
                scores = (keys @ (asking * (scale or width**-0.5)).mT).mT
                outputs.append(self._mix(scores.softmax(-1), values, self._rooms[index]))
            else:
                values = values.to(query.dtype)
                outputs.append(scaled_dot_product_attention(asking, keys, values, mask, scale=scale))
        joined = torch.cat(outputs, dim=2).view(shared, total, group, width)
        return joined.transpose(0, 1).reshape(1, total, heads, width)

    def _mix(self, weights: Tensor, values: Tensor, room: int) -> Tensor:
        """`weights @ values`, as sums of rows: torch's one fast way to read 16-bit values as they lie."""
        _, heads, group, known = weights.shape
        width = values.shape[-1]
        if (room, known) not in self._rows:
            firsts = torch.arange(heads).repeat_interleave(group) * room
            self._rows[room, known] = firsts[:, None] + torch.arange(known)
        table = values.as_strided((heads * room, width), (width, 1))
        weights_by_row = weights.to(values.dtype).view(-1, known)
        sums = embedding_bag(self._rows[room, known], table, mode="sum", per_sample_weights=weights_by_row)
        return sums.view(1, heads, group, width).to(weights.dtype)

    def _mask(self, length: int, keys: Tensor, window: int | None, group: int) -> Tensor:
        known = keys.shape[-2]
        if (length, known, window) not in self._masks:
            positions = torch.arange(known, device=keys.device)
            back = positions[-length:].repeat_interleave(group)[:, None] - positions
            hidden = (back < 0) | (back >= (window or known))
            self._masks[length, known, window] = keys.new_zeros(back.shape).masked_fill(hidden, -torch.inf)
        return self._masks[length, known, window]


def _attention(
    module: Any, query: Tensor, key: Tensor, value: Tensor, _mask: Any, *, packed_step: _Step, **settings: Any
) -> tuple[Tensor, None]:
    if settings.get("softcap") is not None or settings.get("s_aux") is not None:
        raise NotImplementedError("capped attention scores, or attention sinks")
    return packed_step.attend(module.layer_idx, query, key, value, settings.get("scaling")), None


def pack(model: Any, precision: str) -> PackedModel | None:
    """Switch the model to packed attention, if that gives its own results; else leave it as it is."""
    config = model.config.get_text_config()
    kinds = set(getattr(config, "layer_types", None) or ())
    rotation = str(getattr(config, "rope_parameters", ""))
    # A short trial cannot reveal what changes only with length: chunks, or a rotation that rescales.
    if kinds - {"full_attention", "sliding_attention"} or "dynamic" in rotation or "longrope" in rotation:
        return None
    AttentionInterface.register(_ATTENTION, _attention)
    original = model.config._attn_implementation
    tokens = [11, 23, 5, 17, 8, 30]
    with torch.inference_mode():
        expected = model(input_ids=torch.tensor([tokens], device=model.device)).logits[0].float().cpu()
        try:
            model.set_attn_implementation(_ATTENTION)
            # With 8-bit weights, reading float32 states would take a third of the time.
            packed = PackedModel(model, torch.float16 if precision == "int8" else model.dtype)
            first, second = packed.new_states(6), packed.new_states(6)
            packed.forward([Piece(tokens[:2], 0, first), Piece(tokens[:5], 0, second)])
            got = packed.forward([Piece(tokens[2:5], 2, first), Piece(tokens[5:], 5, second)])
            # Rounding alone moves the logits of SmolLM2-1.7B by 8% in int8.
            tolerance = 1e-3 if precision == "float32" else 0.2
            if (got - expected[-2:]).norm() <= tolerance * expected[-2:].norm():
                return packed
        except Exception:  # an architecture can fail to fit in any way; the plain engine runs it
            pass
    model.set_attn_implementation(original)
    return None
