"""Where a block's results wait: in memory, or in a private folder under TMPDIR that every worker can reach."""

import os
import pickle
import shutil
import tempfile
import weakref
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import polars as pl

from tamcli.errors import UsageError

Value = TypeVar("Value")

Kept = Callable[[], Value]
"""Gives a value back, for as long as the Store that was first made is held."""


class Store(ABC):
    @abstractmethod
    def keep_each(self, values: Iterable[Value]) -> list[Kept[Value]]: ...

    @abstractmethod
    def keep_frame(self, frame: pl.DataFrame) -> pl.LazyFrame: ...

    def keep(self, value: Value) -> Kept[Value]:
        return self.keep_each([value])[0]


class Memory(Store):
    def keep_each(self, values: Iterable[Value]) -> list[Kept[Value]]:
        return [partial(_same, value) for value in values]

    def keep_frame(self, frame: pl.DataFrame) -> pl.LazyFrame:
        return frame.lazy()


class Scratch(Store):
    """The folder goes with this object; a worker's copy of it removes nothing."""

    def __init__(self) -> None:
        with _explained(Path(tempfile.gettempdir())):
            self.folder = Path(tempfile.mkdtemp(prefix="tam-")).absolute()
        weakref.finalize(self, shutil.rmtree, self.folder, ignore_errors=True)

    def keep_each(self, values: Iterable[Value]) -> list[Kept[Value]]:
        path, kept = self._new_path(), list[Kept[Value]]()
        with _explained(self.folder), path.open("wb") as file:
            for value in values:
                kept.append(partial(_read, path, file.tell()))
                pickle.dump(value, file, protocol=5)
        return kept

    def keep_frame(self, frame: pl.DataFrame) -> pl.LazyFrame:
        path = self._new_path()
        with _explained(self.folder):
            frame.write_ipc(path, compression="lz4")
        return pl.scan_ipc(path, glob=False)

    def _new_path(self) -> Path:
        """Never one that is in use, so a call that is run again cannot spoil what the first left."""
        return self.folder / os.urandom(12).hex()


def _same(value: Value) -> Value:
    return value


def _read(path: Path, offset: int) -> Any:
    with _explained(path.parent), path.open("rb") as file:
        file.seek(offset)
        return pickle.load(file)


@contextmanager
def _explained(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise UsageError(
            f"Cannot use the scratch folder {folder}: {error.strerror or error}. Set TMPDIR to a folder with more "
            "room; on a cluster, to one that every worker reaches by the same path, as the same user."
        ) from None
