"""The model file: one zip of JSON and arrays, with no pickle. docs/model-file.md describes it."""

import json
import math
import zipfile
from dataclasses import asdict
from io import BytesIO
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from tamcli.data.arrays import Array, Arrays, within
from tamcli.data.duration import Duration
from tamcli.data.grid import Grid
from tamcli.engine.fingerprint import model_fingerprint
from tamcli.engine.model import FittedModel
from tamcli.errors import LeakageError, ModelFileError, UsageError
from tamcli.runtime.files import write_files
from tamcli.spec.load import parse_spec
from tamcli.version import __version__

FORMAT = 1
MANIFEST = "manifest.json"
MAX_UNPACKED_BYTES = 8 * 2**30
MAX_INFLATION = 20
"""We store members as they are, so a file that unpacks to much more than its size is not ours."""

ModelSource = FittedModel | str | PathLike[str]


def save_model(model: FittedModel, path: str | PathLike[str]) -> None:
    """Write the file whole, or leave the old one."""
    manifest = {
        "format": FORMAT,
        "version": __version__,
        "fingerprint": model_fingerprint(model),
        "spec": model.spec.to_dict(),
        "schema_fingerprint": model.spec.data.fingerprint,
        "grid": asdict(model.grid) | {"frequency": str(model.grid.frequency)},
        "keys": model.keys.to_dict(as_series=False),
        "levels": model.levels,
    }
    arrays = model.arrays()
    if (size := sum(np.asarray(array).nbytes for array in arrays.values())) > MAX_UNPACKED_BYTES:
        raise UsageError(f"The model takes {size / 2**30:.1f} GiB; {_limit()}. Split the series among several models.")

    def write(draft: Path) -> None:
        # A bare ZipInfo has no date, so the same model is always the same bytes.
        with zipfile.ZipFile(draft, "w") as archive:
            archive.writestr(zipfile.ZipInfo(MANIFEST), json.dumps(manifest))
            for name, array in arrays.items():
                with archive.open(zipfile.ZipInfo(f"{name}.npy"), "w", force_zip64=True) as member:
                    np.save(member, array, allow_pickle=False)

    write_files({Path(path): write})


def load_model(source: ModelSource) -> FittedModel:
    if isinstance(source, FittedModel):
        return source
    path = Path(source)
    try:
        file = path.open("rb")
    except OSError as error:
        raise UsageError(f"Cannot read the model {path}: {error.strerror}. Check the path, or run tam fit.") from None
    try:
        with file, zipfile.ZipFile(file) as archive:
            unpacked = sum(member.file_size for member in archive.infolist())
            if unpacked > min(MAX_UNPACKED_BYTES, max(2**26, MAX_INFLATION * path.stat().st_size)):
                raise ModelFileError(
                    f"{path} unpacks to {unpacked / 2**20:,.0f} MiB, so tam fit did not write it; {_limit()}."
                )
            manifest = json.loads(archive.read(MANIFEST))
            if manifest["format"] > FORMAT:
                raise ModelFileError(
                    f"{path} has format {manifest['format']}, from tam {manifest['version']}, and this is tam "
                    f"{__version__}, which reads up to format {FORMAT}. Upgrade tam, or fit again."
                )
            names = [name for name in archive.namelist() if name.endswith(".npy")]
            return _model(manifest, {name.removesuffix(".npy"): _array(archive.read(name)) for name in names})
    except (ModelFileError, LeakageError):
        raise
    except Exception as error:  # A damaged archive can fail in any of its decoders' ways.
        reason = str(error).splitlines()[0][:200] if str(error) else type(error).__name__
        raise ModelFileError(
            f"{path} is damaged, or is not a tam model file ({reason}). Restore it from a copy, or run tam fit again."
        ) from None


def _model(manifest: dict[str, Any], arrays: Arrays) -> FittedModel:
    spec = parse_spec(dict(manifest["spec"]))
    if spec.data.fingerprint != manifest["schema_fingerprint"]:
        raise LeakageError("The model file's spec gives its inputs other kinds than it was fitted with. Fit again.")
    grid = Grid(**manifest["grid"] | {"frequency": Duration.parse(manifest["grid"]["frequency"])})
    keys = pl.DataFrame(manifest["keys"], schema=dict.fromkeys(manifest["keys"], pl.String))
    model = FittedModel(
        spec, grid, keys, manifest["levels"], within(arrays, "series"), within(arrays, "training"), {}, {}
    )
    for i, name in enumerate(model.plan.outlines):
        model.learnt[name] = within(arrays, f"learnt/{i}")
        if name in model.plan.stages:
            model.states[name] = within(arrays, f"states/{i}")
    if model_fingerprint(model, manifest["spec"]) != manifest["fingerprint"]:
        raise ValueError("its contents do not match its fingerprint")
    return model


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
    return f"the limit for a model file is {MAX_UNPACKED_BYTES // 2**30} GiB"
