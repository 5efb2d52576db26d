"""Being stopped, as by a scheduler or a closed terminal, without leaving files or workers."""

import os
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType

_STOPS = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]
_LOOK_EVERY_S = 0.2
_pending: list[Callable[[], object]] = []


@contextmanager
def cleaning_up(clean: Callable[[], object]) -> Iterator[None]:
    """Call `clean` on leaving, or before a signal ends the process.

    Signals that the program handles or ignores, as under nohup, are left alone.
    """
    in_main = threading.current_thread() is threading.main_thread()
    ours = [stop for stop in _STOPS if in_main and signal.getsignal(stop) == signal.SIG_DFL]
    _pending.append(clean)
    for stop in ours:
        signal.signal(stop, _clean_and_end)
    try:
        yield
    finally:
        try:
            clean()
        finally:
            _pending.remove(clean)
            for stop in ours:
                signal.signal(stop, signal.SIG_DFL)


def _clean_and_end(number: int, _: FrameType | None = None) -> None:
    """It raises nothing, since libraries' callbacks and finalisers would swallow that."""
    try:
        for clean in reversed(_pending):
            clean()
    finally:
        signal.signal(number, signal.SIG_DFL)
        signal.raise_signal(number)


def end_with_parent(parent: int) -> None:
    """Stop this worker once its parent has gone, however that ended."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(_LOOK_EVERY_S)
        os.kill(os.getpid(), signal.SIGTERM)

    # On Windows the parent may be a launcher, and its number never changes.
    if os.name == "posix":
        threading.Thread(target=watch, daemon=True).start()
