"""Files that are either complete or absent, whatever stops the program."""

import errno
import glob
import os
import secrets
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, BinaryIO

from onoff_jax.errors import InputError

TEMPORARY = ".onoff-tmp"
NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


class OutputExistsError(InputError):
    """The output is there already, and replacing it was not asked for."""

    @classmethod
    def at(cls, path: str | Path) -> "OutputExistsError":
        return cls(f"{path} exists; choose another name, or replace it with `overwrite`.")


def check_output(path: str | Path, *, overwrite: bool, inputs: Iterable[str | Path] = ()) -> None:
    """Refuse, before any work is done, an output that cannot or must not be written."""
    path = Path(path)
    folder = path.resolve().parent
    if not folder.is_dir():
        raise InputError(f"The folder {folder} does not exist; make it, or write elsewhere.")
    if not os.access(folder, os.W_OK):
        raise InputError(f"The folder {folder} is not writable; write elsewhere.")
    if not path.exists():
        return
    if not path.is_file():
        raise InputError(f"{path} is a folder or a device; give the name of a file to write.")
    if any(Path(source).exists() and path.samefile(source) for source in inputs):
        raise InputError(f"{path} is an input, which is never overwritten; choose another name.")
    if not overwrite:
        raise OutputExistsError.at(path)


def check_room(path: str | Path, size: int) -> None:
    """Refuse to start on so many bytes, if the disk that is to hold `path` lacks the room."""
    try:
        disk = shutil.disk_usage(Path(path).resolve().parent)
    except OSError:
        return
    # Some network file systems report no size at all.
    if disk.total and size > disk.free:
        raise OSError(
            errno.ENOSPC,
            f"There is no room to write {path}, which needs at least {size / 1e9:,.2f} GB where "
            f"{disk.free / 1e9:,.2f} GB are free; free some, or write to another disk.",
        )


@contextmanager
def explain_full_disk(path: str | Path) -> Iterator[None]:
    """Say in words that writing `path` failed for lack of room."""
    try:
        yield
    except OSError as error:
        if error.errno in NO_ROOM:
            message = f"There is no room to write {path}; free some and run the command again."
            raise OSError(error.errno, message) from error
        raise


@contextmanager
def atomic_write(
    path: str | Path, *, overwrite: bool = False, scratch: Path | None = None
) -> Iterator[BinaryIO]:
    """Give a file to write and read, which gets the name `path` once it is whole and on disk.

    The file lies beside `path` until then, and what a killed writer left there is removed first.
    A caller that names a `scratch` folder, on the same file system, clears that itself.
    """
    target = Path(path).resolve()
    prefix = f".{target.name[:48]}."
    if scratch is None:
        remove_abandoned(target.parent, prefix)
    temporary = (scratch or target.parent) / f"{prefix}{secrets.token_hex(8)}{TEMPORARY}"
    try:
        with explain_full_disk(path), temporary.open("x+b") as stream:
            try_lock(stream)
            if overwrite:
                _copy_mode(target, temporary)  # A private file's successor is never open to others.
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
            publish(temporary, target, overwrite=overwrite)
    finally:
        temporary.unlink(missing_ok=True)


def remove_abandoned(folder: Path, prefix: str = ".") -> None:
    """Remove the temporary files that no living writer holds."""
    for leftover in folder.glob(f"{glob.escape(prefix)}*{TEMPORARY}"):
        with suppress(OSError), leftover.open("r+b") as stream:
            if try_lock(stream):
                leftover.unlink()


def try_lock(stream: IO[bytes]) -> bool:
    """Lock a file until it is closed. False means that someone else holds it.

    Some cluster file systems have no locks, and there this is always True: a lock may spare
    work, but no file's integrity may rest on it.
    """
    try:
        import fcntl

        fcntl.flock(stream, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    except (ImportError, OSError):
        pass
    return True


def publish(temporary: Path, path: Path, *, overwrite: bool) -> None:
    """Move a file that is whole and on disk to `path`, on the same file system."""
    target = path.resolve()
    if overwrite:
        _copy_mode(target, temporary)
        temporary.replace(target)
    else:
        try:
            # Unlike a rename, a link fails if another writer took the name in the meantime.
            os.link(temporary, target)
        except OSError:
            if target.exists():
                raise OutputExistsError.at(target) from None
            temporary.replace(target)  # This file system has no hard links.
        temporary.unlink(missing_ok=True)
    with suppress(OSError):  # Not every file system can flush a folder.
        folder = os.open(target.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)


def _copy_mode(earlier: Path, temporary: Path) -> None:
    with suppress(OSError):
        shutil.copymode(earlier, temporary)
