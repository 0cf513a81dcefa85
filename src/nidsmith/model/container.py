"""What models and synthesizers are saved in: a safetensors file with a versioned JSON manifest."""

import hashlib
import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

from nidsmith.errors import InputError, ModelFileError
from nidsmith.files import PathLike
from nidsmith.model.scorer import require

Arrays = Mapping[str, np.ndarray]
MAX_BYTES = 2 << 30
_KEY = "nidsmith"
_UNREADABLE = (OSError, ValueError, LookupError, TypeError, AttributeError, RecursionError)


class _NewerFormatError(ModelFileError):
    pass


@dataclass(frozen=True)
class Container:
    """Files of one `kind`, which is also the manifest's key in the header. `command` makes them."""

    kind: str
    version: int
    command: str

    def pack(self, manifest: Any, arrays: Arrays) -> bytes:
        header = {"format_version": self.version, "sha256": _checksum(manifest, arrays), self.kind: manifest}
        contiguous = {name: np.asarray(array, order="C") for name, array in arrays.items()}
        return safetensors.numpy.save(contiguous, {_KEY: json.dumps(header, separators=(",", ":"))})

    def load[T](self, path: PathLike, build: Callable[[Any, Arrays], T]) -> T:
        """`build` checks the manifest and the arrays, and raises InputError with any fault that it finds."""
        if not Path(path).is_file():
            raise ModelFileError(f"There is no {self.kind} file {path}. Make one with '{self.command}'.")
        try:
            return build(*self.unpack(path))
        except _NewerFormatError:
            raise
        except InputError as error:
            raise ModelFileError(
                f"{path} is damaged or is no nidsmith {self.kind}: {str(error).rstrip('.')}. Restore it from "
                f"a copy, or make it again with '{self.command}'."
            ) from None

    def unpack(self, path: PathLike) -> tuple[Any, dict[str, np.ndarray]]:
        require(Path(path).stat().st_size <= MAX_BYTES, f"it is over the limit of {MAX_BYTES >> 30} GiB")
        try:
            with safetensors.safe_open(path, "numpy") as file:
                header = json.loads((file.metadata() or {})[_KEY])
                version, names = header["format_version"], file.keys()
                arrays = {name: file.get_tensor(name) for name in names}
        except (safetensors.SafetensorError, *_UNREADABLE) as error:
            raise ModelFileError(f"its header cannot be read ({error!s:.100})") from None
        require(self.kind in header, "it holds something else")
        if isinstance(version, int) and version > self.version:
            raise _NewerFormatError(
                f"{path} has {self.kind} format {version}, and this release reads up to {self.version}. It "
                "was written by a newer nidsmith: upgrade to open it."
            )
        require(version in range(1, self.version + 1), f"its format version is {version!r:.20}")
        require(header.get("sha256") == _checksum(header[self.kind], arrays), "its checksum does not match")
        return header[self.kind], arrays


def is_container(path: PathLike) -> bool:
    if not Path(path).is_file():
        return False
    with Path(path).open("rb") as file:
        return file.read(64)[8:].startswith(b'{"__metadata__":{"%s"' % _KEY.encode())


def _checksum(manifest: Any, arrays: Arrays) -> str:
    digest = hashlib.sha256(json.dumps(manifest, sort_keys=True).encode())
    for name, array in sorted(arrays.items()):
        digest.update(f"{name}{array.dtype}{array.shape}".encode())
        digest.update(array.tobytes())
    return digest.hexdigest()
