"""Takes every rank's facts to rank 0 and its answer back, by calls that cannot wait for ever."""

import os
import sys
import threading
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any

from . import _process

TAG = 32767  # the highest that every MPI allows
TOKEN_BYTES = 8


class Store:
    """A key of torch.distributed's store for each direction, which holds the latest message."""

    def __init__(self, store: Any, rank: int, size: int, timeout: float) -> None:
        self.store, self.rank, self.size, self.timeout = store, rank, size, timeout

    def call(self, method: str, sender: int, receiver: int, *values: bytes) -> bytes:
        """A store that fails or freezes is left alone from then on."""
        results: list[bytes] = []

        def attempt(store: Any) -> None:
            with suppress(RuntimeError):
                results.append(getattr(store, method)(f"ddpbench/{sender}/{receiver}", *values))

        if self.store is not None:
            thread = threading.Thread(target=attempt, args=[self.store], daemon=True)
            thread.start()
            thread.join(self.timeout)
        if not results:
            self.store = None
        return results[0] if results else b""

    def send(self, peer: int, message: bytes) -> None:
        self.call("set", self.rank, peer, message)

    def receive(self, peer: int) -> bytes | None:
        message = self.call("compare_set", peer, self.rank, b"", b"")  # get() would wait
        if message:
            self.call("compare_set", peer, self.rank, message, b"")
        return message or None

    def has_reached(self, peer: int) -> bool:
        return not self.call("compare_set", self.rank, peer, b"", b"")


class World:
    """Single messages, since a collective that one rank skips would spoil the script's own."""

    def __init__(self, mpi: Any) -> None:
        self.mpi, self.comm = mpi, mpi.COMM_WORLD
        self.rank, self.size = self.comm.Get_rank(), self.comm.Get_size()
        self.sends: dict[int, Any] = {}

    def send(self, peer: int, message: bytes) -> None:
        self.sends[peer] = self.comm.Isend(message, peer, TAG)
        UNFINISHED[:] = [*(r for r in UNFINISHED if not r.Test()), self.sends[peer]]

    def receive(self, peer: int) -> bytes | None:
        message, status = None, self.mpi.Status()
        while self.comm.Iprobe(peer, TAG, status):
            message = bytearray(status.Get_count())
            self.comm.Recv(message, peer, TAG)
        return None if message is None else bytes(message)

    def has_reached(self, peer: int) -> bool:
        return bool(self.sends[peer].Test())


UNFINISHED: list[Any] = []  # a request keeps its buffer, which may have to outlive the call


def connect(group: Any, timeout: float) -> Store | World | None:
    if group and group.size() > 1:
        store = sys.modules["torch.distributed"].distributed_c10d._get_default_store()
        if store is not None:
            return Store(store, group.rank(), group.size(), timeout)
    mpi = _process.running_mpi()
    if not mpi or _process.inherited() or _process.is_child():
        return None
    may_call = mpi.Is_thread_main() or mpi.Query_thread() == mpi.THREAD_MULTIPLE
    return World(mpi) if may_call and mpi.COMM_WORLD.Get_size() > 1 else None


def await_each(peers: Iterable[int], is_done: Callable[[int], bool], seconds: float) -> None:
    deadline, pause = time.monotonic() + seconds, 0.001
    while (peers := [p for p in peers if not is_done(p)]) and time.monotonic() < deadline:
        time.sleep(pause := min(2 * pause, 0.1))


def consult(
    channel: Store | World, own: bytes, judge: Callable[[list[bytes]], bytes], timeout: float
) -> bytes:
    """A question carries a token, so that an answer to an earlier one is not taken for its own."""
    heard: dict[int, bytes] = {}
    token = b"" if channel.rank == 0 else os.urandom(TOKEN_BYTES)

    def hear(peer: int) -> bool:
        message = channel.receive(peer)
        if message and message.startswith(token):
            heard[peer] = message
        return peer in heard

    if channel.rank > 0:
        channel.send(0, token + own)
        await_each([0], hear, 2 * timeout)  # rank 0 may come late, and then wait for another
        if heard:
            return heard[0][TOKEN_BYTES:]
        channel.send(0, b"")  # withdraws the question
        return judge([own])
    await_each(range(1, channel.size), hear, timeout)
    answer = judge([own, *(message[TOKEN_BYTES:] for message in heard.values())])
    for peer, message in heard.items():
        channel.send(peer, message[:TOKEN_BYTES] + answer)
    await_each(heard, channel.has_reached, timeout)  # the store may end with this process
    return answer
