"""Any function of a move, computed by Python one tile of states at a time and then remembered.

A run stays for many steps in a small part of the grid, so few tiles serve it, however large n is.
"""

import ctypes
import threading
from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from simulate.functions.calls import Callback, Handle, call_address, compiled_reader

Points = Mapping[str, NDArray[np.int64]]
OnArrays = Callable[[Points], NDArray[Any]]
"""From arrays of i, j, new_i and new_j to an array of integers or doubles."""

TILE_BITS = 10
SLOT_BITS = 12
SLOTS = 1 << SLOT_BITS
# One array of words holds a header, then the key of each slot, then the values of each slot.
CALLBACK, ROW_BITS, COLUMN_BITS, KEYS = range(4)
KEY_WORDS = 4
VALUES = KEYS + KEY_WORDS * SLOTS
WORDS = VALUES + (SLOTS << TILE_BITS)
GOLDEN_RATIO = 0x61C8864680B583EB


class Tiled:
    """A function of counts from 0 to n. Tiles have 2^bits states along each count."""

    calls_python = True

    def __init__(self, function: OnArrays, n: int, bits: tuple[int, int]) -> None:
        self._function, self._n, self._bits = function, n, bits
        self._tile = lru_cache(SLOTS)(self._compute)
        self._computing = threading.Lock()
        # Kernels read without a lock, so each thread copies tiles into slots of its own.
        self._own = threading.local()

    def handle(self) -> Handle:
        own = self._own
        if not hasattr(own, "words"):
            own.error, own.callback = None, Callback(self._fill)
            own.words = np.empty(WORDS, dtype=np.int64)
            own.words[:KEYS] = ctypes.cast(own.callback, ctypes.c_void_p).value, *self._bits
            own.words[KEYS:VALUES] = -1
        return compiled_reader(_read).address, own.words.ctypes.data

    def check(self) -> None:
        own = self._own
        if error := getattr(own, "error", None):
            own.error, own.words[KEYS:VALUES] = None, -1
            raise error

    def _fill(self, slot: int, row: int, column: int, move_i: int, move_j: int) -> int:
        own = self._own
        values = own.words[VALUES + (slot << TILE_BITS) :][: 1 << sum(self._bits)]
        values[:] = 0
        if own.error is None:
            try:
                with self._computing:
                    values[:] = self._tile(row, column, move_i, move_j)
            except BaseException as error:  # it cannot pass through the kernel
                own.error = error
        own.words[KEYS + KEY_WORDS * slot :][:KEY_WORDS] = row, column, move_i, move_j
        return 0

    def _compute(self, row: int, column: int, move_i: int, move_j: int) -> NDArray[np.int64]:
        def counts(tile: int, bits: int, move: int) -> NDArray[np.int64]:
            # Where the move would leave the grid, the nearest state stands in. No run reads it.
            return np.clip(
                (tile << bits) + np.arange(1 << bits), -min(move, 0), self._n - max(move, 0)
            )

        i = counts(row, self._bits[0], move_i)[:, None]
        j = counts(column, self._bits[1], move_j)[None, :]
        values = self._function({"i": i, "j": j, "new_i": i + move_i, "new_j": j + move_j})
        flat = np.broadcast_to(values, (i.size, j.size)).ravel()
        return flat.view(np.int64) if flat.dtype == np.float64 else flat.astype(np.int64)


def _read(words: Any, i: int, j: int, new_i: int, new_j: int) -> Any:
    row_bits, column_bits = words[ROW_BITS], words[COLUMN_BITS]
    row, column, move_i, move_j = i >> row_bits, j >> column_bits, new_i - i, new_j - j
    mixed = (row + (column << 15) + (move_i << 30) + (move_j << 45)) * GOLDEN_RATIO
    slot = (mixed >> (64 - SLOT_BITS)) & (SLOTS - 1)
    key = KEYS + KEY_WORDS * slot
    same_tile = words[key] == row and words[key + 1] == column
    if not (same_tile and words[key + 2] == move_i and words[key + 3] == move_j):
        call_address(words[CALLBACK], slot, row, column, move_i, move_j)
    place = ((i - (row << row_bits)) << column_bits) + j - (column << column_bits)
    return words[VALUES + (slot << TILE_BITS) + place]
