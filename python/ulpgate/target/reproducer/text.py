"""A reproducer's text: its statements, names and literals, and fitting them into 25 lines."""

import collections
import dataclasses
import itertools
import keyword
import math
import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

import torch

MOST_LINES = 25
WIDTH = 120
MODULES = (
    *("contextlib", "copy", "ctypes", "faulthandler", "multiprocessing", "os", "random", "re"),
    *("sys", "types", "unittest", "unittest.mock", "zlib", "concurrent.futures", "numpy", "torch"),
)

_OURS = (
    "allowed around before bits check concurrent declared device exact excused got laid_out live "
    "memory repro_launching repro_loader repro_tails repro_triton result stand_in state stored "
    "why wrong _ along errors name now scale then id len pinned triton dict zip print range set "
    "str abs"
)
_LONGEST = (1000, 500, 250, 120, 60, 30, 0)  # limits on a literal's characters, tried in turn
_SHORT = 250
_MOST_ELEMENTS, _MOST_VALUES = 1 << 17, 256  # of a literal, in which runs are multiplied


@dataclasses.dataclass
class Line:
    """A statement. One that has a body is a block's header, without its colon."""

    code: str
    why: str = ""
    body: Sequence["Line"] = ()
    brief: bool = False  # whether its body always follows the colon


class Room(NamedTuple):
    """What a script has in it, or else in files beside it."""

    has_file: bool  # whether any tensor is stored
    has_helpers: bool  # whether it defines its own functions


class Names:
    """Gives each of the op's names a variable that hides nothing which the script uses."""

    def __init__(self) -> None:
        self._taken = {*keyword.kwlist, *MODULES, *_OURS.split()}
        self._given: dict[str, str] = {}

    def new(self, wanted: str) -> str:
        while wanted in self._taken:
            wanted += "_"
        self._taken.add(wanted)
        return wanted

    def __getitem__(self, name: str) -> str:
        if name not in self._given:
            self._given[name] = self.new(name)
        return self._given[name]


class Literals:
    """Values that are written out where there is room, and otherwise read from a file."""

    def __init__(self) -> None:
        self._items: list[tuple[str, object, str | None, str]] = []
        self._counts = collections.Counter[str]()

    def add(self, key: str, value: object, literal: str | None, when_stored: str = "") -> str:
        """Gives a mark to put in a statement. `when_stored` follows the value that is read."""
        self._counts[key] += 1
        key += f" {self._counts[key]}" * (self._counts[key] > 1)
        self._items.append((key, value, literal, when_stored))
        return f"\0{len(self._items) - 1}\0"

    def fit(self, script: Callable[[Room], list[Line]]) -> tuple[str, dict[str, object]]:
        """The most readable text that is short enough, and what it must find in the file."""
        for longest in _LONGEST:
            texts, stored = [], {}
            for key, value, literal, when_stored in self._items:
                read = f"stored[{quoted(key)}]{when_stored}"
                if literal is None or len(literal) > max(longest, len(read)):
                    stored[key], literal = value, read
                texts.append(literal)
            # Its own functions leave the script before its short tensors do.
            for has_helpers in (True, False)[: 1 + (longest <= _SHORT)]:
                room = Room(bool(stored), has_helpers)
                lines = _filled(script(room), texts)
                tries = [rows_of(lines, "", tightness) for tightness in range(3)]
                for rows in [*tries, tries[-1][1:]]:  # the first is a title
                    if len(rows) <= MOST_LINES:
                        return "\n".join(rows) + "\n", stored
        return "\n".join(tries[-1]) + "\n", stored


def _filled(lines: Sequence[Line], texts: list[str]) -> list[Line]:
    return [
        dataclasses.replace(
            line,
            code=re.sub("\0([0-9]+)\0", lambda mark: texts[int(mark[1])], line.code),
            body=_filled(line.body, texts),
        )
        for line in lines
    ]


def rows_of(lines: Sequence[Line], indent: str, tightness: int) -> list[str]:
    """From tightness 1 a short body follows its colon, and from 2 statements share rows."""
    rows: list[str] = []
    is_open = False  # whether another statement may follow on the last row
    for line in lines:
        if not line.code:
            rows += [""] * (tightness == 0)
            continue
        row = indent + line.code
        if line.body:
            whole = f"{row}: {'; '.join(each.code for each in line.body)}"
            is_flat = not any(each.body for each in line.body) and len(whole) <= WIDTH
            if is_flat and (line.brief or tightness > (len(line.body) > 1)):
                rows.append(_explained(whole, line.why))
            else:
                rows += _wrapped(_explained(f"{row}:", line.why), f"{indent}    ")
                rows += rows_of(line.body, f"{indent}    ", tightness)
        elif is_open and len(rows[-1]) + 2 + len(line.code) <= WIDTH:
            rows[-1] += f"; {line.code}"
        else:
            rows += _wrapped(row if tightness == 2 else _explained(row, line.why), indent)
        is_open = tightness == 2 and bool(indent) and not line.body
    return rows


def _explained(row: str, why: str) -> str:
    return f"{row}  # {why}" if why and len(row) + 4 + len(why) <= WIDTH else row


def _wrapped(row: str, indent: str) -> list[str]:
    """Breaks it after commas that are inside brackets and outside strings."""
    if len(row) <= WIDTH or row.lstrip().startswith("assert "):
        return [row]
    pieces, depth = [""], 0
    for token in re.findall(r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|, |.""", row):
        depth += (token in "([{") - (token in ")]}")
        pieces[-1] += token
        pieces += [""] * (token == ", " and depth > 0)
    rows = [pieces[0]]
    for piece in pieces[1:]:
        if len(rows[-1]) + len(piece.rstrip()) > WIDTH:
            rows[-1:] = [rows[-1].rstrip(), f"{indent}    "]
        rows[-1] += piece
    return rows


# ---- Values as Python ----


def quoted(text: str) -> str:
    """Every string from outside goes through this, so none can become code."""
    return repr(text) if '"' in text else f'"{repr(text)[1:-1]}"'


def is_name(word: str) -> bool:
    return word.isidentifier() and not keyword.iskeyword(word)


def number(value: float) -> str:
    if math.isfinite(value):
        return repr(value)
    return "torch.nan" if math.isnan(value) else "torch.inf" if value > 0 else "-torch.inf"


def tuple_of(items: Sequence[object]) -> str:
    return f"({', '.join(map(str, items))}{',' * (len(items) == 1)})"


def may_be_literal(values: torch.Tensor) -> bool:
    """`values` are float64."""
    fits = 0 < values.numel() <= _MOST_ELEMENTS
    return fits and len(torch.unique(values.contiguous().view(torch.int64))) <= _MOST_VALUES


def nested(words: Sequence[str], shape: Sequence[int]) -> str:
    """Lists within lists, where a run is multiplied: [[1.0] * 1024 + [0.0]]."""
    if not shape:
        return words[0]
    step = len(words) // shape[0]
    items = [nested(words[at : at + step], shape[1:]) for at in range(0, len(words), step)]
    parts: list[str | list[str]] = []
    for item, run in itertools.groupby(items):
        count = len(list(run))
        if (count - 1) * (len(item) + 2) > 16:
            parts.append(f"[{item}] * {count}")
        elif parts and isinstance(parts[-1], list):
            parts[-1] += [item] * count
        else:
            parts.append([item] * count)
    return " + ".join(p if isinstance(p, str) else f"[{', '.join(p)}]" for p in parts)


def words_for(values: torch.Tensor, dtype: torch.dtype) -> list[str]:
    """Each of the float64 values, in the fewest digits that `dtype` reads back as it."""
    bits, places = torch.unique(values.contiguous().view(torch.int64), return_inverse=True)
    words = [_word(value, dtype) for value in bits.view(torch.float64).tolist()]
    return [words[place] for place in places.flatten().tolist()]


def _word(value: float, dtype: torch.dtype) -> str:
    if not dtype.is_floating_point:
        return str(bool(value) if dtype == torch.bool else int(value))
    if not math.isfinite(value) or len(repr(value)) <= 7 or dtype.itemsize == 1:
        return number(value)
    rounded = [float(f"{value:.{digits}g}") for digits in range(1, 18)]
    read = torch.tensor(rounded, dtype=dtype, device="cpu").tolist()
    return repr(rounded[read.index(value)])
