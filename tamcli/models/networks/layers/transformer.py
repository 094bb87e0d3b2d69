"""The Temporal Fusion Transformer (Lim et al., 2021)."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from tamcli.data.arrays import Array
from tamcli.models.networks.layers.attention import InterpretableAttention
from tamcli.models.networks.layers.dense import Dense
from tamcli.models.networks.layers.gating import GRN, GatedSkip
from tamcli.models.networks.layers.selection import VariableSelection


class Stretches(NamedTuple):
    """Stretches of history, each holding one or more windows whose origins are `spacing` apart.

    The windows of a stretch share one pass of the encoder. Arrays are float32, as `VariableSelection` takes them.
    """

    static: Array
    """(stretches, 1, static variables)"""
    past: Array
    """(stretches, lookback + (windows − 1) × spacing, time-varying variables)"""
    future: Array
    """(stretches, windows, steps, known-future variables): all that the decoder is given."""
    spacing: int = 1


class Reading(NamedTuple):
    quantiles: Tensor
    """(stretches × windows, steps, levels)"""
    selection: dict[str, Tensor]
    """The weights of the `static`, `past` and `future` variables."""
    attention: Tensor
    """(stretches × windows, steps, lookback + steps)"""


class TemporalFusionTransformer(nn.Module):
    def __init__(
        self,
        static: Sequence[int],
        past: Sequence[int],
        future: Sequence[int],
        outputs: int,
        width: int,
        heads: int,
        dropout: float,
    ) -> None:
        """`static`, `past` and `future` give each variable's number of levels, 0 for a number."""
        super().__init__()
        self.has_static = bool(static)
        if static:
            self.static_selection = VariableSelection(static, width, dropout)
            self.static_encoders = GRN(width, dropout, copies=4)
        self.past_selection = VariableSelection(past, width, dropout, context=self.has_static)
        self.future_selection = VariableSelection(future, width, dropout, context=self.has_static)
        self.encoder, self.decoder = (_Lstm(width, width, batch_first=True) for _ in range(2))
        self.lstm_gate = GatedSkip(width, width, dropout)
        self.enrichment = GRN(width, dropout, context=self.has_static)
        self.attention = InterpretableAttention(width, heads)
        self.attention_gate = GatedSkip(width, width, dropout)
        self.position_wise = GRN(width, dropout)
        self.output_gate = GatedSkip(width, width)
        self.head = Dense(width, outputs)

    def forward(self, given: Stretches) -> Reading:
        count, windows, steps, variables = given.future.shape
        length = given.past.shape[1]
        lookback = length - (windows - 1) * given.spacing
        selection: dict[str, Tensor] = {}
        for_selection = for_enrichment = state = None
        if self.has_static:
            static, selection["static"] = self.static_selection(given.static)
            contexts = self.static_encoders(static[:, 0].expand(4, -1, -1))[:, :, None]
            for_selection, for_enrichment = contexts[0], contexts[1]
            state = (contexts[2].transpose(0, 1), contexts[3].transpose(0, 1))
        past, selection["past"] = self.past_selection(given.past, for_selection)
        future, selection["future"] = self.future_selection(given.future.reshape(count, -1, variables), for_selection)

        # From here on, a stretch is its history followed by each of its windows' steps.
        recurrent = self._recur(past.split([lookback, *[given.spacing] * (windows - 1)], 1), future, state)
        local = self.lstm_gate(torch.cat([past, future], 1), recurrent)
        enriched = self.enrichment(local, for_enrichment)
        memory = self.attention.key_and_value(enriched)
        if windows > 1:
            window = torch.arange(windows)[:, None]
            seen = [window * given.spacing + torch.arange(lookback), length + window * steps + torch.arange(steps)]
            memory = memory.index_select(1, torch.cat(seen, 1).flatten().to(memory.device))

        local, enriched = (part[:, length:].reshape(count * windows, steps, -1) for part in (local, enriched))
        attended, attention = self.attention(enriched, memory.view(count * windows, lookback + steps, -1))
        fused = self.position_wise(self.attention_gate(enriched, attended))
        return Reading(self.head(self.output_gate(local, fused)), selection, attention)

    def _recur(self, pieces: Sequence[Tensor], future: Tensor, state: tuple[Tensor, Tensor] | None) -> Tensor:
        """Encode the pieces in turn, and decode a window from the state at the end of each."""
        outputs, states = [], []
        for piece in pieces:
            output, state = self.encoder(piece, state)
            outputs.append(output)
            states.append(state)
        first = tuple(torch.stack(part, 2).flatten(1, 2) for part in zip(*states, strict=True))
        decoded, _ = self.decoder(future.view(len(future) * len(pieces), -1, future.shape[-1]), first)
        return torch.cat([*outputs, decoded.reshape(future.shape)], 1)


class _Lstm(nn.LSTM):
    def reset_parameters(self) -> None:
        """`initialise` does it instead, without drawing from torch's global generator."""
