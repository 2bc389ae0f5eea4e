"""What the preload does, and does not do, to the process around it."""

import os
import shutil
import sys

import harness
from harness import HELPERS, NO_GPU, OPENBLAS, PRELOAD, REFERENCE, SYSTEM, client

SMALL, LARGE = 8, 260

# ctypes loads with RTLD_LOCAL.
PLUGINS = """
import _ctypes, ctypes, sys
unloads, paths = sys.argv[1] == "unload", sys.argv[2:]
for path in paths * 2:
    plugin = ctypes.CDLL(path)
    plugin.multiplies.restype = ctypes.c_bool
    assert plugin.multiplies(), path
    if unloads:
        _ctypes.dlclose(plugin._handle)
"""

# ctypes calls from libffi, which has no BLAS.
BATCHES = """
import ctypes, sys
import numpy as np
ctypes.CDLL(sys.argv[1])
names = ctypes.CDLL(None)
sizes, counts = [int(sys.argv[2]), 3, 5], [2, 0, 3]
a = [np.full((n, n), i + 1.0) for n, count in zip(sizes, counts) for i in range(count)]
c = [np.zeros_like(x) for x in a][:2] + [np.zeros((5, 5)) for _ in range(3)][::-1]
ints = lambda values: (ctypes.c_int * 3)(*values)
reals = lambda values: (ctypes.c_double * 3)(*values)
pointers = lambda arrays: (ctypes.c_void_p * 5)(*(x.ctypes.data for x in arrays))
n, plain = ints(sizes), ints([111] * 3)
names.cblas_dgemm_batch(101, plain, plain, n, n, n, reals([1, 2, 3]), pointers(a), n, pointers(a), n,
                        reals([0] * 3), pointers(c), n, 3, ints(counts))
assert all(np.all(z == alpha * len(x) * x * x) for x, z, alpha in zip(a, c, [1, 1, 3, 3, 3]))

x, z = np.ones((4, 2, 2)), np.zeros((4, 2, 2))
at = lambda array: ctypes.c_void_p(array.ctypes.data)
names.cblas_dgemm_batch_strided(102, 111, 111, 2, 2, 2, ctypes.c_double(3), at(x), 2, 4, at(x), 2, 0,
                                ctypes.c_double(0), at(z), 2, 4, 4)
assert np.all(z == 6)
"""

# In a Python without numpy, there is no other BLAS.
ONE_BY_ONE = """
import ctypes, sys
def dgemm(option=b"N"):
    one, x, y = ctypes.byref(ctypes.c_int(1)), ctypes.byref(ctypes.c_double(2)), ctypes.c_double(0)
    ctypes.CDLL(None).dgemm_(b"N", option, one, one, one, x, x, one, x, one, x, ctypes.byref(y), one)
    assert y.value == 8
"""

SETTERS = """
ctypes.CDLL("libblas.so.3", ctypes.RTLD_GLOBAL)
tileblas = ctypes.CDLL(sys.argv[1])
dgemm()
tileblas.tileblas_set_log(1)
dgemm()
tileblas.tileblas_set_backend(None, 2)
dgemm()
"""


class Loading(harness.Case):
    def test_needs_only_libc(self):
        dynamic = harness.run(["readelf", "--dynamic", PRELOAD]).out.splitlines()
        needed = {line.split("[")[1].split(".")[0] for line in dynamic if "(NEEDED)" in line}
        self.assertLessEqual(needed, {"libc", "libdl", "libpthread"})

    def test_a_process_without_blas_loads_and_writes_nothing(self):
        result = harness.run(["cat", "/proc/self/maps"], TILEBLAS_BACKEND="cpu", TILEBLAS_LOG=1)
        self.assertIn("libtileblas_blas.so", result.out)
        self.assertNotRegex(result.out, r"libtileblas\.so|libgomp")
        self.assertEqual((result.err, result.reports), ("", []))

    def test_only_a_large_call_loads_the_library_and_neither_prints(self):
        for size, expected in ((256, "not loaded\n"), (257, "loaded\n")):
            result = client("loaded", size, TILEBLAS_REPORT=None)
            self.assertEqual((result.out, result.err), (expected, ""))

    def test_without_the_library_calls_are_forwarded(self):
        alone = shutil.copy(PRELOAD, self.scratch)
        result = client("gemm-and-trmm", LARGE, LD_PRELOAD=alone)
        if result.reports:
            self.skipTest("this system has tileblas installed")
        self.assertRegex(result.err, r"\Atileblas: taking no calls: libtileblas.so.1: .*\n\Z")

    def test_the_thread_is_left_as_it_was(self):
        for backend in ("cpu", None):
            client("undisturbed", LARGE, TILEBLAS_BACKEND=backend, TILEBLAS_REPORT=None, OMP_PROC_BIND="true")
        for size in (SMALL, LARGE):
            self.assertTrue(client("undisturbed", size, OMP_PROC_BIND="true").rows)

    def test_recording_leaves_the_error_of_the_loader(self):
        self.assertEqual(client("pending-error", SMALL).calls("routine"), {"gemm": 2})

    def test_without_memory_a_first_call_is_forwarded(self):
        for size in (SMALL, LARGE):
            client("no-memory", size, TILEBLAS_REPORT=None)

    def test_a_thread_with_the_smallest_stack(self):
        for size, variables in (
            (SMALL, {"TILEBLAS_REPORT": None}),
            (LARGE, {"TILEBLAS_REPORT": None}),
            (SMALL, {"TILEBLAS_LOG": 1}),
            (SMALL, {"TILEBLAS_BACKEND": "sm90"} | NO_GPU),
            (LARGE, {"TILEBLAS_ROUTINES": "nonsense"}),
        ):
            client("tiny-stack", size, **variables)
        result = client("tiny-stack", LARGE, TILEBLAS_BACKEND="cpu")
        self.assertEqual(result.calls("backend"), {"cpu": 2})


class Routing(harness.Case):
    def test_log_has_one_line_for_each_call(self):
        # The reference CBLAS calls dgemm_, which must not make a second line.
        route = "count=1 -> blas/libblas.so.3: too small to gain from a GPU"
        self.assertEqual(
            client("gemm-and-trmm", SMALL, TILEBLAS_LOG=1, TILEBLAS_REPORT=None).err.splitlines(),
            [f"tileblas: {routine} f64 m=8 n=8 k=8 {route}" for routine in ("gemm", "trmm")],
        )

    def test_without_a_gpu_large_calls_are_forwarded(self):
        result = client("gemm-and-trmm", 1200, LD_LIBRARY_PATH=OPENBLAS, TILEBLAS_LOG=1, **NO_GPU)
        self.assertEqual(result.calls("routine", "backend"), {"gemm blas": 1, "trmm blas": 1})
        self.assertEqual(result.err.count("\n"), 2)
        self.assertIn("no GPU", result.err)

    def test_a_blas_with_more_threads_than_openmp_keeps_more(self):
        for threads, reason in ((None, "there is no GPU"), (16, "too small")):
            variables = {"OMP_NUM_THREADS": 1, "OPENBLAS_NUM_THREADS": threads} | NO_GPU
            (row,) = client("once", 600, LD_LIBRARY_PATH=OPENBLAS, **variables).rows
            self.assertIn(reason, row["reason"])

    def test_a_forced_back_end_that_is_absent_warns_once(self):
        result = client("gemm-and-trmm", SMALL, TILEBLAS_BACKEND="sm90", **NO_GPU)
        self.assertEqual(result.calls("backend"), {"blas": 2})
        self.assertRegex(result.err, r"\Atileblas: sm90 is forced but .*\n\Z")

    def test_routines_can_be_selected(self):
        for routines, taken in {
            "all": {"gemm", "trmm"},
            "none": set(),
            "GEMM": {"gemm"},
            "On\r": {"gemm", "trmm"},
            "0": set(),
            '"sgemm; dtrmm" ': {"trmm"},
            "sgemm, dtrmm,": {"trmm"},
            "gemm_batch,zgemm": set(),
        }.items():
            result = client("gemm-and-trmm", SMALL, TILEBLAS_BACKEND="cpu", TILEBLAS_ROUTINES=routines)
            self.assertEqual(
                {row["routine"] for row in result.rows if row["backend"] == "cpu"}, taken, routines
            )
            self.assertEqual((len(result.rows), result.err), (2, ""))

    def test_a_bad_setting_gets_one_message_and_right_results(self):
        for variable, value, advice in (
            ("TILEBLAS_BACKEND", "gpu", "use auto, cpu"),
            ("TILEBLAS_PRECISION", "half", "use auto, ieee"),
            ("TILEBLAS_ROUTINES", "dgemm,dgemv", '"dgemv"; use all, none'),
            ("TILEBLAS_REPORT", self.scratch / "missing/reports", "No such file or directory"),
        ):
            err = client("gemm-and-trmm", LARGE, **{variable: value}).err
            self.assertRegex(err, rf"\Atileblas: .*{variable}.*{advice}.*\n\Z")

    def test_an_invalid_call_reaches_the_programs_handler_once(self):
        for blas in (REFERENCE, OPENBLAS):
            result = client("bad-side", SMALL, LD_LIBRARY_PATH=blas, TILEBLAS_BACKEND="cpu")
            self.assertEqual(
                (result.out.strip("\0\n").replace("\0", "").split(), result.rows), (["DTRMM", "1"], [])
            )

    def test_without_a_blas_or_a_handler_an_invalid_call_stops_the_program(self):
        result = harness.run([sys.executable, "-c", ONE_BY_ONE + "dgemm(); dgemm(b'X')"], status=255)
        self.assertEqual(result.err, "tileblas: on entry to dgemm, parameter number 2 had an illegal value\n")
        self.assertEqual(result.calls("backend"), {"cpu": 1})

    def test_the_native_setters_apply_at_once(self):
        command = [sys.executable, "-c", ONE_BY_ONE + SETTERS, HELPERS / "../../src/libtileblas.so"]
        err = harness.run(command, TILEBLAS_REPORT=None).err
        self.assertRegex(err, r"\Atileblas: gemm .* -> blas/.*\ntileblas: gemm .* -> cpu/.*\n\Z")

    def test_overlapping_operands_are_forwarded(self):
        result = client("overlap", SMALL, TILEBLAS_BACKEND="cpu")
        self.assertEqual(result.calls("reason"), {"the operands overlap or are misaligned": 1})


class Concurrency(harness.Case):
    def test_threads_race_for_the_first_call(self):
        for backend, expected in (("cpu", "cpu"), (None, "blas")):
            self.assertEqual(
                client("threads", 32, TILEBLAS_BACKEND=backend).calls("backend"), {expected: 8000}
            )

    def test_calls_inside_an_openmp_region(self):
        result = client("openmp", LARGE, "openmp_client", TILEBLAS_BACKEND="cpu")
        self.assertEqual(result.calls("backend"), {"cpu": 16})

    def test_a_forked_child_reports_only_its_own_calls(self):
        result = client("fork-after-call", 512, TILEBLAS_BACKEND="cpu")
        self.assertEqual([(row["backend"], row["calls"]) for row in result.rows], [("cpu", 2), ("cpu", 2)])

    def test_a_fork_waits_until_another_thread_has_left_the_loader(self):
        for variables in ({"TILEBLAS_REPORT": None}, {}):
            client("fork-beside-call", SMALL, **variables)

    def test_a_child_of_a_parent_with_its_own_team(self):
        result = client("fork-after-team", 512, "openmp_client", TILEBLAS_BACKEND="cpu")
        self.assertEqual(
            sorted((row["backend"], row["calls"]) for row in result.rows), [("cpu", 1), ("cpu", 2)]
        )


class Providers(harness.Case):
    def check_plugins(self, mode):
        command = [sys.executable, "-c", PLUGINS, mode, HELPERS / "libnarrow.so", HELPERS / "libwide.so"]
        paths = os.pathsep.join([REFERENCE, f"{SYSTEM}/blas64"])
        result = harness.run(command, LD_LIBRARY_PATH=paths)
        self.assertEqual(result.calls("kernel"), {"libblas.so.3": 4, "libblas64.so.3": 4})
        result = harness.run(command, LD_LIBRARY_PATH=paths, TILEBLAS_BACKEND="cpu")
        self.assertEqual(result.calls("backend"), {"cpu": 8})

    def test_plugins_of_both_widths_keep_their_own_blas(self):
        self.check_plugins("keep")

    def test_a_plugin_may_take_the_address_of_an_unloaded_one(self):
        self.check_plugins("unload")

    def batches(self, size, **variables):
        command = [sys.executable, "-c", BATCHES, HELPERS / "libbatch_provider.so", str(size)]
        return harness.run(command, LD_LIBRARY_PATH=REFERENCE, **NO_GPU, **variables)

    def test_a_small_batch_is_forwarded_in_one_piece(self):
        result = self.batches(4)
        self.assertEqual(result.out, "groups 2x4 0x3 3x5\nstrided 4x2\n")
        self.assertEqual(result.calls("routine", "count", "m"), {"bmm 2 4": 1, "bmm 3 5": 1, "bmm 4 2": 1})

    def test_the_declined_parts_of_a_large_batch_are_forwarded(self):
        result = self.batches(LARGE)
        self.assertEqual(sum(row["calls"] * row["count"] for row in result.rows), 9)
        self.assertEqual(set(result.calls("kernel")), {"libbatch_provider.so"})

    def test_a_forced_batch_is_taken(self):
        result = self.batches(4, TILEBLAS_BACKEND="cpu")
        self.assertEqual((result.out, set(result.calls("backend"))), ("", {"cpu"}))
        self.assertEqual(result.calls("routine", "count", "m"), {"bmm 2 4": 1, "bmm 3 5": 1, "bmm 4 2": 1})


if __name__ == "__main__":
    harness.main()
