"""LAPACK's drivers with the GPU forced: on a real one, or on the stand-in."""

import concurrent.futures
import itertools
import json
import os
import pathlib
import sys

import harness
from harness import REFERENCE, SYSTEM

HERE = pathlib.Path(__file__).parent
STAND_IN = os.environ.get("TB_STAND_IN")
SHARE, SHARES = map(int, os.environ.get("TEST_SHARE", "0/1").split("/"))

# The sign of a determinant comes from the pivots.
FORKING = """
import os, numpy as np
def work():
    assert np.linalg.slogdet(np.eye(6)[::-1]).sign == -1
work()
if not os.fork():
    work()
    os._exit(0)
assert os.wait()[1] == 0
work()
"""

PROBING = """
import ctypes
print([hasattr(ctypes.CDLL(None), name) for name in ("dgemm_", "dgetrf_", "scipy_zheevd_64_")])
"""

# Prints the distinct outcomes of a failure at each step in turn.
LOSING_THE_GPU = """
import ctypes, scipy.linalg
def solve():
    *_, x, info = scipy.linalg.lapack.dgesv([[2.0, 0], [0, 4]], [2.0, 8])
    return f"{info} {x}"
outcomes = {solve()}
for step in range(60):
    ctypes.CDLL("libtileblas.so.1").stand_in_fail_after(step)
    outcomes.add(solve())
print(sorted(outcomes))
"""

WITHOUT_LAPACK = """
from ctypes import *
dlvsym = CDLL(None).dlvsym
dlvsym.restype = CFUNCTYPE(None, *[c_void_p] * 6)
for _ in range(2):
    n, a, pivot, info = c_int(1), c_double(2), c_int(), c_int()
    dlvsym(None, b"dgetrf_", b"TILEBLAS_LAPACK")(*map(byref, (n, n, a, n, pivot, info)))
    print(info.value, a.value)
"""

WITH_UNKNOWN_INTEGERS = """
import sys
from ctypes import *
CDLL(sys.argv[1], RTLD_GLOBAL)
dlvsym = CDLL(None).dlvsym
dlvsym.restype = CFUNCTYPE(None, *[c_void_p] * 6)
n, a, pivot, info = c_int64(1), c_double(2), c_int64(-1), c_int64(-1)
dlvsym(None, b"dgetrf_", b"TILEBLAS_LAPACK")(*map(byref, (n, n, a, n, pivot, info)))
print(pivot.value, info.value)
"""

INDEFINITE = """
import numpy as np, scipy.linalg
a = np.eye(3200, order="F")
a[0, 0] = -1
scipy.linalg.lapack.dpotrf(a, overwrite_a=1, clean=0)
"""


def netlib_runs(letter):
    """Programs, their inputs and the drivers that they test. Thresholds and types of matrix are netlib's
    own; the sizes and block sizes are fewer. Within a share, the letters get different cases."""

    def share_of(cases):
        return list(cases)[(SHARE + "sdcz".index(letter)) % SHARES :: SHARES]

    def types(path, count, but=None):
        chosen = share_of(str(i) for i in range(1, count + 1) if i != but)
        return [f"{path} {len(chosen)}", *([" ".join(chosen)] if len(chosen) < count else [])]

    linear = ["", 2, "5 37", 2, "5 37", 1, 2, 1, 20, 1, 1, 50, 30.0, "T", "T", "T"]
    for path, count in ("GE", 11), ("PO", 9), ("TR", 18), ("QR", 8):
        linear += types(letter.upper() + path, count)
    yield f"xlintst{letter}", linear, "getrf getrs gesv getri potrf potrs posv potri trtrs geqrf orgqr"
    blocks, switches, sg = [1, 3, 2, 1], ["F", "T", "T", 1], f"{letter.upper()}SG"
    # Given one size alone, the SVD's tester makes no matrix.
    rows, columns = (" ".join(["0", *share_of(sides.split())]) for sides in ("10 3 40", "10 16 30"))
    for lines, drivers in (
        (["SEP:", 2, "2 20", *blocks, 50.0, *switches, *types("SEP", 21, but=9)], "syev syevd syevr syevx"),
        ([f"{sg}:", 1, 10, *blocks, 20.0, "T", *switches[1:], *types(sg, 21)], "sygv sygvd sygvx"),
        (["SVD:", len(rows.split()), rows, columns, *blocks, 2, 50.0, *switches, "SVD 16"], "gesvd gesdd"),
    ):
        yield f"xeigtst{letter}", lines, drivers


def taken(result):
    """The calls that ran on the GPU, by routine."""
    calls = result.calls("kernel", "routine")
    return {key.split()[1]: count for key, count in calls.items() if key.startswith("cusolver ")}


class Drivers:
    def run_forced(self, command, libraries="", **variables):
        variables = {"TILEBLAS_BACKEND": self.backend(), "TILEBLAS_ROUTINES": "lapack"} | variables
        return harness.run(command, LD_LIBRARY_PATH=f"{self.libraries}:{libraries}", **variables)

    def check_netlib(self, program, lines, drivers):
        """They exit with 0 whatever happens, so their output is what counts."""
        stdin = "".join(f"{line}\n" for line in lines)
        result = self.run_forced([SYSTEM / "lapack" / program], REFERENCE, stdin=stdin, cwd=self.scratch)
        self.assertNotRegex(result.out, r"(?i)fail|\*\*\*|error code|returned INFO", program)
        self.assertIn("passed the threshold", result.out)
        calls = taken(result)
        self.assertGreaterEqual(min(calls.get(driver, 0) for driver in drivers.split()), 8 // SHARES, calls)
        self.assertNotRegex(str(result.calls("reason")), "failed|cannot|full")

    def test_netlib(self):
        with concurrent.futures.ThreadPoolExecutor(self.workers) as pool:
            jobs = [pool.submit(self.check_netlib, *run) for x in "sdcz" for run in netlib_runs(x)]
        for job in jobs:
            with self.subTest():
                job.result()

    def test_contract(self):
        self.run_forced([sys.executable, HERE / "contract.py", *self.contract], TILEBLAS_ROUTINES="none")

    def test_numpy_with_64_bit_integers_and_a_forked_child(self):
        result = self.run_forced([sys.executable, "-c", FORKING])
        (parent,) = (report for report in result.reports if report["complete"])
        self.assertEqual(
            [(row["routine"], row["kernel"], row["calls"]) for row in parent["rows"] if row["n"] == 6],
            [("getrf", "cusolver", 2)],
        )

    def test_a_first_call_from_a_librarys_constructor(self):
        opening = f"import ctypes; ctypes.CDLL('{STAND_IN}/libearly_client.so')"
        result = self.run_forced([sys.executable, "-c", opening], REFERENCE)
        self.assertEqual((result.out, taken(result)), ("3 0\n", {"potrf": 1}))

    def test_hard_matrices(self):
        result = self.run_forced([sys.executable, HERE / "hard_matrices.py", str(self.hard_order)])
        print(result.out)
        self.assertLessEqual(
            {"gesdd", "syevd", "syevr", "sygvd", "geqrf", "gesv", "potrf"}, set(taken(result))
        )
        passed_on = {row["reason"] for row in result.rows if row["backend"] == "blas"}
        self.assertLessEqual(
            passed_on, {"not in TILEBLAS_ROUTINES", "the GPU gave up: cuSOLVER did not converge"}
        )


class OnStandIn(Drivers, harness.Case):
    libraries, workers, hard_order, contract = STAND_IN, 2, 60, ()

    def backend(self):
        return "sm90"

    def test_the_rule(self):
        script = "import numpy as np; [np.linalg.eigvalsh(np.eye(n)) for n in (100, 400, 1500)]"
        result = self.run_forced([sys.executable, "-c", script], TILEBLAS_BACKEND=None, OMP_NUM_THREADS=1)
        routes = {row["n"]: row["reason"] for row in result.rows if row["routine"] == "syevd"}
        small = "too small to gain from a GPU"
        self.assertEqual(routes, {100: small, 400: small, 1500: "faster on the GPU, copies included"})

    def test_selection_by_name(self):
        script = (
            "import numpy as np; [np.linalg.eigh(np.eye(3, dtype=t)) for t in 'dD']; np.linalg.inv([[2.0]])"
        )
        for names, expected in (
            ("heevd", {"syevd": 1}),
            ("syevd", {"syevd": 2}),
            ("ZHEEVD,dgesv", {"syevd": 1, "gesv": 1}),
        ):
            self.assertEqual(
                taken(self.run_forced([sys.executable, "-c", script], TILEBLAS_ROUTINES=names)), expected
            )

    def test_linked_before_a_lapack(self):
        for kind, expected in (("static", {}), ("shared", {"getrf": 1})):
            result = self.run_forced([f"{STAND_IN}/{kind}_client"], LD_PRELOAD=None)
            self.assertEqual((result.out, result.err, taken(result)), ("3\n", "", expected))

    def test_a_probe_finds_no_lapack_in_the_preload(self):
        self.assertEqual(harness.run([sys.executable, "-c", PROBING]).out, "[True, False, False]\n")

    def test_a_gpu_lost_during_the_download(self):
        result = self.run_forced([sys.executable, "-c", LOSING_THE_GPU])
        self.assertEqual(result.out, "['0 [1. 2.]', '1 [nan nan]']\n")
        self.assertRegex(result.err, r"\Atileblas: cannot compute \w*dgesv_: .*downloading.*\n\Z")

    def test_without_lapack(self):
        result = self.run_forced([sys.executable, "-c", WITHOUT_LAPACK])
        self.assertEqual(result.out, "1 nan\n" * 2)
        self.assertRegex(result.err, r"\Atileblas: cannot compute dgetrf_: .*no LAPACK.*\n\Z")
        unusable = self.run_forced([sys.executable, "-c", WITHOUT_LAPACK], TILEBLAS_BACKEND="misspelt")
        self.assertEqual(unusable.out, "1 2.0\n" * 2)

    def test_a_lapack_whose_integers_have_no_known_width_keeps_its_calls(self):
        library = f"{STAND_IN}/liblone_lapack.so"
        result = self.run_forced([sys.executable, "-c", WITH_UNKNOWN_INTEGERS, library])
        self.assertEqual((result.out, taken(result)), ("1 0\n", {}))

    def test_calls_are_still_taken_after_xerbla_has_jumped(self):
        for order, backend in itertools.product(("3", "200"), ("sm90", None)):
            result = self.run_forced(
                [f"{STAND_IN}/jumping_client", order], REFERENCE, TILEBLAS_BACKEND=backend
            )
            self.assertEqual(result.calls("routine"), {"potrf": 3, "gemm": 3})

    def test_a_call_that_the_gpu_gave_up_is_counted_whole_and_promises_nothing(self):
        result = self.run_forced(
            [sys.executable, "-c", INDEFINITE], TILEBLAS_BACKEND=None, OMP_NUM_THREADS=1, TB_SLOW_POTRF=1
        )
        (row,) = (row for row in result.rows if row["routine"] == "potrf")
        self.assertRegex(row["reason"], "^the GPU gave up: .*not positive definite")
        self.assertNotIn("offload_seconds", row)
        self.assertGreaterEqual(row["seconds"], 1)
        (self.scratch / "run.json").write_text(json.dumps(result.reports[0]))
        forecast = harness.run([harness.COMMAND, "forecast", "--report", self.scratch], LD_PRELOAD=None)
        self.assertRegex(forecast.out, "(?s)stayed on the CPU: the GPU gave up.*no speed-up")

    def test_without_cusolver(self):
        for library in pathlib.Path(STAND_IN).glob("libcusolver.so.*[0-9]"):
            (self.scratch / library.name).touch()
        self.libraries = f"{self.scratch}:{STAND_IN}"
        result = self.run_forced([sys.executable, "-c", "import numpy; print(numpy.linalg.inv([[4.0]]))"])
        self.assertEqual(result.out, "[[0.25]]\n")
        self.assertEqual(
            result.calls("routine", "reason")["gesv the GPU gave up: cuSOLVER cannot be opened"], 1
        )


class Languages(harness.Case):
    """The manual's examples, over the stand-in. They need programs that `scripts/setup` does not install."""

    def check(self, command, script, drivers, setup=""):
        variables = {"LD_LIBRARY_PATH": STAND_IN, "TILEBLAS_BACKEND": "sm90", "TILEBLAS_ROUTINES": "lapack"}
        forced = harness.run([*command, setup + script], **variables)
        self.assertEqual(forced.out, harness.run([*command, script], LD_PRELOAD=None).out)
        self.assertLessEqual(set(drivers.split()), set(taken(forced)))
        return forced

    def test_r(self):
        self.check(["Rscript", "-e"], *harness.examples_in("lapack.md", "r"), "syevr gesdd potrf gesv")

    def test_octave(self):
        drivers = "syev gesvd potrf getrf getri geqrf orgqr"
        self.check(["octave-cli", "--eval"], *harness.examples_in("lapack.md", "octave"), drivers)

    def test_julia(self):
        work = "a = [sin(i * j^2) for i in 1:200, j in 1:200] + 3I; s = Symmetric(a * a + a' * a' + 900I)\n"
        work += "print(round.([eigvals(s)[1], svdvals(a)[1], inv(a)[1], logdet(cholesky(s))], sigdigits = 8))"
        (setup,) = harness.examples_in("lapack.md", "julia")
        forced = self.check(
            ["julia", "-e"], f"using LinearAlgebra; {work}", "syevr gesdd getrf getri potrf", setup
        )
        self.assertIn("gemm", forced.calls("routine"))


class OnGpu(Drivers, harness.Case):
    libraries, workers, hard_order, contract = os.environ.get("LD_LIBRARY_PATH", ""), 8, 2000, ("Anywhere",)

    def backend(self):
        return harness.gpu_backend()


if __name__ == "__main__":
    harness.main()
