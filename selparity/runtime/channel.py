"""Length-prefixed messages over a worker's standard input and output.

Workers under another Python load this module too, so it imports only the standard library.
"""

from __future__ import annotations

import os
import struct
from typing import IO

HANDSHAKE = b"selparity channel\n"
_SIZE = struct.Struct("d")  # a double, because R has no 64-bit integers


def redirect_standard_streams() -> tuple[int, int]:
    """Return the request and reply descriptors, and detach them from stdin and stdout.

    After this call in a worker, stdin is empty and stdout is an alias of stderr, so that user code
    cannot read a request or corrupt a reply.
    """
    requests, replies = os.dup(0), os.dup(1)
    with open(os.devnull, "rb") as empty:
        os.dup2(empty.fileno(), 0)
    os.dup2(2, 1)
    os.write(replies, HANDSHAKE)
    return requests, replies


def open_channel() -> tuple[IO[bytes], IO[bytes]]:
    """Return a Python worker's request and reply streams."""
    requests, replies = redirect_standard_streams()
    return os.fdopen(requests, "rb"), os.fdopen(replies, "wb")


def write_message(stream: IO[bytes], message: bytes) -> None:
    stream.write(_SIZE.pack(len(message)))
    stream.write(message)
    stream.flush()


def read_message(stream: IO[bytes]) -> bytes:
    """Return the next message; raise EOFError if the stream ends first."""
    (size,) = _SIZE.unpack(_read_exactly(stream, _SIZE.size))
    return _read_exactly(stream, int(size))


def _read_exactly(stream: IO[bytes], size: int) -> bytes:
    data = stream.read(size)
    if len(data) < size:
        raise EOFError
    return data
