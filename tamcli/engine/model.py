"""A fitted model: what its series share, and a shard for each block of them, which is loaded only when needed."""

from collections.abc import Sequence
from dataclasses import astuple, dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import polars as pl

from tamcli.data.arrays import Arrays, nested, within
from tamcli.data.fences import Fences
from tamcli.engine.fingerprint import fingerprint
from tamcli.engine.shard import Fitted, Shard
from tamcli.models.forecast import Status
from tamcli.runtime.store import Kept, Memory, Store

Contents = tuple[pl.DataFrame, Arrays]
"""A shard's keys, and the arrays that are its alone, under their names in the model file."""


@dataclass(frozen=True)
class Shelved:
    """A shard that is put away."""

    contents: Kept[Contents]
    facts: dict[str, Any]
    """What a summary tells of it."""
    known_fingerprint: str | None = None
    store: Store | None = None
    """Held so that the contents last."""

    @classmethod
    def of(cls, shard: Shard, store: Store) -> Self:
        own = {
            name: {key: values for key, values in learnt.items() if values is not shard.shared.get(name, {}).get(key)}
            for name, learnt in shard.learnt.items()
        }
        groups = {"series": shard.series, "learnt": shard.numbered(own), "states": shard.numbered(shard.states)}
        contents = shard.keys, nested(groups) | {"status": shard.status}
        codes, counts = np.unique(shard.status, return_counts=True)
        facts = {
            "series": shard.count,
            "statuses": {Status(code).label: int(count) for code, count in zip(codes, counts, strict=True)},
            "first": int(shard.series["first"].min()),
            "trained": int(shard.series["trained"].max()),
            "clocks": [int(shard.series["clock"].min()), int(shard.series["clock"].max())],
        }
        return cls(store.keep(contents), facts, None if isinstance(store, Memory) else contents_fingerprint(contents))

    @property
    def fingerprint(self) -> str:
        return self.known_fingerprint or contents_fingerprint(self.contents())


@dataclass(frozen=True, repr=False, eq=False)
class FittedModel(Fitted):
    """With one shard, its `learnt` is all that was learnt."""

    fences: Fences
    shards: Sequence[Shelved]
    """One for each range of keys."""

    @property
    def count(self) -> int:
        return sum(shard.facts["series"] for shard in self.shards)

    @cached_property
    def latest(self) -> dict[str, int]:
        facts = [shard.facts for shard in self.shards]
        return {"trained": max(one["trained"] for one in facts), "clock": max(one["clocks"][1] for one in facts)}

    def arrays(self) -> Arrays:
        """The shared ones, under their names in the model file."""
        return nested({"training": self.training, "learnt": self.numbered(self.learnt)})

    def shard(self, number: int = 0) -> Shard:
        return self.opener(number)()

    def opener(self, number: int) -> Kept[Shard]:
        """It holds nothing of the other shards, so it is light to send to a worker."""
        contents, latest = self.shards[number].contents, self.latest
        shared = Fitted(self.spec, self.plan, self.grid, self.levels, self.training, self.learnt, self.device)

        def shard() -> Shard:
            keys, arrays = contents()
            own, states = (shared.named(within(arrays, group)) for group in ("learnt", "states"))
            learnt = {name: arrays | own[name] for name, arrays in shared.learnt.items()}
            states = {name: states[name] for name in shared.plan.stages}
            return Shard.of(shared, learnt, keys, within(arrays, "series"), arrays["status"], states, latest)

        return shard

    def fingerprint(self, spec: dict[str, Any] | None = None) -> str:
        """`spec` is the spec as a model file holds it, which may lack keys that later versions have."""
        shards = [[shard.fingerprint, shard.facts] for shard in self.shards]
        described = [spec or self.spec.to_dict(), astuple(self.grid), self.levels, astuple(self.fences), shards]
        return fingerprint(described, self.arrays())

    def __repr__(self) -> str:
        until = self.grid.label(self.latest["trained"])
        return f"<tam model of {self.spec.data.target_name}: {self.count:,} series, trained to {until}>"


def contents_fingerprint(contents: Contents) -> str:
    return fingerprint(contents[0].to_dict(as_series=False), contents[1])
