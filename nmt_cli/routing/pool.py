"""Loads models when they are first needed, and unloads them to stay within a bound on memory."""

import gc
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from threading import Condition, Lock

from nmt_cli.store.checkpoint import WEIGHTS
from nmt_cli.translation.translator import Translator

Folders = tuple[Path, ...]  # They are one model, or the members of an ensemble.


@dataclass
class _Slot:
    size: int
    users: int = 0
    translator: Translator | None = None
    loading: Lock = field(default_factory=Lock)


class Pool:
    """A model counts as the size of its weights' file. One that exceeds the bound is held alone."""

    def __init__(self, load: Callable[[Folders], Translator], max_bytes: int | None) -> None:
        self._load, self._max_bytes = load, max_bytes
        self._slots: dict[Folders, _Slot] = {}  # The least recently used comes first.
        self._changed = Condition()
        # A caller holds this while it waits for room, so that a busy model gets no new users.
        self._entrance = Lock()

    @property
    def loaded(self) -> list[Folders]:
        with self._changed:
            return [folders for folders, slot in self._slots.items() if slot.translator]

    @contextmanager
    def using(self, folders: Folders) -> Iterator[Translator]:
        """Keep a model loaded until the block ends. Blocks must not nest, as this may wait."""
        slot = self._enter(folders)
        try:
            with slot.loading:
                slot.translator = slot.translator or self._load(folders)
            yield slot.translator
        finally:
            self._leave(folders)

    def _enter(self, folders: Folders) -> _Slot:
        with self._entrance, self._changed:
            if folders not in self._slots:
                files = [folder / WEIGHTS for folder in folders]  # Loading reports a missing one.
                size = sum(file.stat().st_size for file in files if file.exists())
                self._make_room(size)
                self._slots[folders] = _Slot(size)
            self._slots[folders].users += 1
            return self._slots[folders]

    def _leave(self, folders: Folders) -> None:
        with self._changed:
            slot = self._slots.pop(folders)
            slot.users -= 1
            if slot.translator or slot.users:
                self._slots[folders] = slot
            self._changed.notify_all()

    def _make_room(self, size: int) -> None:
        while self._slots and not self._fits(size):
            if idle := [folders for folders, slot in self._slots.items() if not slot.users]:
                self._slots.pop(idle[0]).translator = None
                gc.collect()  # Free its weights before the next model's are read.
            else:
                self._changed.wait()

    def _fits(self, size: int) -> bool:
        held = sum(slot.size for slot in self._slots.values())
        return self._max_bytes is None or held + size <= self._max_bytes
