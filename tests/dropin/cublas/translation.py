"""What the shim makes of every name and descriptor, between stand-ins for cuBLAS and for libtileblas."""

import ctypes
import random
import time
from ctypes import c_int, c_size_t, c_void_p
from dataclasses import replace

import calls
from calls import A_SCALE, A_SCALE_MODE, B_SCALE, B_SCALE_MODE, BIAS, BIAS_STRIDE, BIAS_TYPE, EPILOGUE, NAMES

DTYPES = [None, "f64", "f32", "c128", "c64", "f16", "bf16", "e4m3", "e5m2", "i8", "i32"]
F32, F64, BF16, FP8 = ["f32"] * 3, ["f64"] * 3, ("bf16", "bf16", "f32"), ("e4m3", "bf16", "f32")
WINS_ONLY, TF32, AUTO, SM90 = 4, 4, 1, 3
UNSUPPORTED, OUT_OF_MEMORY, DEVICE_ERROR, DECLINED = 2, 3, 4, 5
ABSENT = (0,) * 9


class Fake(ctypes.Structure):
    _fields_ = (
        ("name", ctypes.c_char_p),
        ("words", ctypes.c_int64 * 23),
        ("first_real", ctypes.c_ubyte * 8),
        ("status", c_int),
        ("inside", ctypes.CFUNCTYPE(None)),
    )


def view(call, x, trans=0):
    shape, strides = (x.rows, x.cols), (x.ld, 1) if x.by_rows else (1, x.ld)
    if trans:
        shape, strides = shape[::-1], strides[::-1]
    return (
        x.data,
        *shape,
        *strides,
        call.count,
        0 if call.has_pointers else x.stride,
        DTYPES.index(x.dtype),
        trans == 2,
    )


def native_routine(call):
    """With the values of its options, as the stand-in notes them."""
    if call.routine == "gemm":
        return "bmm_pointers" if call.has_pointers else "bmm" if call.count > 1 else "gemm"
    is_right, is_upper, is_unit = call.triangle
    if "d" in call.options:
        return f"{call.routine} {141 + is_right} {121 + (is_upper == bool(call.trans[0]))} {131 + is_unit}"
    if call.routine == "syrkx":
        return f"gemmt {122 - is_upper}"
    side = f"{141 + is_right} " * ("s" in call.options)
    return f"sy{call.routine[2:]} {side}{122 - is_upper} {1 + (call.routine[0] == 'h')}"


class Spied(calls.Counted):
    LIBRARY = calls.STAND_INS / "libspy.so"

    def setUp(self):
        super().setUp()
        self.random, self.cublas = random.Random(1), calls.Cublas(calls.STAND_INS)
        self.addCleanup(self.cublas.main.cublasDestroy_v2, self.cublas.handle)
        self.status = c_int.in_dll(self.tileblas, "spy_status")
        self.status.value = 0
        self.text = (ctypes.c_char * 4096).in_dll(self.tileblas, "spy_text")
        self.tileblas.tileblas_set_backend(None, SM90)

    def draw(self, name, types=None, largest=96, **changes):
        call = calls.draw(self.random, name, types, largest)
        for x in (call.a, call.b, call.c, call.old or call.c):
            x.data = self.random.getrandbits(36) << 8
        return replace(call, **changes)

    def fake(self, call):
        return Fake.in_dll(self.cublas.lt if call.name == "LtMatmul" else self.cublas.main, "fake")

    def send(self, call, status):
        """Returns what libtileblas was asked, or None."""
        self.text.value, self.fake(call).name = b"", None
        self.assertEqual(self.cublas.run(call), 0 if call.is_legacy else status, call)
        return eval(self.text.value or "None")

    def taken(self, call, **expected):
        asked = self.send(call, 0)
        self.assertIsNone(self.fake(call).name, (call, self.reasons()))
        self.assertEqual({key: asked[key] for key in expected}, expected, call)

    def passed_on(self, call, reason=None, status=0):
        """With the very arguments. Returns whether libtileblas was asked first."""
        fake = self.fake(call)
        fake.status = status
        asked = self.send(call, status)
        fake.status = 0
        self.assertEqual(fake.name, f"cublas{call.name}".encode(), call)
        words = [bytes(x) for x in self.cublas.sent if not isinstance(x, ctypes.Structure)]
        self.assertEqual(
            [bytes(ctypes.c_int64(x))[: len(word)] for x, word in zip(fake.words, words, strict=False)], words
        )
        if call.is_legacy:
            self.assertEqual(bytes(fake.first_real)[:4], bytes(self.cublas.scalars[0])[:4])
        self.assertRegex("\n".join(self.reasons()), rf"\A.*{reason}.*\Z" if reason else r"\A\Z", call)
        return asked is not None


class Names(Spied):
    def test_the_list_is_all_that_is_exported(self):
        exported = calls.harness.run(
            ["nm", "--dynamic", "--defined-only", "--just-symbols", calls.PRELOAD]
        ).out.split()
        heard = [
            "Create_v2",
            "LtCreate",
            "SetStream_v2",
            "SetWorkspace_v2",
            "SetKernelStream",
            "Destroy_v2",
            "LtMatmulAlgoGetHeuristic",
        ]
        self.assertEqual(
            {name for name in exported if not name.startswith(("lib", "TILEBLAS"))},
            {"dlsym"}
            | {
                f"cublas{name}@libcublas{'Lt' * name.startswith('Lt')}.so.{major}"
                for name in NAMES + heard
                for major in (12, 13)
            },
        )

    def test_each_is_translated_in_both_releases(self):
        for major in (12, 13):
            self.cublas = calls.Cublas(calls.STAND_INS, major)
            for call in (self.draw(name) for name in NAMES for _ in range(10)):
                views = {"a": view(call, call.a, call.trans[0]), "b": view(call, call.b, call.trans[1])}
                views |= {"c": view(call, call.c), "c_in": view(call, call.old) if call.old else ABSENT}
                self.taken(
                    call,
                    routine=native_routine(call),
                    alpha=call.alpha,
                    beta=call.beta,
                    flags=WINS_ONLY,
                    precision=0,
                    **views,
                )

    def test_each_is_passed_on_if_tileblas_cannot(self):
        for name in NAMES:
            for self.status.value, reason in ((UNSUPPORTED, "cannot run"), (OUT_OF_MEMORY, "memory")):
                self.assertTrue(self.passed_on(self.draw(name), reason))

    def test_invalid_and_empty_calls_get_cublass_status(self):
        for call in map(self.draw, NAMES):
            wrong = [
                replace(call, a=replace(call.a, ld=1)),
                replace(call, c=replace(call.c, ld=0), b=replace(call.b, ld=0)),
            ]
            wrong += [replace(call, b=replace(call.b, ld=0))] * (call.b is not call.a)
            wrong += [replace(call, trans=(3, 0))] * ("a" in call.options)
            if call.options == "ua" and call.a.dtype[0] == "c":
                wrong += [
                    replace(
                        call,
                        trans=(1 if call.routine[0] == "h" else 2, 0),
                        a=replace(call.a, ld=999),
                        b=replace(call.b, ld=999),
                    )
                ]
            if call.name != "LtMatmul":
                wrong += [replace(call, sizes=(call.sizes[0], n, call.sizes[2])) for n in (0, -1)]
            else:
                wrong += [replace(call, a=replace(call.a, cols=call.a.cols - 1))]
            wrong += [replace(call, count=-1)] * ("Batched" in call.name)
            wrong += [replace(call, triangle=(0, 2, 0))] * ("u" in call.options)
            wrong += [replace(call, scalars_at=(0, 0))] * (not call.is_legacy)
            for bad in wrong:
                self.assertFalse(self.passed_on(bad, status=7))
        self.cublas.handle = c_void_p()
        self.assertFalse(self.passed_on(self.draw("Sgemm_v2"), status=1))

    def test_wide_sizes_stay_wide(self):
        call = self.draw("Dgemm_v2_64")
        call.c.ld = 1 << 33
        self.taken(call, c=view(call, call.c))

    def test_halves_are_read_exactly(self):
        for value in (2**-24, -1023 * 2**-24, 1 + 2**-10, -65504):
            self.taken(self.draw("Hgemm", alpha=value), alpha=value)

    def test_a_device_error_is_not_run_again(self):
        self.status.value, call = DEVICE_ERROR, self.draw("Sgemm_v2")
        self.send(call, 13)
        self.assertIsNone(self.fake(call).name)

    def test_a_call_on_behalf_of_tileblas_is_left_alone(self):
        is_busy = c_int.in_dll(self.tileblas, "spy_is_busy")
        self.addCleanup(setattr, is_busy, "value", 0)
        is_busy.value = 1
        for name in ("Dgemm_v2", "LtMatmul"):
            self.assertFalse(self.passed_on(self.draw(name)))

    def test_a_call_that_comes_back_from_cublas_is_left_alone(self):
        outer, inner = self.draw("GemmEx", algorithm=3), self.draw("LtMatmul")
        callback = ctypes.CFUNCTYPE(None)(lambda: self.cublas.run(inner))
        self.fake(outer).inside = callback
        self.send(outer, 0)
        self.fake(outer).inside = ctypes.CFUNCTYPE(None)()
        self.assertEqual((self.text.value, self.fake(inner).name), (b"", b"cublasLtMatmul"))
        self.assertEqual(self.reasons(), ["the caller chose the algorithm"])
        self.taken(inner)


class Screening(Spied):
    def setUp(self):
        super().setUp()
        self.tileblas.tileblas_set_backend(None, AUTO)

    def test_a_small_call_is_not_offered_unless_it_is_a_gemm(self):
        for name in NAMES:
            if "gemm" in name.lower() or name == "LtMatmul":
                self.taken(self.draw(name))
            else:
                self.assertFalse(self.passed_on(self.draw(name), "too little"))

    def test_a_brief_call_that_was_declined_is_remembered_for_a_while(self):
        self.status.value, call = DECLINED, self.draw("DgemmStridedBatched", largest=4, count=2000)
        offers = [self.passed_on(call, "too little") for _ in range(10)]
        self.assertTrue(offers[0] and sum(offers) < 5, offers)
        self.status.value = 0
        self.taken(replace(call, count=2001))
        self.taken(replace(call, a=replace(call.a, data=call.a.data + (1 << 21))))
        time.sleep(1.02)
        self.taken(call)


class Handle(Spied):
    def test_stream_and_workspace(self):
        call = self.draw("Sgemm_v2")
        for forget in (lambda: self.cublas.set("Stream_v2", c_void_p(1 << 41)), self.replace_handle):
            self.cublas.set("Stream_v2", c_void_p(1 << 40))
            self.cublas.set("Workspace_v2", c_void_p(1 << 42), c_size_t(1 << 33))
            self.taken(call, stream=1 << 40, workspace=1 << 42, workspace_bytes=1 << 33)
            forget()
            self.taken(call, workspace=0, workspace_bytes=0)

    def replace_handle(self):
        self.cublas.main.cublasDestroy_v2(self.cublas.handle)
        self.cublas = calls.Cublas(calls.STAND_INS)

    def test_device_scalars_are_not_read(self):
        self.cublas.set("PointerMode_v2", 1)
        for name in ("Zgemm_v2", "SgemmBatched", "LtMatmul"):
            self.taken(
                self.draw(name, F64 if name[0] == "L" else None, scalars_at=(16, 32)), alpha_at=16, beta_at=32
            )
        self.taken(self.draw("Dtrmm_v2", scalars_at=(16, 32)), alpha_at=16, beta_at=0)
        self.passed_on(self.draw("Hgemm", scalars_at=(16, 32)), "halves")
        for name in ("Zherk_v2", "Cher2k_v2"):
            self.passed_on(self.draw(name, scalars_at=(16, 32)), "real scalars")

    def test_math_modes(self):
        for mode, name, outcome in (
            (16, "Sgemm_v2", 0), (4, "Sgemm_v2", 0), (8, "Sgemm_v2", 0), (1, "Hgemm", 0), (3, "Dgemm_v2", 0),
            (3, "Sgemm_v2", TF32), (19, "CgemmBatched", TF32),
            (2, "Dgemm_v2", "pedantic"), (18, "Hgemm", "pedantic"),
            (1, "Sgemm_v2", "math mode"), (8, "Zgemm_v2", "math mode"),
            (32, "Sgemm_v2", "math mode"), (3, "Strmm_v2", "math mode"), (3, "Ssyrk_v2", "math mode"),
        ):  # fmt: skip
            self.cublas.set("MathMode", mode)
            self.expect(self.draw(name), outcome)
        self.expect(self.draw("GemmEx", F32), "math mode")

    def expect(self, call, outcome):
        if isinstance(outcome, str):
            self.assertFalse(self.passed_on(call, outcome))
        else:
            self.taken(call, precision=outcome)

    def test_compute_types(self):
        for name in ("GemmEx", "LtMatmul"):
            for compute, outcome in {
                77: TF32,
                78: 0,
                **dict.fromkeys((69, 70, 74, 75, 99), "compute type"),
            }.items():
                self.expect(self.draw(name, F32, compute=compute), outcome)
            for compute in (71, 79):
                self.expect(self.draw(name, F64, compute=compute), "compute type")
            self.expect(self.draw(name, ("bf16", "f16", "f32")), "compute type")
            self.expect(self.draw(name, ("i8", "i32", "i32"), largest=32, trans=(0, 0)), "layout")
        self.expect(self.draw("GemmEx", F64, compute=1), 0)
        self.expect(self.draw("SgemmEx", ("c64", "c64", "f32")), "real")

    def test_algorithms_and_sm_counts(self):
        self.taken(self.draw("GemmEx", algorithm=99))
        for algorithm in (0, 100, 999):
            self.expect(self.draw("GemmEx", algorithm=algorithm), "algorithm")
        self.cublas.set("SmCountTarget", 100)
        self.expect(self.draw("Sgemm_v2"), "SMs")


class Matmul(Spied):
    def test_stream_and_workspace(self):
        call = self.draw("LtMatmul", stream=1 << 40, workspace=(1 << 42, 999))
        self.taken(call, stream=1 << 40, workspace=1 << 42, workspace_bytes=999)
        self.passed_on(replace(call, workspace=(4, 999)), "workspace")

    def test_c_may_be_missing_only_if_beta_is_zero(self):
        call = self.draw("LtMatmul", F32, beta=0)
        call.old = replace(call.c, data=0)
        self.taken(call, c=view(call, call.c))
        self.passed_on(replace(call, beta=1), "missing")

    def test_epilogues(self):
        for epilogue, activation in {1: 0, 2: 1, 4: 0, 6: 1, 32: 4, 36: 4}.items():
            for stride in (0, 128):
                wishes = {EPILOGUE: epilogue, BIAS: 4096 if epilogue & 4 else 0, BIAS_STRIDE: stride}
                call = self.draw("LtMatmul", BF16, attributes=wishes)
                m = call.sizes[0]
                bias = (4096, m, 1, 1, m, call.count if stride else 1, stride, DTYPES.index("bf16"), 0)
                self.taken(call, activation=activation, bias=bias if epilogue & 4 else ABSENT)
        for wishes in (
            {EPILOGUE: 130},
            {EPILOGUE: 256},
            {EPILOGUE: 34},
            {EPILOGUE: 4},
            {EPILOGUE: 2, BIAS: 4096},
            {EPILOGUE: 4, BIAS: 4096, BIAS_TYPE: 0},
        ):
            self.passed_on(self.draw("LtMatmul", BF16, attributes=wishes), "epilogue")

    def test_scales(self):
        call = self.draw("LtMatmul", FP8, largest=1024)
        m, n, k = call.sizes
        for mode, (rows, cols, blocks) in {0: (1, 1, 1), 3: (m, n, 1), 4: (m, n, -(-k // 128))}.items():
            call.attributes = {A_SCALE: 256, B_SCALE: 512, A_SCALE_MODE: mode, B_SCALE_MODE: mode}
            self.taken(
                call,
                a_scale=(256, rows, blocks, 1, rows, 1, 0, 2, 0),
                b_scale=(512, blocks, cols, cols, 1, 1, 0, 2, 0),
            )
        blocks, pitch = -(-k // 128), -(-k // 512) * 4
        by_row, by_column = (256, m, blocks, 1, m, 1, 0, 2, 0), (512, blocks, n, n, 1, 1, 0, 2, 0)
        call.attributes |= {A_SCALE_MODE: 5, B_SCALE_MODE: 4}
        self.taken(call, a_scale=(256, -(-m // 128), blocks, pitch, 1, 1, 0, 2, 0), b_scale=by_column)
        call.attributes |= {A_SCALE_MODE: 4, B_SCALE_MODE: 5}
        self.taken(call, a_scale=by_row, b_scale=(512, blocks, -(-n // 128), 1, pitch, 1, 0, 2, 0))
        for modes in ((1, 1), (5, 5), (0, 3)):
            call.attributes |= dict(zip((A_SCALE_MODE, B_SCALE_MODE), modes, strict=False))
            self.passed_on(call, "scaling")
        for wishes in ({A_SCALE: 256}, {calls.POINTER_MODE: 2}, {1: 1}):
            self.passed_on(self.draw("LtMatmul", BF16, attributes=wishes), "scaling")

    def test_any_other_attribute_must_be_as_it_was_made(self):
        for attribute in (5, 6, 11, 15, 19, 20, 21, 36, 38, 45):
            self.passed_on(self.draw("LtMatmul", attributes={attribute: 1}), "attribute")
        for attribute in (7, 8, 9):
            self.passed_on(self.draw("LtMatmul", layout_attributes={attribute: 1}), "attribute")
        self.passed_on(self.draw("LtMatmul", layout_attributes={calls.ORDER: 2}))
        self.taken(self.draw("LtMatmul", FP8, attributes={25: 1, 45: 3}))

    def test_only_the_first_answer_of_an_open_search_is_no_choice(self):
        call = self.draw("LtMatmul")
        first, second = self.cublas.heuristic(call, 2)
        self.taken(replace(call, algorithm=first))
        narrowed = [self.cublas.heuristic(call, 1, wish)[0] for wish in ({0: 1}, {3: 0}, {12: 1})]
        for algorithm in (second, *narrowed):
            self.passed_on(replace(call, algorithm=algorithm), "algorithm")


if __name__ == "__main__":
    calls.main()
