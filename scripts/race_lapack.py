#!/usr/bin/env python3
"""Times LAPACK's drivers in f64 as scipy calls them: in its own LAPACK, on the GPU, and where the rule says.

Run it as `tileblas run -- python3 scripts/race_lapack.py`, with scipy from PyPI. Each time is the best of its
calls, in place, with all copies to and from the GPU. The rule's calls take turns with the CPU's. The GPU's
come apart, as a call on the CPU is slower after one of them.
"""

import argparse
import ctypes
import functools
import time
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.linalg import lapack

AUTO, CPU, SM90 = 1, 2, 3  # of tileblas_backend; a forced CPU leaves a driver to the program's LAPACK
FEWEST_CALLS, MOST_CALLS, ENOUGH_SECONDS = 2, 200, 1.0

# Each takes two matrices that it may overwrite, and has the largest order to time by default.
DRIVERS: dict[str, tuple[Callable[[Any, Any], Any], int]] = {
    "getrf": (lambda a, _: lapack.dgetrf(a, overwrite_a=1), 8192),
    "potrf": (lambda a, _: lapack.dpotrf(a, overwrite_a=1, clean=0), 8192),
    "geqrf": (lambda a, _: lapack.dgeqrf(a, lwork=64 * len(a), overwrite_a=1), 4096),
    "syevd": (lambda a, _: lapack.dsyevd(a, overwrite_a=1), 4096),
    "gesdd": (lambda a, _: lapack.dgesdd(a, overwrite_a=1), 2048),
    "gesv": (lambda a, b: lapack.dgesv(a, b, overwrite_a=1, overwrite_b=1), 4096),
    "getri": (
        lambda a, _: lapack.dgetri(a, np.arange(len(a), dtype="i"), lwork=64 * len(a), overwrite_lu=1),
        2048,
    ),
    "potri": (lambda a, _: lapack.dpotri(a, overwrite_c=1), 4096),
    "syevr": (lambda a, _: lapack.dsyevr(a, lwork=64 * len(a), overwrite_a=1), 2048),
    "sygvd": (lambda a, b: lapack.dsygvd(a, b, overwrite_a=1, overwrite_b=1), 2048),
    "syev": (lambda a, _: lapack.dsyev(a, lwork=64 * len(a), overwrite_a=1), 1024),
}


def definite_matrix(order: int) -> Any:
    a = np.random.default_rng(order).random((order, order)) - 0.5
    a += a.T
    a[np.diag_indices(order)] += order / 8
    return a.T


def seconds_of_call(driver: Callable[[Any, Any], Any], inputs: Any, scratch: Any) -> float:
    for given, copy in zip(inputs, scratch, strict=True):
        copy[...] = given
    start = time.perf_counter()
    info = driver(*scratch)[-1]
    if info:
        raise RuntimeError(f"info is {info}")
    return time.perf_counter() - start


def best_in_turns(tileblas: ctypes.CDLL, call: Callable[[], float], *backends: int) -> Any:
    turns: list[list[float]] = []
    end = time.perf_counter() + ENOUGH_SECONDS
    while len(turns) < FEWEST_CALLS or (len(turns) < MOST_CALLS and time.perf_counter() < end):
        turns.append([])
        for backend in backends:
            tileblas.tileblas_set_backend(None, backend)
            turns[-1].append(call())
    return np.min(turns, axis=0)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--drivers", nargs="+", choices=DRIVERS, default=list(DRIVERS))
    parser.add_argument("--orders", nargs="+", type=int, default=[256, 512, 1024, 2048, 4096, 8192])
    arguments = parser.parse_args()
    np.linalg.inv(np.eye(200))  # the preload loads libtileblas
    tileblas = ctypes.CDLL("libtileblas.so.1")
    tileblas.tileblas_last_route.restype = ctypes.c_char_p
    print("driver  order   CPU ms   GPU ms  rule ms   ratio  route")
    for order in arguments.orders:
        a = definite_matrix(order)
        inputs = [a, np.asfortranarray(a[::-1, ::-1])]
        scratch = [np.empty_like(x) for x in inputs]
        for name in arguments.drivers:
            driver, largest = DRIVERS[name]
            if order > largest:
                continue
            call = functools.partial(seconds_of_call, driver, inputs, scratch)
            (gpu,) = best_in_turns(tileblas, call, SM90)
            cpu, rule = best_in_turns(tileblas, call, CPU, AUTO)
            columns = "".join(f"{1e3 * seconds:9.2f}" for seconds in (cpu, gpu, rule))
            route = tileblas.tileblas_last_route().decode()
            print(f"{name:6}{order:7}{columns}{cpu / rule:8.2f}  {route}", flush=True)


if __name__ == "__main__":
    main()
