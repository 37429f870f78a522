"""A model's built code in this process, with what its entry points share: weights, workspaces, state and threads."""

import ctypes
import os
import queue
import weakref
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from .errors import CompileError, RunError
from .header import Header
from .toolchain import build_library


def aligned_bytes(count: int) -> np.ndarray:
    room = np.empty(count + 64, np.uint8)
    start = -room.ctypes.data % 64
    return room[start : start + count]


class Workspace:
    """The memory of one call at a time, and the calls that have been prepared for it."""

    def __init__(self, size: int) -> None:
        self.memory = aligned_bytes(size)
        self.calls: dict[object, Any] = {}
        self.latest: dict[str, Any] = {}  # by entry point


class Library:
    """`take` gives a workspace and `give` returns it. A state or a pool serves one call at a time, so then there is
    one workspace, and `take` waits for it. Otherwise there is one for each call in progress."""

    take: Callable[[], Workspace]
    give: Callable[[Workspace], None]

    def __init__(self, source: Path) -> None:
        """The source was generated with --name net --weights external."""
        self.header = Header(source.with_suffix(".h").read_text("utf-8"))
        path = build_library(source)
        try:
            self.code = ctypes.CDLL(str(path))
        except OSError as error:
            raise CompileError(f"the built model cannot be loaded: {error}") from None
        self.weights = aligned_bytes(self.header.macro("NET_WEIGHTS_SIZE"))
        with source.with_suffix(".bin").open("rb") as file:
            file.readinto(self.weights.data)
        self.state = self.header.struct("net_state")() if "net_state" in self.header.bodies else None
        self.thread_count = self.header.macro("NET_MAX_THREADS")
        self.threads = (ctypes.c_uint64 * (48 * self.thread_count))()
        self.start()
        if self.thread_count:
            weakref.finalize(self, self.function("net_threads_stop", None), self.threads).atexit = False
        LOADED.add(self)

    def start(self) -> None:
        """Also in a forked child, which has none of its parent's threads, nor the calls that they were making."""
        size = self.header.macro("NET_WORKSPACE_SIZE")
        self.pool = None
        if self.thread_count:
            self.pool = self.function("net_threads_start", ctypes.c_void_p)(self.threads, self.thread_count)
        if self.pool or self.state is not None:
            only: queue.SimpleQueue[Workspace] = queue.SimpleQueue()
            only.put(Workspace(size))
            self.take, self.give = only.get, only.put
            return
        idle: list[Workspace] = []

        def take() -> Workspace:
            try:
                return idle.pop()
            except IndexError:
                return Workspace(size)

        self.take, self.give = take, idle.append

    def function(self, name: str, result: Any) -> Any:
        function = self.code[name]
        function.restype = result
        return function

    def addresses(self) -> dict[str, int | None]:
        """For the fields of net_inputs that are the same in every call."""
        state = None if self.state is None else ctypes.addressof(self.state)
        return {"weights": self.weights.ctypes.data, "pool": self.pool, "state": state}

    def lengths(self) -> dict[str, int]:
        """The sizes that the state counts."""
        fields = self.state._fields_ if self.state is not None else []
        return {name: getattr(self.state, name) for name, kind in fields if kind is ctypes.c_int64}

    def failure(self, status: int) -> RunError:
        return RunError(self.function("net_status_text", ctypes.c_char_p)(status).decode(), status)

    def reset(self) -> None:
        workspace = self.take()
        try:
            if self.state is not None:
                self.function("net_state_reset", None)(ctypes.byref(self.state))
        finally:
            self.give(workspace)


LOADED: weakref.WeakSet[Library] = weakref.WeakSet()


def restart_all() -> None:
    for library in LOADED:
        library.start()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=restart_all)
