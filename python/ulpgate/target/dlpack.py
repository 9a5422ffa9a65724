"""Torch tensors over memory that C owns, and DLTensors over torch's, with no copy."""

import array
import ctypes
import struct

import torch
from torch.utils.dlpack import from_dlpack

from ulpgate import api
from ulpgate.target import abi

CASE_DTYPES: dict[str, torch.dtype] = {k: getattr(torch, v) for k, v in api.DTYPES.items()}

_INT, _UINT, _FLOAT, _BFLOAT, _COMPLEX = 0, 1, 2, 4, 5  # DLDataTypeCode
_CODES = {
    torch.float16: _FLOAT,
    torch.float32: _FLOAT,
    torch.float64: _FLOAT,
    torch.bfloat16: _BFLOAT,
    torch.int8: _INT,
    torch.int16: _INT,
    torch.int32: _INT,
    torch.int64: _INT,
    torch.uint8: _UINT,
    torch.bool: abi.DL_BOOL,
    torch.complex64: _COMPLEX,
    torch.complex128: _COMPLEX,
}
DTYPES = {dtype: abi.DLDataType(code, 8 * dtype.itemsize, 1) for dtype, code in _CODES.items()}
_NARROW = {
    torch.float8_e4m3fn: abi.DLDataType(abi.DL_FP8_E4M3, 8, 1),
    torch.float8_e4m3fnuz: abi.DLDataType(abi.DL_FP8_E4M3_UZ, 8, 1),
    torch.float8_e5m2: abi.DLDataType(abi.DL_FP8_E5M2, 8, 1),
    torch.float8_e5m2fnuz: abi.DLDataType(abi.DL_FP8_E5M2_UZ, 8, 1),
    torch.float8_e8m0fnu: abi.DLDataType(abi.DL_FP8_E8M0, 8, 1),
    torch.float4_e2m1fn_x2: abi.DLDataType(abi.DL_FP4_E2M1, 4, 2),
}
_NARROW_BY_CODE = {described.code: dtype for dtype, described in _NARROW.items()}
DTYPES |= _NARROW
HOST = abi.DLDevice(1, 0)

# A DLTensor, written at once: through ctypes' fields it takes as long as a small kernel does.
_DL_TENSOR = struct.Struct("P8si4sPPQ")
_PACKED_DTYPES = {dtype: bytes(described) for dtype, described in DTYPES.items()}

# Torch copies the description at once, but looks for a deleter here when the tensor dies. So one
# structure that is never freed, with no deleter, serves every tensor.
_managed = abi.DLManagedTensor()
_described = _managed.dl_tensor
_CAPSULE = ctypes.c_void_p(ctypes.addressof(_managed)), ctypes.c_char_p(b"dltensor"), None
_new_capsule = ctypes.PYFUNCTYPE(
    ctypes.py_object, ctypes.c_void_p, ctypes.c_char_p, ctypes.c_void_p
)(("PyCapsule_New", ctypes.pythonapi))


def borrow(source: abi.DLTensor) -> torch.Tensor:
    """A leaf that is no view, so it has a version counter of its own."""
    _managed.dl_tensor = source
    _described.data += _described.byte_offset
    _described.byte_offset = 0
    if (narrow := _NARROW_BY_CODE.get(_described.dtype.code)) is None:
        return from_dlpack(_new_capsule(*_CAPSULE))
    _described.dtype = DTYPES[torch.uint8]  # not every PyTorch knows their codes
    return from_dlpack(_new_capsule(*_CAPSULE)).view(narrow).data


def borrow_bytes(address: int, count: int, where: abi.DLDevice) -> torch.Tensor:
    shape, strides = (ctypes.c_int64 * 1)(count), (ctypes.c_int64 * 1)(1)
    return borrow(abi.DLTensor(address, where, 1, DTYPES[torch.uint8], shape, strides, 0))


def lend(tensor: torch.Tensor, where: abi.DLDevice, to: abi.DLTensor) -> object:
    """Fills in `to`, which is valid while the returned object is alive."""
    rank = tensor.dim()
    axes = array.array("q", (*tensor.shape, *tensor.stride(), 0))
    shape = axes.buffer_info()[0]
    dtype = _PACKED_DTYPES[tensor.dtype]
    _DL_TENSOR.pack_into(
        to, 0, tensor.data_ptr(), bytes(where), rank, dtype, shape, shape + 8 * rank, 0
    )
    return tensor, axes
