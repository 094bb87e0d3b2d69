"""w(x): Ricker wavelets, on a grid of widths and places."""

from typing import Self

import numpy as np
from pydantic import Field, model_validator

from tamcli.data.arrays import Array, Arrays
from tamcli.effects.base import MAX_DECAY, Count, Curve, Extrapolation, check_width
from tamcli.effects.namespace import like, namespace


class Wavelet(Curve):
    """ψ((z − b)/a)/√a with ψ(t) = (1 − t²)·exp(−t²/2): every place b at the widest scale a, then at the next."""

    symbol = "w"

    n_scales: int = Field(5, ge=1, le=16)
    n_locations: Count = 20

    @model_validator(mode="after")
    def _check(self) -> Self:
        check_width(self.n_scales * self.n_locations, "n_locations")
        return self

    @property
    def default_extrapolation(self) -> Extrapolation:
        return "constant"

    def width(self, learnt: Arrays) -> int:
        return self.n_scales * self.n_locations

    def penalty(self, learnt: Arrays) -> Array:
        return np.repeat(self._scales**-2, self.n_locations)

    def basis(self, learnt: Arrays, z: Array, out: Array) -> None:
        xp = namespace(z)
        squares = self._offsets(z)
        squares *= squares
        floor, bell = xp.full_like(z, -MAX_DECAY), xp.empty_like(squares)
        for a, block in zip(self._scales.tolist(), out.reshape(self.n_scales, -1, len(z)), strict=True):
            xp.multiply(squares, -0.5 / a**2, out=block)
            xp.exp(xp.maximum(block, floor, out=block), out=bell)
            block += 0.5
            block *= bell
            block *= 2 / a**0.5

    def slope(self, learnt: Arrays, z: Array) -> Array:
        a = like(self._scales[:, None, None], z)
        t = self._offsets(z) / a
        return ((t * t - 3) * t * namespace(z).exp(-t * t / 2) / a**1.5).reshape(-1, len(z))

    @property
    def _scales(self) -> Array:
        return 0.4 / 2.0 ** np.arange(self.n_scales)

    def _offsets(self, z: Array) -> Array:
        places = np.linspace(-1, 1, self.n_locations) if self.n_locations > 1 else np.zeros(1)
        return z - like(places[:, None], z)
