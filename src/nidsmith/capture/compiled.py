"""How the meter's loops are compiled."""

from typing import Any

from numba import njit

# One element of a structured array. Compiled code reads and writes its fields as attributes.
Struct = Any

# The loops allocate nothing, so reference counting is off: it would cost more than the metering does.
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "_nrt": False}
_NO_WRAPPERS: dict[str, Any] = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}

kernel = njit(cache=True, nogil=True, **_OPTIONS)
# Called from a kernel only, so no time goes into compiling a way in from Python.
step = njit(forceinline=True, **_OPTIONS, **_NO_WRAPPERS)
