"""Files that appear whole or not at all."""

import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from shutil import copymode

from tamcli.errors import UsageError

Writer = Callable[[Path], object]


def write_files(writers: Mapping[Path, Writer]) -> None:
    """Have each writer fill a draft beside its file, and move the drafts into place once all are on disk."""
    drafts: dict[Path, Path] = {}
    path = Path()
    try:
        for path, write in writers.items():
            target = path.resolve()
            if target.exists() and not target.is_file():
                raise UsageError(f"Cannot write {path}: it is not a regular file. Choose another name.")
            target.parent.mkdir(parents=True, exist_ok=True)
            draft = drafts[target] = target.with_name(f".{target.name}.{os.urandom(4).hex()}.tmp")
            write(draft)
            with draft.open("rb+") as written:
                os.fsync(written.fileno())
            if target.exists():
                copymode(target, draft)
        for path, draft in drafts.items():
            draft.replace(path)
    except OSError as error:
        reason = error.strerror or error
        raise UsageError(f"Cannot write {path}: {reason}. Check the folder, its permissions and free space.") from error
    finally:
        for draft in drafts.values():
            with suppress(OSError):
                draft.unlink()


@contextmanager
def exclusive(path: Path) -> Iterator[None]:
    """Wait until no other process is between reading this file and replacing it."""
    from filelock import FileLock

    target = path.resolve()
    lock = FileLock(target.with_name(f".{target.name}.lock"))
    try:
        lock.acquire()
    except OSError as error:
        raise UsageError(f"Cannot write {path}: {error.strerror}. Check the folder and its permissions.") from error
    try:
        yield
    finally:
        lock.release()
