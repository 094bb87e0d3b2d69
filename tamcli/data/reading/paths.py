"""From what the user typed to the files that it names."""

import glob
import os
from pathlib import Path
from urllib.parse import unquote

from tamcli.errors import UsageError, did_you_mean

EXTENSIONS = (".parquet", ".pq", ".csv", ".tsv", ".txt", ".xlsx", ".xlsm", ".xls", ".ods", ".gz")
STDIN = Path("-")


def expand(source: str | Path) -> tuple[list[Path], list[Path]]:
    """The files to read, in name order, and those of a folder that are not tables."""
    if not str(source):
        raise UsageError("The data path is empty. Name a file, a folder or a pattern.")
    if Path(source) == STDIN:
        return [STDIN], []
    path = Path(os.path.expanduser(source))  # noqa: PTH111 (Path.expanduser raises on ~$book.xlsx)
    if path.is_dir():
        files = [file for file in sorted(path.rglob("*")) if file.is_file() and not _hidden(file.relative_to(path))]
        if not (tables := [file for file in files if file.suffix.lower() in EXTENSIONS]):
            raise UsageError(f"The folder {path} has no file that ends in {', '.join(EXTENSIONS)}. Name a file.")
        return tables, sorted(set(files) - set(tables))
    # A name that exists is never a pattern, so a[1].csv is not a1.csv.
    if path.exists():
        return [path], []
    matches = sorted(map(Path, glob.glob(str(path), recursive=True)))  # noqa: PTH207 (patterns may be absolute)
    if files := [file for file in matches if file.is_file() and not file.name.startswith("~$")]:
        return files, []
    if any(character in str(path) for character in "*?["):
        raise UsageError(f"No file matches {path}. Check the pattern.")
    if "://" in str(source):
        raise UsageError(f"{source} is not a local path. Download it first, or pipe it in and give - as the data.")
    nearby = [file.name for file in path.parent.glob("*") if file.suffix.lower() in EXTENSIONS]
    raise UsageError(f"{path} does not exist. {did_you_mean(path.name, sorted(nearby)) or 'Check the path.'}")


def partitions(path: Path) -> dict[str, str | None]:
    """The columns that a partitioned data set keeps in its folder names, as in store=12/part-0.parquet."""
    pairs = (folder.split("=", 1) for folder in path.parent.parts if "=" in folder)
    return {name: None if value == "__HIVE_DEFAULT_PARTITION__" else unquote(value) for name, value in pairs}


def _hidden(path: Path) -> bool:
    """Dot files, the bookkeeping of Spark and its kin, and Excel's lock files."""
    return any(part.startswith((".", "_", "~$")) and "=" not in part for part in path.parts)
