"""The ctypes mirror of fuzz/trial/reference.h."""

from ctypes import (
    CFUNCTYPE,
    POINTER,
    Structure,
    c_bool,
    c_char,
    c_char_p,
    c_double,
    c_int,
    c_int64,
    c_void_p,
)

from ulpgate.reference.native import Standing
from ulpgate.target.abi import Forward

ABSENT, JUDGED, MISSHAPEN, MISSING = range(4)


class ReferenceRequest(Structure):
    _fields_ = (
        ("example", c_int),
        *((name, c_char_p) for name in ("dtype", "order")),
        ("repeats", c_int),
        ("share_of_sums", c_double),
        *((name, c_int) for name in ("vast", "vast_axis")),
        ("vast_stride", c_int64),
        ("is_small", c_bool),
        ("seconds", c_double),
        ("unjudged", c_bool),
        ("upstream", CFUNCTYPE(c_void_p, c_void_p, c_int, c_char_p, c_int, POINTER(c_int64))),
    )


class SampledResult(Structure):
    _fields_ = (
        *((name, c_int) for name in ("state", "dtype")),
        *((name, c_int64) for name in ("elements", "unwritten")),
        ("non_finite", c_bool),
        *((name, Standing) for name in ("last", "eager")),
        ("shipped", c_double),
        ("remark", c_char * 256),
    )


class Examination(Structure):
    _fields_ = (
        ("rank", c_int),
        ("shape", c_int64 * 8),
        ("repeated", c_bool),
        ("wanted", c_int),
        *((name, c_void_p) for name in ("got", "shipped", "exact", "allowed", "excused")),
        *((name, c_double) for name in ("mean_allowed", "scale_allowed")),
        ("choices", c_char_p),
    )


ReadExample = CFUNCTYPE(c_int, c_char_p, c_int, c_int, c_char_p, c_void_p, c_void_p)
Judge = CFUNCTYPE(c_int, POINTER(SampledResult), c_bool, c_bool, c_void_p)
Examine = CFUNCTYPE(c_int, c_int, c_int, c_bool, POINTER(Examination), c_void_p)
Unread = CFUNCTYPE(c_int, c_int, c_void_p, POINTER(c_double), c_void_p)


class References(Structure):
    _fields_ = (
        ("example", ReadExample),
        ("run", Forward),
        ("judge", Judge),
        ("examine", Examine),
        ("unread", Unread),
    )
