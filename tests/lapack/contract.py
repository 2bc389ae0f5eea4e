"""tileblas_lapack() against scipy's own LAPACK, given the very same arguments. It needs a forced GPU.

Matrices have spare rows, and whatever LAPACK must not read or write is NaN."""

import copy
import ctypes
import itertools
import os
import pathlib
import re
import threading
import unittest

import numpy as np
import scipy.linalg

OK, INVALID_ARGUMENT, DEVICE_ERROR, DECLINED = 0, 1, 4, 5
HEADER = (pathlib.Path(__file__).parents[2] / "include/tileblas_lapack.h").read_text().replace("\\\n", "")
DRIVERS = {
    real: (complex_name, arguments)
    for real, complex_name, arguments in re.findall(r"X\([A-Z]+, +(\w+), +(\w+), +(.*?INFO)\)", HEADER)
}

np.linalg.inv(np.eye(2))  # the preload finds libtileblas
tileblas = ctypes.CDLL("libtileblas.so.1")
tileblas.tileblas_last_route.restype = tileblas.tileblas_last_error.restype = ctypes.c_char_p
lapack = ctypes.CDLL(scipy.linalg._flapack.__file__)
random = np.random.default_rng(1)


def route():
    return tileblas.tileblas_last_route().decode()


class Call:
    def __init__(self, driver, dtype, **given):
        self.driver, self.dtype, self.given = driver, np.dtype(dtype), given
        complex_name, arguments = DRIVERS[driver]
        is_complex = self.dtype.kind == "c"
        self.name = "sdcz"["fdFD".index(dtype)] + (complex_name if is_complex else driver)
        self.order = re.findall(r"\w+", re.sub(r"COMPLEX\((.*?)\)", r"\1" if is_complex else "", arguments))
        m, n = given.get("M", given["N"]), given["N"]
        room = 8 * min(m, n) ** 2 + 64 * (m + n)
        real, shapes = dtype.lower(), {"Z": (n, n), "U": (m, m), "VT": (n, n)}
        self.arrays = {name: np.full(1, -7, "i") for name in ("INFO", "FOUND")}
        self.arrays |= {name: np.full(2 * n, -7, "i") for name in ("IPIV", "ISUPPZ", "IFAIL")}
        self.arrays |= {name: np.full(n + 1, np.nan, real) for name in ("W", "S")}
        self.arrays |= {"TAU": np.full(n + 1, np.nan, dtype), "WORK": np.zeros(room, dtype)}
        self.arrays |= {"RWORK": np.zeros(room + 2 * m * n, real), "IWORK": np.zeros(room, "i")}
        defaults = {"LWORK": room, "LRWORK": room, "LIWORK": room, "IL": 0, "IU": 0}
        defaults |= {"VL": 0.0, "VU": 0.0, "ABSTOL": 0.0}
        defaults |= {name: np.full(shape, np.nan) for name, shape in shapes.items() if name in self.order}
        for name, value in (defaults | given).items():
            self.set(name, value)

    def set(self, name, value):
        if np.ndim(value) == 2:
            self.arrays[name] = np.full(np.add(value.shape, (3, 1)), np.nan, self.dtype, order="F")
            self.arrays[name][:-3, :-1] = value
            self.set(f"LD{name}", len(value) + 3)
        else:
            types = {str: "S1", int: "i", float: self.dtype.char.lower()}
            self.arrays[name] = np.array(value, types.get(type(value)), ndmin=1)
        return self

    def __repr__(self):
        return f"{self.name}({ {name: x for name, x in self.given.items() if np.isscalar(x)} })"

    def addresses(self):
        return [ctypes.c_void_p(self.arrays[name].ctypes.data) for name in self.order]

    def on_gpu(self):
        after = copy.deepcopy(self)
        addresses = (ctypes.c_void_p * len(self.order))(*after.addresses())
        after.status = tileblas.tileblas_lapack(None, self.name.encode(), addresses, ctypes.c_size_t(4), None)
        return after

    def in_lapack(self):
        after = copy.deepcopy(self)
        lapack[f"scipy_{self.name}_"](*after.addresses(), *[ctypes.c_size_t(1)] * 3)
        return after

    def has_the_bits_of(self, other):
        return all(self.arrays[name].tobytes() == other.arrays[name].tobytes() for name in self.order)


def general(dtype, m, n):
    x = random.standard_normal((m, n))
    return (x + 1j * random.standard_normal((m, n)) if dtype.isupper() else x).astype(dtype)


def triangle(a, uplo):
    keep = np.tri(len(a), dtype=bool)
    return np.where(keep if uplo == "L" else keep.T, a, np.nan)


def hermitian(dtype, n, uplo):
    """Eigenvalues are 1 to n, so its vectors are well defined. Its imaginary diagonal is to be ignored."""
    q = np.linalg.qr(general(dtype.replace("f", "d").replace("F", "D"), n, n))[0]
    a = q * np.arange(1, n + 1) @ q.conj().T
    return triangle(a + (1j * np.eye(n) if dtype.isupper() else 0), uplo)


def with_singular_values_1_to_n(dtype, m, n):
    u, v = (np.linalg.qr(general(dtype, side, min(m, n)))[0] for side in (m, n))
    return u * np.arange(1, min(m, n) + 1) @ v.conj().T


def linear_calls(dtype, n):
    def result(call, name):
        return call.in_lapack().arrays[name]

    rhs = {"N": n, "NRHS": 3, "B": general(dtype, n, 3)}
    a = with_singular_values_1_to_n(dtype, n, n)
    lu = Call("getrf", dtype, M=n, N=n, A=a)
    factors = {"A": result(lu, "A")[:n, :n], "IPIV": result(lu, "IPIV")}
    yield from (lu, Call("gesv", dtype, A=a, **rhs), Call("getri", dtype, N=n, **factors))
    yield from (Call("getrs", dtype, TRANS=trans, **factors, **rhs) for trans in "NtC")
    for uplo in "LU":
        cholesky = Call("potrf", dtype, UPLO=uplo, N=n, A=hermitian(dtype, n, uplo))
        factor = {"UPLO": uplo, "A": result(cholesky, "A")[:n, :n]}
        yield from (cholesky, Call("posv", dtype, **cholesky.given | rhs))
        yield from (Call("potrs", dtype, **factor, **rhs), Call("potri", dtype, N=n, **factor))
        a = triangle(general(dtype, n, n) / n + 2 * np.eye(n), uplo)
        for trans, diag in itertools.product("NTC", "NU"):
            yield Call("trtrs", dtype, UPLO=uplo, TRANS=trans, DIAG=diag, A=a, **rhs)
    for m, cols in ((n, n), (2 * n, n), (n, n + 2)):
        a = with_singular_values_1_to_n(dtype, m, cols)
        qr = Call("geqrf", dtype, M=m, N=cols, A=a)
        yield from (qr, Call("getrf", dtype, M=m, N=cols, A=a))
        reflectors = np.full((m, m), np.nan, dtype)
        reflectors[:, :n] = np.where(np.tri(m, n), result(qr, "A")[:m, :n], np.nan)
        yield Call("orgqr", dtype, M=m, N=m, K=n, A=reflectors, TAU=result(qr, "TAU"))


def eigen_calls(dtype, n):
    ranges = [{"RANGE": "A"}, {"RANGE": "I", "IL": 2, "IU": n - 1}, {"RANGE": "I", "IL": 1, "IU": n}]
    ranges += [{"RANGE": "V", "VL": -2.0, "VU": -1.0}, {"RANGE": "V", "VL": 1.5, "VU": 3.5}]
    itypes = itertools.cycle((1, 2, 3))
    for job, uplo in itertools.product("NV", "LU"):
        plain = {"JOBZ": job, "UPLO": uplo, "N": n, "A": hermitian(dtype, n, uplo)}
        metric = triangle(np.eye(n) + hermitian(dtype, n, uplo) / (20 * n * n), uplo)
        yield from (Call(driver, dtype, **plain) for driver in ("syev", "syevd"))
        yield from (
            Call(driver, dtype, ITYPE=next(itypes), B=metric, **plain) for driver in ("sygv", "sygvd")
        )
        for subset in ranges:
            yield from (Call(driver, dtype, **plain, **subset) for driver in ("syevr", "syevx"))
            yield Call("sygvx", dtype, ITYPE=next(itypes), B=metric, **plain, **subset)


def svd_calls(dtype, n):
    n = max(n, 33)  # smaller ones never try the polar method
    for m, cols in ((n, n), (n + 2, n), (n, n + 2), (3 * n, n), (n, 3 * n)):
        shape = {"M": m, "N": cols, "A": with_singular_values_1_to_n(dtype, m, cols)}
        yield from (Call("gesdd", dtype, JOBZ=job, **shape) for job in "ASON")
        for left, right in ("AA", "SN", "NS", "OS", "AO", "NN"):
            yield Call("gesvd", dtype, JOBU=left, JOBVT=right, **shape)


def calls(dtypes="fdFD", n=7):
    return [
        call for dtype in dtypes for kind in (linear_calls, eigen_calls, svd_calls) for call in kind(dtype, n)
    ]


def one_of_each(dtype):
    return {
        call.driver: call
        for call in calls(dtype)
        if "N" not in (call.given.get("JOBZ"), call.given.get("JOBU"))
    }.values()


def vectors_in(call):
    """The arrays that hold vectors, and whether those are their rows."""
    given, is_tall = call.given, call.given.get("M", 0) >= call.given["N"]
    if call.driver.startswith("sy"):
        return {"Z" if "Z" in call.order else "A": False} if given["JOBZ"] == "V" else {}
    if call.driver not in ("gesvd", "gesdd"):
        return {}
    left, right = given.get("JOBU", given.get("JOBZ")), given.get("JOBVT", given.get("JOBZ"))
    if left == right == "O":
        left, right = ("O", "S") if is_tall else ("S", "O")
    sets = [("A" if left == "O" else "U", False, left), ("A" if right == "O" else "VT", True, right)]
    return {name: are_rows for name, are_rows, job in sets if job != "N"}


class Case(unittest.TestCase):
    def assert_close(self, ours, theirs, call):
        """No condition number here is above n, and no gap below 1 / n."""
        tolerance = 30 * np.finfo(call.dtype).eps * call.given["N"] * np.nanmax(abs(theirs), initial=0)
        np.testing.assert_allclose(ours, theirs, rtol=0, atol=tolerance)

    def assert_same_vectors(self, ours, theirs, count, call):
        """The first `count` columns agree up to their signs. Any others only have to be orthogonal."""
        np.testing.assert_array_equal(np.isnan(ours), np.isnan(theirs))
        phases = np.nansum(ours[:, :count].conj() * theirs[:, :count], axis=0)
        self.assert_close(ours[:, :count] * (phases / abs(phases)), theirs[:, :count], call)
        if {"A"} & {call.given.get(job) for job in ("JOBZ", "JOBU", "JOBVT")}:
            self.assert_close(*(np.nan_to_num(x).conj().T @ np.nan_to_num(x) for x in (ours, theirs)), call)

    def assert_agrees(self, call):
        ours, theirs = call.on_gpu(), call.in_lapack()
        self.assertEqual(ours.status, OK, route())
        count = min(call.given.get("M", call.given["N"]), call.given["N"])
        count = theirs.arrays["FOUND"][0] if "FOUND" in call.order else count
        vectors = vectors_in(call)
        for name in call.order:
            x, y = ours.arrays[name], theirs.arrays[name]
            if name in vectors:
                x, y = (x.T, y.T) if vectors[name] else (x, y)
                x, y = (x[:, :count], y[:, :count]) if name == "A" else (x, y)
                self.assert_same_vectors(x, y, count, call)
            elif name == "A" and ("W" in call.order or "S" in call.order):  # LAPACK destroys what it has read
                np.testing.assert_array_equal(np.isnan(x), np.isnan(call.arrays[name]))
            elif name in ("W", "IFAIL"):  # and may use the rest of these
                self.assert_close(x[:count], y[:count], call) if name == "W" or vectors else None
                np.testing.assert_array_equal(x[count:], call.arrays[name][count:])
            elif name == "ISUPPZ":
                is_defined = vectors and count == call.given["N"] and call.given["RANGE"] != "V"
                np.testing.assert_array_equal(x, [1, count] * count if is_defined else call.arrays[name])
            elif name.endswith("WORK") and name[0] != "L":
                self.assertEqual(x[0], call.arrays[f"L{name}"][0] if f"L{name}" in call.order else 0)
            elif x.dtype.kind in "fc":
                self.assert_close(x, y, call)
            else:
                np.testing.assert_array_equal(x, y, name)

    def assert_declined(self, call, reason):
        after = call.on_gpu()
        self.assertEqual(after.status, DECLINED, call)
        self.assertIn(reason, route(), call)
        self.assertTrue(after.has_the_bits_of(call), call)


class Anywhere(Case):
    def test_every_driver_type_and_option(self):
        for call in calls():
            with self.subTest(call):
                self.assert_agrees(call)

    def test_matrices_of_many_chunks(self):
        big = [Call("potrf", "d", UPLO=uplo, N=900, A=triangle(np.eye(900) + 1e-3, uplo)) for uplo in "LU"]
        for call in [*big, Call("geqrf", "D", M=140_000, N=3, A=general("D", 140_000, 3))]:
            with self.subTest(call):
                self.assert_agrees(call)

    def test_the_same_call_gives_the_same_bits_on_any_thread(self):
        for call in one_of_each("d"):
            results = []
            threads = [
                threading.Thread(target=lambda c=call, r=results: r.append(c.on_gpu())) for _ in range(3)
            ]
            for thread in threads:
                thread.start()
            for thread in threads:
                thread.join()
            self.assertEqual([x.status for x in results], [OK] * 3, call)
            self.assertTrue(all(x.has_the_bits_of(results[0]) for x in results), call)

    def test_non_finite_and_badly_scaled_input_is_declined(self):
        for call in (*one_of_each("f"), *one_of_each("D")):
            upper = call.given.get("UPLO") == "U"
            for name, bad in itertools.product({"A", "B"} & set(call.order), (np.nan, -np.inf)):
                spoiled = copy.deepcopy(call)
                spoiled.arrays[name][(0, 2) if upper else (2, 0)] = bad
                self.assert_declined(spoiled, "not finite")
            for scale in (np.finfo(call.dtype).tiny ** 0.6, np.finfo(call.dtype).max ** 0.6):
                if call.driver != "orgqr":
                    self.assert_declined(
                        copy.deepcopy(call).set("A", call.given["A"] * scale), "badly scaled"
                    )

    def test_small_and_large_eigenproblems_and_svds(self):
        for call in (*one_of_each("f"), *one_of_each("D")):
            if {"W", "S"} & set(call.order):
                large = np.finfo(call.dtype).max ** 0.2
                for name, scale in itertools.product({"A", "B"} & set(call.order), (large, 1 / large)):
                    with self.subTest((call, name, scale)):
                        self.assert_agrees(copy.deepcopy(call).set(name, call.given[name] * scale))

    def test_singular_and_indefinite_input_is_declined(self):
        for call in (*one_of_each("d"), *one_of_each("F")):
            if call.driver in ("getrf", "gesv", "getrs", "getri", "potrs", "potri", "trtrs"):
                call.arrays["A"][:, 3] = 0
                self.assert_declined(call.set("DIAG", "N"), "singular")
            elif call.driver in ("potrf", "posv", "sygv", "sygvd", "sygvx"):
                call.arrays["B" if "ITYPE" in call.order else "A"][3, 3] = -1
                self.assert_declined(call, "not positive definite")

    def test_directed_rounding_is_declined(self):
        libm, call = ctypes.CDLL("libm.so.6"), Call("getrf", "d", M=3, N=3, A=np.eye(3))
        upward = {"x86_64": 0x800, "aarch64": 0x400000}[os.uname().machine]
        self.addCleanup(libm.fesetround, libm.fegetround())
        libm.fesetround(upward)
        self.assert_declined(call, "rounding mode")

    def test_vectors_that_underflow_has_spoiled_are_not_delivered(self):
        n = 96
        a, grades = general("f", n, n), np.geomspace(1, 1e-19, n)
        call = Call("syevd", "f", JOBZ="V", UPLO="L", N=n, A=(a + a.T) * np.outer(grades, grades))
        after = call.on_gpu()
        if after.status == OK:
            self.assert_close(after.arrays["A"][:n, :n].T @ after.arrays["A"][:n, :n], np.eye(n), call)
        else:
            self.assert_declined(call, "not orthogonal")

    def test_clustered_eigenvalues_ascend(self):
        for dtype, n in itertools.product("fdFD", (63, 130, 210)):
            q, place = np.linalg.qr(general("d", n, n))[0], np.arange(n)
            glue = np.where(place[1:] % 21, 1, np.finfo(dtype).eps ** 0.5 / 2)
            wilkinsons = np.diag(abs(place % 21 - 10.0)) + np.diag(glue, 1) + np.diag(glue, -1)
            for a in (q * (place % 3 - 1) @ q.T, wilkinsons):
                after = Call("syevd", dtype, JOBZ="V", UPLO="L", N=n, A=a).on_gpu()
                self.assertEqual(after.status, OK, route())
                values, vectors = after.arrays["W"][:n], after.arrays["A"][:n, :n]
                self.assertGreaterEqual(np.diff(values).min(), 0, after)
                self.assert_close(vectors * values, a @ vectors, after)

    def test_a_qr_of_columns_whose_squares_underflow_is_declined(self):
        for dtype, (m, n) in itertools.product("fdFD", ((60, 40), (40, 60))):
            for column, scale in ((0, 0), (5, np.finfo(dtype).tiny ** 0.55), (39, np.finfo(dtype).tiny)):
                a = general(dtype, m, n)
                a[:, column] *= scale
                self.assert_declined(Call("geqrf", dtype, M=m, N=n, A=a), "gave up")

    def test_all_vectors_of_a_full_svd_are_orthonormal(self):
        for dtype, (m, n), used in itertools.product("fD", ((50, 40), (40, 50)), (40, 50)):
            a = general(dtype, m, 4) @ general(dtype, 4, n)
            a[used:], a[:, used:] = 0, 0
            after = Call("gesdd", dtype, JOBZ="A", M=m, N=n, A=a).on_gpu()
            self.assertEqual(after.status, OK, route())
            for x in (after.arrays["U"][:m, :m], after.arrays["VT"][:n, :n]):
                self.assert_close(x.conj().T @ x, np.eye(len(x)), after)

    def test_an_ill_conditioned_svd_is_accurate(self):
        for dtype, (m, n), job in itertools.product("fD", ((30, 9), (10, 30), (11, 11), (8, 8)), "ASN"):
            a = general(dtype, m, 4) @ general(dtype, 4, n)
            after = Call("gesdd", dtype, JOBZ=job, M=m, N=n, A=a).on_gpu()
            self.assertEqual(after.status, OK, route())
            k, values = min(m, n), after.arrays["S"][: min(m, n)]
            self.assertTrue((np.diff(values, append=0) <= 0).all(), values)
            self.assert_close(values, scipy.linalg.svdvals(a.astype("D")), after)
            if job != "N":
                u, vt = after.arrays["U"][:m, :k], after.arrays["VT"][:k, :n]
                self.assert_close(u * values @ vt, a, after)
                self.assert_close(u.conj().T @ u, np.eye(k), after)
                self.assert_close(vt @ vt.conj().T, np.eye(k), after)


class OnStandIn(Case):
    def test_the_least_workspace_is_lapacks(self):
        stdout = os.dup(1)
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # for LAPACK's complaints
        self.addCleanup(os.dup2, stdout, 1)
        for call in calls("dF", 6):
            for size in {"LWORK", "LRWORK", "LIWORK"} & set(call.order):
                enough = int(call.arrays[size][0])
                short, least = 0, enough
                while least - short > 1:
                    middle = (short + least) // 2
                    short, least = (
                        (short, middle) if call.set(size, middle).on_gpu().status == OK else (middle, least)
                    )
                with self.subTest((call, size)):
                    self.assertEqual(call.set(size, least).in_lapack().arrays["INFO"], 0)
                    self.assertLess(call.set(size, short).in_lapack().arrays["INFO"], 0)
                    self.assert_declined(call.set(size, -1), "query")
                call.set(size, enough)

    def test_eigenvalues_far_out_of_order_are_declined(self):
        call = Call("syevd", "d", JOBZ="V", UPLO="L", N=101, A=hermitian("d", 101, "L"))
        self.assert_declined(call, "out of order")

    def test_bad_arguments_are_declined(self):
        bad = dict.fromkeys(("JOBZ", "JOBU", "JOBVT", "RANGE", "UPLO", "TRANS", "DIAG"), "X")
        bad |= dict.fromkeys(("M", "N", "K", "NRHS"), -1) | {"LDA": 6, "LDB": 6, "LDZ": 6, "ITYPE": 4}
        bad |= {"LDU": 0, "LDVT": 0, "VU": -3.0}
        for call in one_of_each("d"):
            for name in set(bad) & set(call.order):
                self.assert_declined(copy.deepcopy(call).set(name, bad[name]), "invalid")
            if call.driver in ("getrs", "getri"):
                call.arrays["IPIV"][2] = 8
                self.assert_declined(call, "pivot")

    def test_bad_arguments_of_the_entry_point(self):
        nothing, four = (ctypes.c_void_p * 30)(), ctypes.c_size_t(4)
        for name in (b"", b"d", b"dgeev", b"zsyev", b"dgetrf"):
            self.assertEqual(tileblas.tileblas_lapack(None, name, nothing, four, None), DECLINED)
        for *arguments, cause in (
            (None, nothing, four, "name"),
            (b"dgesv", nothing, ctypes.c_size_t(2), "integer_size"),
        ):
            self.assertEqual(tileblas.tileblas_lapack(None, *arguments, None), INVALID_ARGUMENT)
            self.assertIn(cause, tileblas.tileblas_last_error().decode())

    def test_a_matrix_beyond_the_limit_is_declined(self):
        self.addCleanup(tileblas.tileblas_set_staging_limit, ctypes.c_size_t(0))
        tileblas.tileblas_set_staging_limit(ctypes.c_size_t(500))
        for call in one_of_each("d"):
            self.assert_declined(call, "TILEBLAS_STAGING_LIMIT")

    def test_sizes_with_known_faults_are_declined(self):
        tileblas.tileblas_set_staging_limit(ctypes.c_size_t(80 << 30))
        self.addCleanup(tileblas.tileblas_set_staging_limit, ctypes.c_size_t(0))
        for call in one_of_each("f"):
            if side := {"getrf": 46341, "gesvd": 19000, "sygv": 17000}.get(call.driver):
                for name in ("M", "N", "LDA", "LDB", "LDU", "LDVT"):
                    call.set(name, side)
                self.assert_declined(call.set("LWORK", 10**6), "not known to be right")

    def test_a_failed_call_has_nan_wherever_it_would_have_results(self):
        for call in calls("dF"):
            good, bad = call.on_gpu(), copy.deepcopy(call)
            addresses = (ctypes.c_void_p * len(call.order))(*bad.addresses())
            for name in {"W", "S", "Z", "U", "VT"} & set(call.order):
                bad.arrays[name][...] = 7
            before = copy.deepcopy(bad)
            status = tileblas.tileblas_fail_lapack(call.name.encode(), addresses, ctypes.c_size_t(4))
            self.assertEqual((status, bad.arrays["INFO"]), (OK, 1))
            is_interval = call.given.get("RANGE") == "V"
            self.assertEqual(bad.arrays["FOUND"], 0 if is_interval else good.arrays["FOUND"])
            self.assertTrue(np.array_equal(bad.arrays["IPIV"] > 0, good.arrays["IPIV"] > 0), call)
            for name in {"A", "B", "TAU", "W", "S", "Z", "U", "VT"} & set(call.order):
                old, new = call.arrays[name], good.arrays[name]
                is_result = ~np.isnan(new) & (new != old) & (name != "Z" or not is_interval)
                self.assertTrue(np.isnan(bad.arrays[name][is_result]).all(), (call, name))
                if name != "W" and not (name == "A" and ("W" in call.order or "S" in call.order)):
                    is_kept = np.isnan(new) if is_result.any() else np.full(new.shape, True)
                    np.testing.assert_array_equal(bad.arrays[name][is_kept], before.arrays[name][is_kept])

    def test_a_failure_at_any_step_loses_nothing_and_is_forgotten(self):
        tileblas.stand_in_is_armed.restype = ctypes.c_bool
        for call in one_of_each("D"):
            statuses = []
            for step in itertools.count():
                tileblas.stand_in_fail_after(step)
                after, has_failed = call.on_gpu(), not tileblas.stand_in_is_armed()
                tileblas.stand_in_fail_after(-1)
                self.assertEqual(tileblas.stand_in_debts(), 0)
                self.assertTrue(after.status != DECLINED or after.has_the_bits_of(call), (call, step))
                if not has_failed:
                    break
                statuses.append(after.status)
            self.assertEqual(after.status, OK)
            # Only the last steps, the downloads, can leave anything written. The SVD has a second method.
            self.assertRegex(
                "".join(map(str, statuses)), "^5{8,}(05+){2}4{3}$" if "S" in call.order else "^5{8,}4{1,3}$"
            )


if __name__ == "__main__":
    unittest.main()
