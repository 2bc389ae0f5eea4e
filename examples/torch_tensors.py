"""PyTorch tensors through ctypes, on the GPU if there is one.

LD_LIBRARY_PATH=$(pkg-config --variable=libdir tileblas) python3 torch_tensors.py
"""

import ctypes
from ctypes import c_char_p, c_double, c_int, c_int64, c_void_p

import torch

# The values of tileblas_dtype.
DTYPES = {torch.float64: 1, torch.float32: 2, torch.float16: 5, torch.bfloat16: 6}


class Matrix(ctypes.Structure):
    _fields_ = (
        ("data", c_void_p),
        ("rows", c_int64),
        ("cols", c_int64),
        ("row_stride", c_int64),
        ("col_stride", c_int64),
        ("batch_count", c_int64),
        ("batch_stride", c_int64),
        ("dtype", c_int),
        ("conjugate", c_int),
    )


class Scalar(ctypes.Structure):
    _fields_ = (("re", c_double), ("im", c_double))


tileblas = ctypes.CDLL("libtileblas.so.1")
tileblas.tileblas_last_error.restype = c_char_p
tileblas.tileblas_last_route.restype = c_char_p


def check(status: int) -> None:
    if status != 0:
        raise RuntimeError(tileblas.tileblas_last_error().decode())


def view(tensor: torch.Tensor) -> Matrix:
    """Describes a matrix or a batch of them, with whatever strides it has."""
    batch = tensor if tensor.dim() == 3 else tensor.unsqueeze(0)
    count, rows, cols = batch.shape
    batch_stride, row_stride, col_stride = batch.stride()
    dtype = DTYPES[batch.dtype]
    return Matrix(batch.data_ptr(), rows, cols, row_stride, col_stride, count, batch_stride, dtype, 0)


def ragged_dot(handle: c_void_p, lhs: torch.Tensor, rhs: torch.Tensor, sizes: torch.Tensor) -> torch.Tensor:
    """Multiplies each group of rows by its own matrix, in order with PyTorch's own work."""
    if sizes.dtype != torch.int32 or sizes.shape != rhs.shape[:1] or not sizes.is_contiguous():
        raise ValueError("sizes must hold one int32 for each matrix of rhs")
    out = lhs.new_empty(lhs.shape[0], rhs.shape[2])
    stream = torch.cuda.current_stream(lhs.device).cuda_stream if lhs.is_cuda else None
    check(tileblas.tileblas_set_stream(handle, c_void_p(stream)))
    factors = view(lhs), view(rhs), c_void_p(sizes.data_ptr())
    check(tileblas.tileblas_ragged_dot(handle, Scalar(1), *factors, Scalar(0), view(out), None))
    return out


def main() -> None:
    device = "cuda" if torch.cuda.is_available() else "cpu"
    groups = [100, 0, 412]
    # Small whole numbers, so that the two results can be compared exactly.
    tokens = torch.randint(-1, 2, (sum(groups), 128), dtype=torch.bfloat16, device=device)
    experts = torch.randint(-1, 2, (len(groups), 256, 128), dtype=torch.bfloat16, device=device).mT

    handle = c_void_p()
    check(tileblas.tileblas_create(ctypes.byref(handle)))
    out = ragged_dot(handle, tokens, experts, torch.tensor(groups, dtype=torch.int32, device=device))
    tileblas.tileblas_destroy(handle)

    expected = torch.cat([rows @ expert for rows, expert in zip(tokens.split(groups), experts, strict=True)])
    print("equal to PyTorch's:", torch.equal(out, expected))
    print("ran on", tileblas.tileblas_last_route().decode())


if __name__ == "__main__":
    main()
