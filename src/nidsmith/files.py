"""Writing files so that a crash, a full disk or a slip of the hand loses nothing."""

import os
import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import BinaryIO

from nidsmith.errors import InputError

PathLike = str | os.PathLike[str]


@contextmanager
def atomic_writer(path: PathLike, private: bool = False) -> Iterator[BinaryIO]:
    """Yield a file that replaces `path` only once the block has ended well.

    Only its owner can read a `private` one.
    """
    target = Path(path).resolve()
    if target.exists() and not target.is_file():
        raise InputError(f"Cannot write {path}: it is not a regular file. Name a file.")
    draft = target.with_name(f".{target.name[:100]}.{secrets.token_hex(4)}.part")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with open(draft, "xb", opener=partial(os.open, mode=0o600 if private else 0o666)) as file:
            if target.exists() and not private:
                draft.chmod(target.stat().st_mode)
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        cause = error.strerror or error
        raise InputError(f"Cannot write {path}: {cause}. Any earlier file there is unchanged.") from error
    finally:
        if draft.exists():
            draft.unlink()


def write_bytes(path: PathLike, content: bytes, private: bool = False) -> None:
    with atomic_writer(path, private) as file:
        file.write(content)


def require_folder(path: PathLike) -> None:
    """Stop before work starts if `path` is no folder that can be written, and cannot become one."""
    nearest = next(index for index in (Path(path), *Path(path).absolute().parents) if index.exists())
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise InputError(f"Cannot write into {path}: {nearest} is not a writable folder. Choose another.")


def refuse_overwrite(output: PathLike | None, inputs: Iterable[object]) -> None:
    """Stop before work starts if `output` is an input, or an existing file in an input folder."""
    if output is None or not Path(output).exists():
        return
    target = Path(output).resolve()
    names = [source for source in inputs if isinstance(source, str | os.PathLike)]
    paths = [Path("/dev/stdin" if name == "-" else name).resolve() for name in names]
    if any(path in target.parents or (path.exists() and target.samefile(path)) for path in paths):
        raise InputError(f"{output} is also an input, and would be overwritten. Choose another name.")
