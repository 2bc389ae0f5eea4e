#!/usr/bin/env python3
"""Times whole processes that make one call of a LAPACK driver: alone, and under `tileblas run`.

The two take turns, and each time is a median. The default orders are just above the rule's thresholds for 16
cores, where the start of CUDA weighs most.
"""

import argparse
import json
import pathlib
import statistics
import subprocess
import sys
import tempfile
import time

from race_lapack import DRIVERS, definite_matrix

ORDERS = {"syevd": 2680, "gesdd": 1760, "getrf": 7750, "geqrf": 4060, "potrf": 8100}


def seconds_of(command: list[str]) -> float:
    start = time.perf_counter()
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode:
        raise RuntimeError(done.stderr)
    return time.perf_counter() - start


def race(name: str, order: int, turns: int) -> None:
    program = [sys.executable, __file__, "--drivers", name, "--order", str(order), "--call"]
    with tempfile.TemporaryDirectory() as reports:
        commands = (program, ["tileblas", "run", "--report", reports, "--", *program])
        times = [[seconds_of(command) for command in commands] for _ in range(turns)]
        rows = json.loads(next(pathlib.Path(reports).glob("*.json")).read_text())["rows"]
    alone, with_us = map(statistics.median, zip(*times, strict=True))
    reason = next(row["reason"] for row in rows if row["routine"] == name)
    print(f"{name:6}{order:7}{alone:9.2f}{with_us:11.2f}  {reason}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--drivers", nargs="+", choices=ORDERS, default=list(ORDERS))
    parser.add_argument("--order", type=int, help="for all of them")
    parser.add_argument("--turns", type=int, default=5)
    parser.add_argument("--call", action="store_true", help="be the process that is timed")
    arguments = parser.parse_args()
    if not arguments.call:
        print("driver  order  alone s  with us s  route")
    for name in arguments.drivers:
        order = arguments.order or ORDERS[name]
        if not arguments.call:
            race(name, order, arguments.turns)
        elif info := DRIVERS[name][0](definite_matrix(order), None)[-1]:
            raise RuntimeError(f"info is {info}")


if __name__ == "__main__":
    main()
