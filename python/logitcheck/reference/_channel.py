"""The socket to the library. host/diagnose/replay/channel.h lists the messages."""

from __future__ import annotations

import json
import math
import socket
import struct
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

_LENGTH = struct.Struct("=Q")


class Hangup(BaseException):
    """The library has finished, or failed. It is no Exception, so that no model catches it."""


class Channel:
    def __init__(self, connection: socket.socket) -> None:
        self._connection = connection

    def _read_into(self, buffer: memoryview) -> None:
        while buffer.nbytes:
            try:
                count = self._connection.recv_into(buffer)
            except ConnectionError:
                count = 0
            if not count:
                raise Hangup
            buffer = buffer[count:]

    def _read(self, size: int) -> bytearray:
        data = bytearray(size)
        self._read_into(memoryview(data))
        return data

    def receive(self) -> dict[str, Any]:
        (size,) = _LENGTH.unpack(self._read(_LENGTH.size))
        return dict(json.loads(self._read(size).decode(errors="replace")))

    def receive_tensor(self, shape: Sequence[int], dtype: torch.dtype = torch.float32) -> Tensor:
        tensor = torch.empty(math.prod(shape), dtype=dtype)
        self._read_into(tensor.numpy().data.cast("B"))
        return tensor.view(*shape) if shape else tensor[0]

    def send(self, kind: str, rows: Tensor | None = None, **fields: Any) -> None:
        header = json.dumps({"do": kind, **fields}, allow_nan=False).encode()
        try:
            self._connection.sendall(_LENGTH.pack(len(header)) + header, socket.MSG_NOSIGNAL)
            if rows is not None:
                values = rows.detach().to("cpu", torch.float32).contiguous().numpy()
                self._connection.sendall(values.reshape(-1).data.cast("B"), socket.MSG_NOSIGNAL)
        except ConnectionError:
            raise Hangup from None
