"""The timings, joined to the library's own cost models."""

import ctypes
import lzma
import re
import zlib
from ctypes import POINTER, byref, c_bool, c_char_p, c_double, c_int, c_size_t, c_void_p
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]

HELD_OUT_ONE_IN = 4


@dataclass(frozen=True)
class Case:
    flags: str
    handle: int
    rows: Indices  # its timings, among which the choice is made
    cublas: int | None  # the timing of cuBLAS itself

    @property
    def is_headline(self) -> bool:
        return self.flags.startswith("--name")

    @property
    def is_held_out(self) -> bool:
        return not self.is_headline and zlib.crc32(self.flags.encode()) % HELD_OUT_ONE_IN == 0


class Timings:
    """Each is of one case on one path, with one plan. Those that the library has lost are left out."""

    def __init__(self, data: Path, module: Path) -> None:
        self.models = models = ctypes.CDLL(str(module.resolve()))
        models.fit_case.restype = models.fit_timing.restype = c_void_p
        models.fit_timing.argtypes = [c_void_p, c_char_p, c_int, c_int]
        models.fit_predict.argtypes = [c_void_p, c_size_t, c_void_p]
        models.fit_choose.argtypes = [c_void_p, c_bool, c_bool, POINTER(c_double)]
        models.fit_choose.restype = c_char_p
        models.fit_costs.restype = POINTER(c_double)

        header, *lines = lzma.decompress(data.read_bytes()).decode().splitlines()
        capability, sms, *rates, self.device = header.split(maxsplit=5)
        models.fit_set_device(int(capability), int(sms), *(c_double(float(rate)) for rate in rates))
        count = c_size_t()
        self.constants: Floats = np.ctypeslib.as_array(models.fit_costs(byref(count)), (count.value,))

        self.cases: list[Case] = []
        self.stale = 0
        kept: list[tuple[int, str, str, float]] = []
        for line in lines:
            flags, _, words = line.partition(" :")
            if not (case := models.fit_case(flags.encode())):
                raise ValueError(f"{data}: `tileblas bench` does not take {flags}")
            rows, cublas = [], None
            kind = " ".join(re.findall(r"--(?:dtype|op) \S+", flags))
            for word in words.split():
                plan, microseconds = word.split("=")
                path, slices, variant = plan.split("/")
                handle = models.fit_timing(case, path.encode(), int(slices), int(variant))
                if not handle or not np.isfinite(self.predict_handles(np.array([handle], np.uintp))[0]):
                    self.stale += 1
                    continue
                if path == "cublas":
                    cublas = len(kept)
                else:
                    rows.append(len(kept))
                kept.append((handle, path, kind, 1e-6 * float(microseconds)))
            self.cases.append(Case(flags, case, np.array(rows, np.intp), cublas))
        self.cases = [case for case in self.cases if len(case.rows)]
        handles, paths, kinds, seconds = zip(*kept, strict=True)
        self.handles = np.array(handles, np.uintp)
        self.paths = np.array(paths)
        self.kinds = np.unique(np.char.add(paths, kinds), return_inverse=True)[1]  # by path, type and routine
        self.seconds: Floats = np.array(seconds)

    def predict_handles(self, handles: NDArray[np.uintp]) -> Floats:
        seconds = np.empty(len(handles))
        self.models.fit_predict(handles.ctypes.data, len(handles), seconds.ctypes.data)
        return seconds

    def predict(self, rows: Indices) -> Floats:
        return self.predict_handles(self.handles[rows])

    def offered(self, case: Case, ours_only: bool) -> Indices:
        return case.rows[~np.char.endswith(self.paths[case.rows], "cublaslt")] if ours_only else case.rows

    def choose(self, case: Case, ours_only: bool = False, wins_only: bool = False) -> tuple[str, int | None]:
        """The path that dispatch takes, or "" if it declines; and any timing of it with that plan."""
        seconds = c_double()
        path: str = self.models.fit_choose(case.handle, ours_only, wins_only, byref(seconds)).decode()
        rows = case.rows[self.paths[case.rows] == path]
        same = rows[np.isclose(self.predict(rows), seconds.value, rtol=1e-9, atol=0)]
        return path, int(same[0]) if len(same) else None
