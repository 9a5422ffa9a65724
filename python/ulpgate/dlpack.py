"""Torch tensors over memory that C owns, and DLTensors over torch's, with no copy."""

import ctypes

import torch

from ulpgate import abi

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
    torch.complex64: _COMPLEX,
    torch.complex128: _COMPLEX,
}
DTYPES = {dtype: abi.DLDataType(code, 8 * dtype.itemsize, 1) for dtype, code in _CODES.items()}
HOST = abi.DLDevice(1, 0)

# Torch copies the description at once, but looks for a deleter here when the tensor dies. So one
# structure that is never freed, with no deleter, serves every tensor.
_managed = abi.DLManagedTensor()
_CAPSULE_NAME = b"dltensor"
_new_capsule = ctypes.PYFUNCTYPE(
    ctypes.py_object, ctypes.c_void_p, ctypes.c_char_p, ctypes.c_void_p
)(("PyCapsule_New", ctypes.pythonapi))


def borrow(source: abi.DLTensor) -> torch.Tensor:
    """A leaf that is no view, so it has a version counter of its own."""
    _managed.dl_tensor = source
    described = _managed.dl_tensor
    described.data = source.data + source.byte_offset
    described.byte_offset = 0
    capsule = _new_capsule(ctypes.addressof(_managed), _CAPSULE_NAME, None)
    return torch.utils.dlpack.from_dlpack(capsule)


def borrow_bytes(address: int, count: int, where: abi.DLDevice) -> torch.Tensor:
    shape, strides = (ctypes.c_int64 * 1)(count), (ctypes.c_int64 * 1)(1)
    return borrow(abi.DLTensor(address, where, 1, DTYPES[torch.uint8], shape, strides, 0))


def lend(tensor: torch.Tensor, where: abi.DLDevice) -> abi.DLTensor:
    """Valid while both the tensor and the returned structure, which holds the shape, are alive."""
    rank = tensor.dim()
    array = ctypes.c_int64 * max(rank, 1)
    shape, strides = array(*tensor.shape), array(*tensor.stride())
    return abi.DLTensor(tensor.data_ptr(), where, rank, DTYPES[tensor.dtype], shape, strides, 0)
