#!/usr/bin/env python3
"""Makes a Markdown table and an SVG chart of the results of `tileblas bench --json` and `peers.py --json`.

A case that is in several files counts as the last one has it.
"""

import argparse
import json
import math
import statistics
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

MOST_LISTED_CASES = 12  # a longer row gets one line in the table
WIN, LOSS, INK, GRID = "#1f6fb5", "#c8401e", "#222222", "#dddddd"
WIDTH, LEFT, RIGHT, TOP, LINE = 930, 270, 750, 76, 22


@dataclass(frozen=True)
class Result:
    row: str
    case: str
    sustained: bool
    problem: str  # why there is no figure, or ""
    device: str = ""
    peer: str = ""
    ratio: float | None = None
    own_kernel: bool = False
    speed: str = ""

    @property
    def rival(self) -> str:
        """cuBLAS and cuBLASLt are one peer: whichever is faster."""
        return self.peer.replace("cuBLASLt", "cuBLAS").removesuffix(" inexact")


def speed_of(record: dict[str, Any]) -> str:
    seconds, flops, moved = (float(record[key]) for key in ("seconds", "flops", "bytes"))
    if flops < 1e8 and moved < 1e6:
        return f"{1e6 * seconds:.2f} µs"
    if record["memory"] == "device" and flops < 20 * moved:
        return f"{moved / seconds / 1e12:.2f} TB/s"
    rate = flops / seconds / 1e12
    return f"{rate:.1f} TFLOP/s" if rate >= 1 else f"{1e3 * rate:.1f} GFLOP/s"


def as_result(record: dict[str, Any]) -> Result:
    name = (str(record["row"]), str(record["case"]), bool(record.get("sustained")))
    if "failure" in record or not record["right"]:
        return Result(*name, problem="failed" if "failure" in record else "wrong")
    ratio = None if record["ratio"] is None else float(record["ratio"])
    if ratio is not None and not 0 < ratio < math.inf:
        raise ValueError(f"a ratio is {ratio}")
    device, peer = str(record["device"] or ""), str(record["peer"] or "")
    return Result(*name, "", device, peer, ratio, bool(record["own_kernel"]), speed_of(record))


def read_results(path: Path) -> list[Result]:
    try:
        return [as_result(record) for record in json.loads(path.read_bytes())]
    except OSError as error:
        sys.exit(f"chart.py: cannot read {path}: {error.strerror}")
    except KeyError as error:
        sys.exit(f"chart.py: {path} is not from `tileblas bench --json`: a result has no {error}")
    except (ValueError, TypeError, ZeroDivisionError) as error:
        sys.exit(f"chart.py: {path} is not from `tileblas bench --json`: {error}")


@dataclass
class Row:
    """The cases of one row that were timed in one way against one peer."""

    name: str
    rival: str
    results: list[Result]

    def ratios(self) -> list[float]:
        return [result.ratio for result in self.results if result.ratio]

    def summary(self) -> str:
        ratios = self.ratios()
        if len(self.results) > MOST_LISTED_CASES:
            return f"worst {min(ratios):.2f}, geomean {statistics.geometric_mean(ratios):.2f}"
        return f"{min(ratios):.2f}" if len(ratios) == 1 else f"{min(ratios):.2f} to {max(ratios):.2f}"


def group(results: list[Result]) -> list[Row]:
    rivals = {result.row: result.rival for result in reversed(results) if result.rival}
    cases: dict[tuple[str, str], dict[str, Result]] = {}
    for result in results:
        name = f"{result.row}, sustained" if result.sustained else result.row
        cases.setdefault((name, result.rival or rivals.get(result.row, "")), {})[result.case] = result
    return [Row(name, rival, list(by_case.values())) for (name, rival), by_case in cases.items()]


def table_lines(row: Row) -> Iterator[list[str]]:
    if len(row.results) > MOST_LISTED_CASES and row.ratios():
        cases = f"{len(row.results)} cases, {len(row.ratios())} with a peer"
        failed = sum(bool(result.problem) for result in row.results)
        own = f"{sum(result.own_kernel for result in row.results)} of {len(row.results)}"
        yield [row.name, cases, f"{failed} failed" if failed else "", row.rival, row.summary(), own]
        return
    for result in row.results:
        ratio = f"{result.ratio:.2f}" + (" (slower)" if result.ratio < 0.995 else "") if result.ratio else ""
        own = "" if result.problem else "yes" if result.own_kernel else "no"
        yield [row.name, result.case, result.problem or result.speed, result.peer, ratio, own]


def as_markdown(rows: list[Row]) -> str:
    escapes = str.maketrans({mark: "\\" + mark for mark in "\\|*_`<[&"} | {"\n": " ", "\r": " "})
    lines = [
        ["Row", "Case", "tileblas", "Peer", "Ratio", "Own kernel"],
        ["---", "---", "--:", "---", "--:", "---"],
    ]
    lines += [[cell.translate(escapes) for cell in line] for row in rows for line in table_lines(row)]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


class Chart:
    """Ratios lie on a log scale, so half the speed is as far from 1 as twice the speed."""

    def __init__(self, rows: list[Row]) -> None:
        logs = [math.log2(ratio) for row in rows for ratio in row.ratios()]
        self.octaves = range(min(-1, math.floor(min(logs))), max(1, math.ceil(max(logs))) + 1)
        bottom = TOP + LINE * len(rows)
        size = {"width": str(WIDTH), "height": str(bottom + 16), "viewBox": f"0 0 {WIDTH} {bottom + 16}"}
        font = {"font-family": "sans-serif", "font-size": "12"}
        self.root = ElementTree.Element("svg", {"xmlns": "http://www.w3.org/2000/svg"} | size | font)
        self.add("rect", width="100%", height="100%", fill="white")
        devices = sorted({result.device for row in rows for result in row.results} - {""})
        self.write(12, 22, "; GPU: ".join(["Speed of tileblas over the peer's", *devices]), font_size=15)
        self.write(
            12, 42, "A dot is a case, hollow if none of our kernels ran it. A bar ends at its row's worst."
        )
        for octave in self.octaves:
            x = self.x_of(2**octave)
            self.add("line", x1=x, x2=x, y1=TOP, y2=bottom, stroke=GRID if octave else INK)
            self.write(x, TOP - 6, f"{2**octave:g}", text_anchor="middle")
        for index, row in enumerate(rows):
            self.draw_row(row, TOP + LINE * index + LINE // 2)

    def x_of(self, ratio: float) -> float:
        share = (math.log2(ratio) - self.octaves[0]) / (len(self.octaves) - 1)
        return round(LEFT + share * (RIGHT - LEFT), 1)

    def add(self, tag: str, **attributes: object) -> ElementTree.Element:
        texts = {name.replace("_", "-"): str(value) for name, value in attributes.items()}
        return ElementTree.SubElement(self.root, tag, texts)

    def write(self, x: float, y: float, text: str, fill: str = INK, **attributes: object) -> None:
        self.add("text", x=x, y=y, fill=fill, **attributes).text = "".join(filter(str.isprintable, text))

    def draw_row(self, row: Row, y: int) -> None:
        self.write(
            LEFT - 10, y + 4, f"{row.name} vs {row.rival}" if row.rival else row.name, text_anchor="end"
        )
        if any(result.problem for result in row.results):
            self.write(LEFT + 4, y + 4, "has failures", LOSS)
        if not row.ratios():
            return
        worst = min(row.ratios())
        colour = LOSS if worst < 1 else WIN
        begin, end = sorted((self.x_of(1), self.x_of(worst)))
        self.add("rect", x=begin, y=y - 7, width=round(end - begin, 1), height=14, fill=colour, opacity=0.3)
        self.write(RIGHT + 10, y + 4, row.summary(), colour)
        for result in row.results:
            if result.ratio:
                stroke = LOSS if result.ratio < 1 else WIN
                fill = stroke if result.own_kernel else "white"
                self.add("circle", cx=self.x_of(result.ratio), cy=y, r=3, stroke=stroke, fill=fill)

    def as_text(self) -> str:
        ElementTree.indent(self.root)
        return ElementTree.tostring(self.root, encoding="unicode") + "\n"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path, metavar="RESULTS.json")
    parser.add_argument(
        "--svg", type=Path, metavar="FILE", help="draw the chart here; the table goes to stdout"
    )
    flags = parser.parse_args()
    rows = group([result for path in flags.files for result in read_results(path)])
    if flags.svg:
        if not any(row.ratios() for row in rows):
            sys.exit("chart.py: no result has a peer, so there is nothing to draw")
        drawn = [row for row in rows if any(result.ratio or result.problem for result in row.results)]
        try:
            flags.svg.write_text(Chart(drawn).as_text(), encoding="utf-8")
        except OSError as error:
            sys.exit(f"chart.py: cannot write {flags.svg}: {error.strerror}")
    print(as_markdown(rows), end="")


if __name__ == "__main__":
    main()
