"""Writing a file all at once or not at all."""

import errno
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from chanalg.common.errors import InputError


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """A draft that takes the file's place if the block ends well. A pipe or a device is written directly."""
    try:
        target = Path(os.path.expanduser(path))
        direct = target.exists() and not target.is_file()
        with target.open("wb") if direct else _draft(target.resolve()) as file:
            yield file
    except BrokenPipeError:
        raise
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror or error}") from None


@contextmanager
def _draft(target: Path) -> Iterator[BinaryIO]:
    if target.exists() and not os.access(target, os.W_OK):
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES))
    draft = target.with_name(f".{os.urandom(8).hex()}.part")
    try:
        with draft.open("xb") as file:
            if target.exists():
                with suppress(OSError):  # FAT and many network file systems have no modes to set
                    draft.chmod(target.stat().st_mode)
            yield file
            file.flush()
            _sync(file)
        os.replace(draft, target)
    finally:
        draft.unlink(missing_ok=True)


def _sync(file: BinaryIO) -> None:
    """Wait for the disk, on any file system that can."""
    try:
        os.fsync(file.fileno())
    except OSError as error:
        if error.errno not in (errno.ENOSYS, errno.EINVAL, errno.ENOTSUP):
            raise
