"""Keeps oneTBB, OpenVINO's threading library, from starting threads. It has no setting for that outside C++."""

import ctypes
import os
from contextlib import suppress

_MAX_ALLOWED_PARALLELISM = 0
_CREATE = "_ZN3tbb6detail2r16createERNS0_2d114global_controlE"


class _GlobalControl(ctypes.Structure):
    """`tbb::global_control`, whose layout is part of the library's binary interface."""

    _fields_ = (("value", ctypes.c_size_t), ("reserved", ctypes.c_void_p), ("parameter", ctypes.c_int))


def keep_to_one_thread() -> None:
    """For the rest of the process. A forked child aborts on exit if its parent had TBB threads."""
    with suppress(OSError, AttributeError):  # This build of OpenVINO has loaded no such library.
        create = ctypes.CDLL("libtbb.so.12", os.RTLD_NOLOAD)[_CREATE]
        control = _GlobalControl(value=1, parameter=_MAX_ALLOWED_PARALLELISM)
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(control))  # TBB reads it even after Python has shut down.
        create(ctypes.byref(control))
