"""The child process that runs the user's C++. runtime/channel.cpp is the other end of the channel."""

from __future__ import annotations

import codecs
import contextlib
import os
import signal
import socket
import struct
import subprocess
import sys
import tempfile
import weakref
from collections.abc import Sequence
from enum import IntEnum
from typing import IO, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ascemu.cpp.build import Build
from ascemu.cpp.forms import Form, parse_form
from ascemu.errors import InputError

HOST = 0  # the slot of the program's own thread; each running core has another
_HEADER = struct.Struct("4q")
_COMMAND = struct.Struct("3q")
_INBOX_BYTES = 1 << 18


class _Order(IntEnum):
    RESUME = 0
    START = 1
    PEEK = 2
    POKE = 3
    INVOKE = 4


class Chunk(NamedTuple):
    """Logged calls. The one at `asked`, unless that is the end, waits for a reply."""

    words: NDArray[np.int64]
    asked: int
    is_last: bool  # the core has returned from the kernel


class Ended(Exception):
    """The process is gone. `status` is its exit status, or minus the signal that ended it."""

    def __init__(self, status: int) -> None:
        how = f"exited with status {status}" if status >= 0 else f"was ended by signal {-status}"
        super().__init__(f"the program {how}" + (f" ({signal.strsignal(-status)})" if status < 0 else ""))
        self.status = status


class Process:
    """It runs only between a command and the chunk that answers it."""

    def __init__(self, build: Build, command_line: Sequence[str]) -> None:
        self.build = build
        self.forms: list[Form] = []
        self._socket, theirs = socket.socketpair()
        self._socket.settimeout(None)
        self._inbox = memoryview(bytearray(_INBOX_BYTES))
        self._outbox = b""  # small commands wait for the next that needs an answer
        self._running_ahead: int | None = None  # the slot whose next chunk is on its way
        self._early: dict[int, Chunk] = {}
        self._outputs = [_Output(sys.stdout), _Output(sys.stderr)]
        try:
            with theirs:
                self._child = subprocess.Popen(
                    command_line,
                    executable=build.executable,
                    pass_fds=[theirs.fileno()],
                    stdout=self._outputs[0].descriptor,
                    stderr=self._outputs[1].descriptor,
                    env=os.environ | {"ASCEMU_CHANNEL": str(theirs.fileno())},
                )
        except OSError as error:
            self._socket.close()
            raise InputError(f"cannot run the program that was built, {build.executable}: {error.strerror}") from None
        self.close = weakref.finalize(self, _close, self._child, self._socket, self._outputs, os.getpid())

    def is_running(self) -> bool:
        """False too in a fork of the Python process that started it, whose child it is not."""
        return self.close.alive and self._child.poll() is None

    def pass_on_output(self) -> None:
        """Before either side goes on to print, show what the other has printed."""
        for output in self._outputs:
            output.flush()

    def run_ahead(self, slot: int) -> None:
        """Resume a core that needs no reply, so that it works on its next chunk while Python replays the last."""
        self.resume(slot)
        self._running_ahead = slot

    def receive(self, slot: int = HOST) -> Chunk:
        if slot in self._early:
            return self._early.pop(slot)
        self._running_ahead = None
        inbox = self._inbox
        have = self._receive_into(inbox, _HEADER.size)
        is_last, count, asked, text_size = _HEADER.unpack_from(inbox)
        text_start = _HEADER.size + 8 * count
        missing = text_start + text_size - have
        if missing > len(inbox) - have:
            inbox = memoryview(bytearray(inbox[:have]) + bytes(missing))
        if missing > 0:
            self._receive_into(inbox[have:], missing)
        if text_size:  # at once, since another core may use the form while this one is blocked
            self.forms.append(parse_form(bytes(inbox[text_start : text_start + text_size])))
        return Chunk(np.frombuffer(inbox, np.int64, count, _HEADER.size).copy(), asked, bool(is_last))

    def resume(self, slot: int, reply: Sequence[int] = ()) -> None:
        self._send(_Order.RESUME, slot, _packed(reply))

    def start(self, slot: int, words: Sequence[int]) -> None:
        """Run the kernel that was last launched, on a new core."""
        self._set_aside_early_chunk()
        self._early.pop(slot, None)  # of a core that was ended from Python
        self._send(_Order.START, slot, _packed(words))

    def invoke(self, invoker: int, kernel: int, arguments: bytes) -> None:
        """Call an entry, which answers with its launch."""
        self._send(_Order.INVOKE, HOST, _packed((invoker, kernel)) + arguments)

    def peek(self, address: int, target: memoryview) -> None:
        self._outbox += _COMMAND.pack(_Order.PEEK, address, len(target))
        self._flush()
        self._receive_into(target, len(target))

    def poke(self, address: int, data: bytes | memoryview) -> None:
        self._outbox += _COMMAND.pack(_Order.POKE, address, len(data))
        if len(data) < _INBOX_BYTES:
            self._outbox += data
        else:
            self._flush(data)

    def _send(self, order: _Order, target: int, data: bytes) -> None:
        self._outbox += _COMMAND.pack(order, target, len(data)) + data
        self._flush()

    def _flush(self, more: bytes | memoryview = b"") -> None:
        self._set_aside_early_chunk()
        data, self._outbox = self._outbox, b""
        try:
            self._socket.sendall(data, socket.MSG_NOSIGNAL)
            if more:
                self._socket.sendall(more, socket.MSG_NOSIGNAL)
        except ConnectionError:
            raise self._ended() from None

    def _set_aside_early_chunk(self) -> None:
        if (slot := self._running_ahead) is not None:
            self._early[slot] = self.receive(slot)

    def _receive_into(self, target: memoryview, least: int) -> int:
        have = 0
        while have < least:
            try:
                more = self._socket.recv_into(target[have:])
            except ConnectionError:
                more = 0
            if not more:
                raise self._ended()
            have += more
        return have

    def _ended(self) -> Ended:
        status = self._child.wait()
        self.close()
        return Ended(status)


def _packed(words: Sequence[int]) -> bytes:
    return struct.pack(f"{len(words)}q", *words)


def _close(child: subprocess.Popen[bytes], channel: socket.socket, outputs: Sequence[_Output], parent: int) -> None:
    channel.close()
    if os.getpid() == parent:
        child.kill()
        child.wait()
        for output in outputs:
            output.close()


class _Output:
    """Lets the child write where a stream of Python's goes. One that is no file, as in a notebook, is fed from one."""

    def __init__(self, stream: IO[str] | None) -> None:
        self._stream, self._file, self._read = stream, None, 0
        self._decoder = codecs.getincrementaldecoder("utf-8")(errors="replace")
        try:
            self.descriptor = subprocess.DEVNULL if stream is None else stream.fileno()
        except (OSError, ValueError, AttributeError):
            self._file = tempfile.TemporaryFile()  # noqa: SIM115
            self.descriptor = self._file.fileno()
        self.flush()

    def flush(self) -> None:
        if self._stream is None:
            return
        with contextlib.suppress(ValueError):  # the stream has been closed since
            while self._file and (data := os.pread(self.descriptor, 1 << 20, self._read)):
                self._read += len(data)
                self._stream.write(self._decoder.decode(data))
            self._stream.flush()

    def close(self) -> None:
        with contextlib.suppress(OSError):
            self.flush()
        if self._file:
            self._file.close()
