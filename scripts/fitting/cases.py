"""The products that are timed for the fit, as lines of `tileblas bench` flags."""

import math
import random
from collections.abc import Callable, Iterator

# Of one element, and how often programs use the type.
BYTES = {"bf16": 2, "f16": 2, "f32": 4, "f64": 8, "c64": 8, "c128": 16, "e4m3": 1, "i8": 1}
USAGE = {"bf16": 24, "f16": 4, "f32": 26, "f64": 18, "c64": 6, "c128": 10, "e4m3": 7, "i8": 5}
# Roughly, in multiply-adds a second. They only keep a case from taking too long.
RATES = {
    "bf16": 35e13,
    "f16": 35e13,
    "f32": 4e13,
    "f64": 3e13,
    "c64": 1e13,
    "c128": 7e12,
    "e4m3": 6e14,
    "i8": 6e14,
}
WIDTHS = [256, 384, 512, 768, 1024, 1280, 1536, 2048, 2560, 3072, 3584, 4096, 4608, 5120, 8192]

UNEVEN = "--dtype f16 --groups 524,1062,1556,646,2501,332,448,3510,271,703,364,87,1305,2058,151,866"
LARGE = ["--dtype f16 --shape 8192x8192x4096", "--shape 4096", "--shape 8192"]

# The products in docs/performance.md, and a few like them. They are timed with more care, and held to more.
HEADLINES = {
    "gemm-large": [f"{case} --layout {layout}" for case in LARGE for layout in ("rrr", "rcr", "crr", "ccr")],
    "gemm-mid": ["--shape 1024", "--shape 2048", "--shape 2304x1792x2048", "--shape 3000x5000x2000"],
    "gemm-odd": ["--shape 4095x4097x4099"],
    "gemm-thin": ["--shape 16x8192x8192", "--shape 128x14336x4096", "--shape 256x256x65536"],
    "decode": [f"--layout rcr --shape {rows}x4608x3584" for rows in (1, 8, 48)],
    "gemm-fp8": ["--dtype e4m3 --shape 4096", "--dtype e4m3 --shape 8192"],
    "fp8-block": [f"--dtype e4m3 --scales {scales} --shape 4096" for scales in ("block", "square")],
    "sparse": ["--sparse a --layout rcr --shape 8192"],
    "bmm": ["--count 64 --shape 1024", "--count 256 --shape 1024x1024x64", "--count 4096 --shape 64"],
    "tiny": [
        "--dtype f64 --count 500000 --shape 4",
        "--dtype f64 --count 200000 --shape 8",
        "--count 100000 --shape 16",
    ],
    "bmm-mid": [
        "--dtype f64 --count 40000 --shape 23",
        "--dtype f64 --count 10000 --shape 40",
        "--dtype f64 --count 2000 --shape 100",
        "--dtype f64 --count 15000 --shape 56x9x56",
        "--dtype f64 --count 30000 --shape 10x100x10",
        "--dtype f32 --count 10000 --shape 64",
        "--dtype c64 --count 30000 --shape 24",
    ],
    "ragged": [
        f"{UNEVEN} --op ragged_dot --shape 16384x2048x2048",
        f"{UNEVEN} --op ragged_dot_transposed --shape 2048x2048x16384",
        "--op ragged_dot --count 16 --shape 16384x2048x2048",
        "--op ragged_dot_transposed --count 16 --shape 2048x2048x16384",
        "--op ragged_dot --count 128 --shape 32768x768x2048",
        "--op ragged_dot_transposed --count 128 --shape 2048x768x32768",
    ],
    "sgemm": [f"--dtype f32 --layout ccc --precision {mode} --shape 8192" for mode in ("auto", "fast")],
    "f32-short": [
        "--dtype f32 --layout rcr --shape 512x1024x1024",
        "--dtype f32 --layout rcr --shape 64x4096x4096",
        "--dtype f32 --shape 100000x256x64",
        "--dtype f32 --layout rcr --shape 10000x10000x128",
        "--dtype f32 --layout crr --shape 128x128x1000000",
        "--dtype f32 --count 96 --shape 1024x64x1024",
        "--dtype f32 --layout rcr --count 512 --shape 197x197x64",
    ],
    "mxfp4": [f"--b-dtype e2m1 --scales mx --shape {rows}x8192x8192" for rows in (16, 64, 256, 2048)],
    "dgemm-native": ["--dtype f64 --layout ccc --precision ieee --shape 4096"],
    "dgemm-update": [
        "--dtype f64 --layout ccc --beta 1 --shape 8192x8192x64",
        "--dtype f64 --layout ccc --beta 1 --shape 8192x8192x256",
        "--dtype f64 --layout rcc --beta 1 --shape 1354x2172x16",
    ],
    "small": [
        "--dtype f32 --shape 100x1x500",
        "--dtype f32 --layout rcr --shape 32x64x64",
        "--dtype f64 --shape 256",
        "--dtype f64 --beta 1 --shape 5618x576x316",
    ],
    "tall": [
        f"--op {op} --dtype {dtype} --layout ccc --shape 256x256x200000"
        for op, dtype in (("syrk", "f32"), ("syrk", "f64"), ("herk", "c128"))
    ],
    "plane-waves": [
        "--dtype c128 --layout ccc --shape 60000x400x800",
        "--dtype c128 --layout rcc --shape 130x130x12011",
    ],
    "sgemm-native": [
        f"--dtype {dtype} --layout ccc --precision ieee --shape 4096" for dtype in ("f32", "c64")
    ],
    "zgemm-native": ["--dtype c128 --layout ccc --precision ieee --shape 4096"],
    "dgemm": [f"--dtype f64 --layout ccc --shape {shape}" for shape in (3072, 4096, 8192, "8192x8192x2048")],
    "zgemm": [f"--dtype c128 --layout ccc --shape {shape}" for shape in (2048, 4096, "1024x8192x4096")],
    "trmm": [
        "--op trmm --shape 8192",
        "--op trmm --dtype f64 --layout ccc --side right --in-place --shape 4096",
        "--op trmm --dtype f32 --layout ccc --side right --in-place --shape 4096",
        "--op trmm --dtype f32 --layout ccc --side right --shape 1024",
    ],
}

# Methods and sizes that the random cases seldom reach.
RARE = [
    "--dtype f64 --layout ccc --precision ieee --shape 8192",  # its timings differ by 4% among themselves
    "--dtype c128 --layout ccc --precision ieee --shape 6144",
    "--dtype c128 --layout rcc --shape 400x400x60000",
    "--dtype e4m3 --scales mx --shape 1024",
    "--dtype e4m3 --scales mx --shape 4096",
    "--dtype e4m3 --scales mx --layout crr --shape 4096",
    "--dtype f32 --gather a --shape 32768x64x1024",
    "--dtype e4m3 --activation swiglu --shape 512",
    "--dtype e4m3 --activation swiglu-gradient --shape 16384x2048x512",
]


class Draw(random.Random):
    """Each kind of case is a method, which gives None if what it drew would take too long."""

    def side(self, least: int, most: int, multiple: int = 1) -> int:
        side = math.exp(self.uniform(math.log(least), math.log(most)))
        return max(round(side / multiple), 1) * multiple

    def dtype(self, *among: str) -> str:
        names = among or tuple(USAGE)
        return self.choices(names, [USAGE[name] for name in names])[0]

    def multiple(self, dtype: str) -> int:
        return self.choice([1, 1, max(16 // BYTES[dtype], 2), 16, 16, 64])

    def sometimes(self, chance: float, flags: str) -> str:
        return f" {flags}" if self.random() < chance else ""

    def layout(self) -> str:
        return "".join(self.choice("rc") for _ in range(3))

    def options(self, dtype: str, op: str = "gemm") -> str:
        layout = self.layout()
        flags = f" --layout {'rcr' if BYTES[dtype] == 1 and self.random() < 0.7 else layout}"
        if dtype in ("f32", "c64"):
            flags += self.sometimes(0.3, "--precision " + self.choice(["ieee", "fast", "tf32"]))
        if op == "trmm":
            return flags
        flags += self.sometimes(0.35 if BYTES[dtype] >= 8 else 0.15, "--beta 1")
        if dtype in ("bf16", "f16", "f32"):
            flags += self.sometimes(0.07, "--bias" + self.sometimes(0.5, "--activation gelu"))
        if BYTES[dtype] == 2:
            flags += self.sometimes(0.08, "--out-dtype f32")
        if dtype == "e4m3" and op == "gemm":
            flags += self.sometimes(0.4, "--scales " + self.choice(["tensor", "row", "block"]))
        return flags

    def case(
        self, dtype: str, m: int, n: int, k: int, flags: str, count: int = 1, most: float = 2e-4
    ) -> str | None:
        seconds = count * max(m * n * k / RATES[dtype], (m * k + k * n + m * n) * BYTES[dtype] / 2.5e12)
        if seconds > most:
            return None
        return f"--dtype {dtype} --shape {m}x{n}x{k}{f' --count {count}' if count > 1 else ''}{flags}"

    def any_sides(self) -> str | None:
        dtype = self.dtype()
        multiple, least = self.multiple(dtype), self.choice([1, 16, 16])
        m, n, k = (self.side(least, 8192, multiple) for _ in range(3))
        return self.case(dtype, m, n, k, self.options(dtype))

    def plain(self) -> str | None:
        """As in the benchmark's sweeps, where every loss to cuBLAS shows."""
        dtype = self.dtype("bf16", "bf16", "f32", "f64", "c128")
        multiple = 8 if dtype == "bf16" and self.random() < 0.7 else self.multiple(dtype)
        m, n, k = (self.side(16, 8192, multiple) for _ in range(3))
        return self.case(dtype, m, n, k, f" --layout {self.layout()}", most=4e-4)

    def one_long_side(self) -> str | None:
        dtype = self.dtype()
        multiple = self.multiple(dtype)
        sides = [self.side(4, 800, multiple), self.side(4, 800, multiple), self.side(8192, 1000000, multiple)]
        self.shuffle(sides)
        return self.case(dtype, sides[0], sides[1], sides[2], self.options(dtype), most=5e-4)

    def layer(self) -> str | None:
        """A linear layer, or one of its two gradients."""
        dtype = self.dtype("bf16", "f32", "e4m3")
        tokens, width = self.side(64, 16384, 64), self.choice(WIDTHS)
        sides = [width, width * self.choice([1, 1, 3, 4])]
        self.shuffle(sides)
        layout = "rcr" if dtype == "e4m3" else self.choice(["rcr", "rcr", "rrr", "crr"])
        m, k = (sides[1], tokens) if layout == "crr" else (tokens, sides[1])
        return self.case(
            dtype, m, sides[0], k, f" --layout {layout}" + self.sometimes(0.1, "--bias"), most=6e-4
        )

    def decode(self) -> str | None:
        dtype = self.dtype("bf16", "f16", "e4m3", "f32")
        n, k = self.side(1024, 32768, 256), self.side(1024, 16384, 256)
        layout = "rcr" if dtype == "e4m3" else self.choice(["rcr", "rrr"])
        return self.case(dtype, self.side(1, 256, self.choice([1, 8, 16])), n, k, f" --layout {layout}")

    def attention(self) -> str | None:
        dtype = self.dtype("bf16", "f32")
        length, head = self.side(32, 2048, self.choice([1, 64, 64, 128])), self.choice([32, 64, 64, 80, 128])
        n, k, layout = self.choice([(length, head, "rcr"), (length, head, "rrr"), (head, length, "rrr")])
        return self.case(dtype, length, n, k, f" --layout {layout}", self.side(8, 1024, 4), most=4e-4)

    def update(self) -> str | None:
        """The trailing update of a factorization."""
        dtype, multiple = self.dtype("f64", "c128"), self.choice([1, 2, 32])
        m, n, k = self.side(200, 8192, multiple), self.side(200, 8192, multiple), self.side(16, 512, 16)
        return self.case(dtype, m, n, k, f" --layout c{self.choice('rc')}c --beta 1", most=6e-4)

    def batch(self) -> str | None:
        dtype = self.dtype()
        least, most = self.choice([(2, 32), (2, 32), (16, 128), (16, 1024)])
        multiple = min(self.multiple(dtype), least * 2)
        m, n, k = (self.side(least, most, multiple) for _ in range(3))
        if self.random() < 0.4:
            n = k = m
        return self.case(dtype, m, n, k, self.options(dtype), self.side(2, 1000000 // least))

    def mid_batch(self) -> str | None:
        dtype, multiple = self.dtype("f32", "f64", "c64", "c128"), self.choice([1, 1, 4, 8])
        m, n, k = (self.side(8, 128, multiple) for _ in range(3))
        if self.random() < 0.4:
            n = k = m
        return self.case(dtype, m, n, k, self.options(dtype), self.side(200, 50000))

    def ragged(self) -> str | None:
        dtype = self.dtype("bf16", "bf16", "f16", *USAGE)
        multiple, groups = self.choice([1, 16, 256, 256]), self.side(2, 256)
        rows, n, other = (
            self.side(256, 65536, 64),
            self.side(64, 4096, multiple),
            self.side(64, 4096, multiple),
        )
        if groups * n * other * BYTES[dtype] > 6e8:
            return None
        op, m, k = self.choice([("ragged_dot", rows, other), ("ragged_dot_transposed", other, rows)])
        options = self.options(dtype, op) if self.random() < 0.4 else ""
        return self.case(dtype, m, n, k, f" --op {op} --count {groups}{options}", most=5e-4)

    def experts(self) -> str | None:
        """A gathered product of a fused layer."""
        rows, width, hidden = self.side(1024, 131072, 64), self.choice(WIDTHS), self.choice(WIDTHS)
        options, m, n, k = self.choice(
            [
                ("ragged_dot --activation swiglu --preactivation", rows, 2 * hidden, width),
                ("ragged_dot --activation swiglu-gradient --layout rcr", rows, hidden, width),
                ("ragged_dot_transposed", width, 2 * hidden, rows),
            ]
        )
        groups = self.side(4, 128)
        if groups * width * hidden > 2e8:
            return None
        flags = f" --op {options} --gather a --source-rows {rows // self.choice([2, 8])}"
        return self.case("bf16", m, n, k, flags, groups, most=1e-3)

    def coded(self) -> str | None:
        """Weights of FP4, 2:4 or squares of FP8."""
        tokens, n, k = self.side(1, 8192, self.choice([1, 16])), self.choice(WIDTHS), self.choice(WIDTHS)
        dtype, flags = self.choice(
            [
                ("bf16", "--b-dtype e2m1 --scales " + self.choice(["mx", "nv"])),
                (self.dtype("bf16", "e4m3", "i8"), "--sparse b"),
                ("e4m3", "--scales square"),
            ]
        )
        return self.case(dtype, tokens, n * self.choice([1, 4]), k, f" --layout rcr {flags}", most=6e-4)

    def triangle(self) -> str | None:
        dtype = self.dtype("bf16", "f32", "f64", "c64", "c128")
        multiple = self.multiple(dtype)
        m, n, right = self.side(16, 8192, multiple), self.side(16, 8192, multiple), self.random() < 0.5
        options = self.options(dtype, "trmm")
        _, layout, *_ = options.split()
        options += self.sometimes(0.8 * (layout[1] == layout[2]), "--in-place") + self.sometimes(
            0.5, "--uplo upper"
        )
        flags = f" --op trmm --side {'right' if right else 'left'}{options}"
        return self.case(dtype, m, n, n if right else m, flags, most=6e-4)

    def level3(self) -> str | None:
        dtype = self.dtype("f32", "f64", "c64", "c128")
        op = self.choice(["syrk", "syrk", "gemmt", "syr2k", "symm", "trsm", "trsm", "trsm"])
        multiple = self.multiple(dtype)
        order, other = self.side(16, 8192, multiple), self.side(16, 200000, multiple)
        flags = f" --op {op} --layout ccc" + self.sometimes(0.5, "--uplo upper")
        flags += " --in-place" if op == "trsm" else self.sometimes(0.35, "--beta 1")
        if op not in ("symm", "trsm"):
            return self.case(dtype, order, order, other, flags, most=2e-3)
        if self.random() < 0.5:
            return self.case(dtype, other, order, order, f"{flags} --side right", most=2e-3)
        return self.case(dtype, order, other, order, flags, most=2e-3)

    def large(self) -> str | None:
        dtype, multiple = self.dtype("bf16", *USAGE), self.choice([1, 16, 256, 1024])
        m, n, k = (self.side(1024, 12288, multiple) for _ in range(3))
        return self.case(dtype, m, n, k, self.options(dtype), most=2e-3)


KINDS: dict[Callable[[Draw], str | None], float] = {
    Draw.plain: 100,
    Draw.any_sides: 60,
    Draw.one_long_side: 7,
    Draw.layer: 8,
    Draw.decode: 6,
    Draw.attention: 4,
    Draw.update: 3,
    Draw.batch: 15,
    Draw.mid_batch: 6,
    Draw.ragged: 7,
    Draw.experts: 2,
    Draw.coded: 4,
    Draw.triangle: 5,
    Draw.level3: 8,
    Draw.large: 3,
}


def cases(seed: int) -> Iterator[str]:
    """The fixed cases, then random cases without end. Any first part of those is a fair sample."""
    yield from (f"--name {name} {case}" for name, group in HEADLINES.items() for case in group)
    yield from RARE
    draw = Draw(seed)
    while True:
        kind = draw.choices(list(KINDS), list(KINDS.values()))[0]
        while not (case := kind(draw)):
            pass
        yield case
