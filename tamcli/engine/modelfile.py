"""The model file: one zip of JSON and arrays, with no pickle. docs/model-file.md describes it."""

import json
import math
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, replace
from functools import partial
from io import BytesIO
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from tamcli.data.arrays import Array, Arrays, within
from tamcli.data.duration import Duration
from tamcli.data.fences import Fences
from tamcli.data.grid import Grid
from tamcli.engine.model import Contents, FittedModel, Shelved, contents_fingerprint
from tamcli.errors import LeakageError, ModelFileError, UsageError
from tamcli.runtime.files import write_files
from tamcli.runtime.store import Kept, Memory
from tamcli.spec.load import parse_spec
from tamcli.spec.plan import make_plan
from tamcli.version import __version__

FORMAT = 1
MANIFEST = "manifest.json"
MAX_UNPACKED_BYTES = 8 * 2**30
"""For what is held at once: the shared arrays, or one shard."""
MAX_INFLATION = 20
"""We store members as they are, so a file that unpacks to much more than its size is not ours."""

ModelSource = FittedModel | str | PathLike[str]


def save_model(model: FittedModel, path: str | PathLike[str]) -> None:
    """Write the file whole, or leave the old one."""
    shards = [replace(shard, known_fingerprint=shard.fingerprint) for shard in model.shards]
    manifest = {
        "format": FORMAT,
        "version": __version__,
        "fingerprint": replace(model, shards=shards).fingerprint(),
        "spec": model.spec.to_dict(),
        "schema_fingerprint": model.spec.data.fingerprint,
        "grid": asdict(model.grid) | {"frequency": str(model.grid.frequency)},
        "levels": model.levels,
        "fences": asdict(model.fences),
        "shards": [{"fingerprint": shard.fingerprint, "facts": shard.facts} for shard in shards],
    }

    def write(draft: Path) -> None:
        with zipfile.ZipFile(draft, "w") as archive:
            _pack(archive, manifest, model.arrays())
            for number, shard in enumerate(shards):
                (keys, arrays), packed = shard.contents(), BytesIO()
                with zipfile.ZipFile(packed, "w") as inner:
                    _pack(inner, {"keys": keys.to_dict(as_series=False)}, arrays)
                archive.writestr(zipfile.ZipInfo(_member(number)), packed.getbuffer())

    write_files({Path(path): write})


def load_model(source: ModelSource) -> FittedModel:
    """A lone shard is read at once. Of several, each is read from the file when it is needed."""
    if isinstance(source, FittedModel):
        return source
    path = Path(source)
    with _opened(path) as archive:
        manifest, arrays = _unpack(archive, path)
        if manifest["format"] > FORMAT:
            raise ModelFileError(
                f"{path} has format {manifest['format']}, from tam {manifest['version']}, and this is tam "
                f"{__version__}, which reads up to format {FORMAT}. Upgrade tam, or fit again."
            )
        shards = []
        for number, entry in enumerate(manifest["shards"]):
            contents: Kept[Contents] = partial(_fetch, path.absolute(), number, entry["fingerprint"])
            if len(manifest["shards"]) == 1:
                contents = Memory().keep(_contents(archive, path, number, entry["fingerprint"]))
            shards.append(Shelved(contents, entry["facts"], entry["fingerprint"]))
        return _model(manifest, arrays, shards)


@contextmanager
def _opened(path: Path) -> Iterator[zipfile.ZipFile]:
    try:
        file = path.open("rb")
    except OSError as error:
        raise UsageError(f"Cannot read the model {path}: {error.strerror}. Check the path, or run tam fit.") from None
    try:
        with file, zipfile.ZipFile(file) as archive:
            yield archive
    except (ModelFileError, LeakageError, MemoryError):
        raise
    except Exception as error:  # A damaged archive can fail in any of its decoders' ways.
        reason = str(error).splitlines()[0][:200] if str(error) else type(error).__name__
        raise ModelFileError(
            f"{path} is damaged, or is not a tam model file ({reason}). Restore it from a copy, or run tam fit again."
        ) from None


def _model(manifest: dict[str, Any], arrays: Arrays, shards: list[Shelved]) -> FittedModel:
    spec = parse_spec(dict(manifest["spec"]))
    if spec.data.fingerprint != manifest["schema_fingerprint"]:
        raise LeakageError("The model file's spec gives its inputs other kinds than it was fitted with. Fit again.")
    grid = Grid(**manifest["grid"] | {"frequency": Duration.parse(manifest["grid"]["frequency"])})
    training, fences = within(arrays, "training"), Fences(**manifest["fences"])
    plan = make_plan(spec, grid.frequency, manifest["levels"])
    model = FittedModel(spec, plan, grid, manifest["levels"], training, {}, "cpu", fences, shards)
    model.learnt.update(model.named(within(arrays, "learnt")))
    if model.fingerprint(manifest["spec"]) != manifest["fingerprint"]:
        raise ValueError("its contents do not match its fingerprint")
    return model


def _fetch(path: Path, number: int, expected: str) -> Contents:
    with _opened(path) as archive:
        listed = json.loads(_read(archive, path, [MANIFEST])[0])["shards"][number : number + 1]
        if [entry["fingerprint"] for entry in listed] != [expected]:
            raise ModelFileError(f"{path} was replaced after it was opened. Run the command, or load the model, again.")
        return _contents(archive, path, number, expected)


def _contents(archive: zipfile.ZipFile, path: Path, number: int, expected: str) -> Contents:
    with zipfile.ZipFile(BytesIO(_read(archive, path, [_member(number)])[0])) as inner:
        manifest, arrays = _unpack(inner, path)
    contents = pl.DataFrame(manifest["keys"], schema=dict.fromkeys(manifest["keys"], pl.String)), arrays
    if contents_fingerprint(contents) != expected:
        raise ValueError("its contents do not match its fingerprint")
    return contents


def _member(number: int) -> str:
    return f"shards/{number}.zip"


def _pack(archive: zipfile.ZipFile, manifest: dict[str, Any], arrays: Arrays) -> None:
    if (size := sum(np.asarray(array).nbytes for array in arrays.values())) > MAX_UNPACKED_BYTES:
        raise UsageError(f"The model takes {size / 2**30:.1f} GiB; {_limit()}. Split the series among several models.")
    # A bare ZipInfo has no date, so the same model is always the same bytes.
    archive.writestr(zipfile.ZipInfo(MANIFEST), json.dumps(manifest))
    for name, array in arrays.items():
        with archive.open(zipfile.ZipInfo(f"{name}.npy"), "w", force_zip64=True) as member:
            np.save(member, np.asarray(array, order="C"), allow_pickle=False)


def _unpack(archive: zipfile.ZipFile, path: Path) -> tuple[dict[str, Any], Arrays]:
    names = [name for name in archive.namelist() if name.endswith(".npy")]
    manifest, *arrays = _read(archive, path, [MANIFEST, *names])
    return json.loads(manifest), {
        name.removesuffix(".npy"): _array(one) for name, one in zip(names, arrays, strict=True)
    }


def _read(archive: zipfile.ZipFile, path: Path, names: list[str]) -> list[bytes]:
    members = [archive.getinfo(name) for name in names]
    unpacked, packed = sum(one.file_size for one in members), sum(one.compress_size for one in members)
    if unpacked > min(MAX_UNPACKED_BYTES + 2**26, max(2**26, MAX_INFLATION * packed)):
        raise ModelFileError(f"{path} unpacks to {unpacked / 2**20:,.0f} MiB, so tam fit did not write it; {_limit()}.")
    return [archive.read(member) for member in members]


def _array(content: bytes) -> Array:
    """Without `np.load`, which would allocate whatever size the header claims."""
    stream = BytesIO(content)
    np.lib.format.read_magic(stream)
    shape, by_column, dtype = np.lib.format.read_array_header_1_0(stream)
    return (
        np.frombuffer(content, dtype, math.prod(shape), stream.tell())
        .reshape(shape, order="F" if by_column else "C")
        .copy()
    )


def _limit() -> str:
    return f"the limit for one block of series is {MAX_UNPACKED_BYTES // 2**30} GiB"
