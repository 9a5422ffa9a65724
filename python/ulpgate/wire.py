"""Messages to and from C, as base/frame.h lays them out."""

import json
import socket
import struct
from collections.abc import Mapping
from typing import Any

import torch

from ulpgate.target import abi, dlpack

Tensors = dict[str, torch.Tensor]
Message = dict[str, Any]  # its "tensors" are Tensors by group

DTYPES = dlpack.CASE_DTYPES | {"fp64": torch.float64, "int64": torch.int64}
DTYPES["uint8"] = torch.uint8  # for bytes, which no snapshot is
_NAMES = {dtype: name for name, dtype in DTYPES.items()}


def snapshots(tensors: Tensors) -> Tensors:
    """Contiguous copies on the host, in dtypes that C knows. Those of one dtype come in one piece,
    since each copy waits for the device."""
    groups: dict[tuple[torch.device, torch.dtype], Tensors] = {}
    for name, tensor in tensors.items():
        groups.setdefault((tensor.device, tensor.dtype), {})[name] = tensor.detach().to_dense()
    copies: Tensors = {}
    for (_, dtype), group in groups.items():
        wide = torch.float32 if dtype.is_floating_point else torch.int64
        known = dtype if dtype.is_floating_point and dtype in _NAMES else wide
        copies |= parted(joined(group).to("cpu", known), group)
    return {name: copies[name] for name in tensors}


def joined(tensors: Tensors) -> torch.Tensor:
    """A copy of their elements, end to end."""
    return torch.cat([each.reshape(-1) for each in tensors.values()])


def parted(flat: torch.Tensor, like: Tensors) -> Tensors:
    """Views of what was joined."""
    parts = torch.split(flat, [each.numel() for each in like.values()])
    return {name: part.view(like[name].shape) for name, part in zip(like, parts, strict=True)}


class Line:
    def __init__(self, descriptor: int) -> None:
        self.descriptor = descriptor
        self._socket = socket.socket(fileno=descriptor)

    def send(
        self, kind: str, tensors: Mapping[str, Mapping[str, torch.Tensor]] = {}, **fields: object
    ) -> None:
        """The tensors are snapshots."""
        places: dict[str, dict[str, object]] = {group: {} for group in tensors}
        pieces: list[memoryview] = []
        for group, members in tensors.items():
            for name, tensor in members.items():
                dtype = _NAMES[tensor.dtype]
                places[group][name] = {"dtype": dtype, "shape": tensor.shape, "piece": len(pieces)}
                pieces.append(tensor.reshape(-1).view(torch.uint8).numpy().data)
        head = {"kind": kind, "tensors": places, **fields}
        text = abi.encode(json.dumps({k: _printable(v) for k, v in head.items()}))
        sizes = [len(text), len(pieces), *map(len, pieces)]
        self._socket.sendall(struct.pack(f"={len(sizes)}Q", *sizes) + text)
        for piece in pieces:
            self._socket.sendall(piece)

    def receive(self) -> Message:
        length, count = struct.unpack("=2Q", self._read(16))
        sizes = struct.unpack(f"={count}Q", self._read(8 * count))
        message: Message = json.loads(self._read(length))
        pieces = [self._read(size) for size in sizes]
        for members in message.setdefault("tensors", {}).values():
            for name, place in members.items():
                dtype, data = DTYPES[place["dtype"]], pieces[place["piece"]]
                flat = torch.frombuffer(data, dtype=dtype) if data else torch.zeros(0, dtype=dtype)
                members[name] = flat.view(place["shape"])
        return message

    def _read(self, size: int) -> bytearray:
        data = bytearray(size)
        rest = memoryview(data)
        while rest:
            count = self._socket.recv_into(rest)
            if not count:
                raise EOFError("ulpgate has gone")
            rest = rest[count:]
        return data


def _printable(value: object) -> object:
    """Jansson refuses the escapes of a null and of half a surrogate pair."""
    return abi.encode(value).decode() if isinstance(value, str) else value
