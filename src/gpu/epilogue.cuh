// From sums of products to the output: d = activation(alpha sums + beta c + bias), rounded once. Every kernel
// uses Scalars, and every one Epilogue but those of wgmma and tcgen05, whose sums lie as the hardware
// dictates.
#pragma once

#include "core/activation.h"
#include "gpu/element.cuh"
#include "gpu/scaling.cuh"

namespace tb {

// A kernel says where its sums go with one of these three, which differ in what they know of the layout.

// Evenly spaced elements, of which those from `begin` up to `end` exist. Complex ones are aligned as a whole.
template <typename Stored>
struct Line {
    Stored *first;
    int64_t step;
    int end, begin = 0;

    template <int COUNT>
    __device__ __forceinline__ Run<Stored, COUNT> read() const {
        return read_line<COUNT>(first, step, end, begin);
    }

    template <typename Sum, int COUNT>
    __device__ __forceinline__ void write(const Run<Sum, COUNT> &sums) const {
        Stored *next = first;
#pragma unroll
        for (int i = 0; i < COUNT; i++, next += step)
            if (i >= begin && i < end)
                write_whole(next, Stored(sums.values[i]));
    }
};

// Neighbours that are aligned as a Run, and move as one.
template <typename Stored>
struct Vector {
    Stored *first;

    template <int COUNT>
    __device__ __forceinline__ Run<Stored, COUNT> read() const {
        return *reinterpret_cast<const Run<Stored, COUNT> *>(first);
    }

    template <typename Sum, int COUNT>
    __device__ __forceinline__ void write(const Run<Sum, COUNT> &sums) const {
        Run<Stored, COUNT> rounded;
#pragma unroll
        for (int i = 0; i < COUNT; i++)
            rounded.values[i] = Stored(sums.values[i]);
        // As anything but integers, the compiler may take the store apart.
        std::conditional_t<sizeof rounded == 8, uint64_t, __uint128_t> bits[(sizeof rounded + 15) / 16];
        memcpy(bits, &rounded, sizeof bits);
#pragma unroll
        for (size_t i = 0; i < TB_COUNT_OF(bits); i++)
            reinterpret_cast<decltype(+bits)>(first)[i] = bits[i];
    }
};

// One element of a view, whatever its type and alignment.
template <typename Sum>
struct Single {
    const tileblas_matrix &view;
    int64_t matrix, row, col;

    __device__ __forceinline__ void *address() const {
        bool is_half = std::is_same_v<Sum, float> && tb_dtype_is_half(view.dtype);
        return find_bytes(view, is_half ? 2 : sizeof(Sum), matrix, row, col);
    }

    template <int COUNT = 1>
    __device__ __forceinline__ Run<Sum, 1> read() const {
        Run<Sum, 1> x;
        with_stored_type<Sum>(view, [&, from = address()](auto type) {
            x.values[0] = Sum(*static_cast<decltype(type) *>(from));
        });
        return x;
    }

    __device__ __forceinline__ void write(const Run<Sum, 1> &sum) const {
        with_stored_type<Sum>(view, [&, to = address()](auto type) {
            *static_cast<decltype(type) *>(to) = decltype(type)(sum.values[0]);
        });
    }
};

template <typename Sum>
struct Scalars {
    Sum alpha, beta;
    bool drops_product, adds_c; // a 0 that only the device knows keeps NaN out too

    // For a kernel without TB_CAN_READ_SCALARS. They stay constants, which take no registers.
    static __device__ Scalars given(const tb_problem &p) {
        return {as_sum<Sum>(p.alpha), as_sum<Sum>(p.beta), false, p.c.data != nullptr};
    }

    // Once prior grids are complete.
    static __device__ Scalars read(const tb_problem &p) {
        Scalars s = given(p);
        if (TB_UNLIKELY(p.alpha_at)) {
            s.alpha = *static_cast<const Sum *>(p.alpha_at);
            s.drops_product = s.alpha == Sum{};
        }
        if (TB_UNLIKELY(p.beta_at)) {
            s.beta = *static_cast<const Sum *>(p.beta_at);
            s.adds_c = !(s.beta == Sum{});
        }
        return s;
    }

    __device__ Sum times_alpha(Sum x) const { return drops_product ? Sum{} : times(alpha, x); }
    __device__ Sum times_beta(Sum x) const { return times(beta, x); }

  private:
    // A real factor must not mix the parts: 0 times an infinite one would spoil the other.
    static __device__ Sum times(Sum factor, Sum x) {
        if constexpr (is_complex<Sum>)
            return factor.im == 0 ? Sum{factor.re * x.re, factor.re * x.im} : factor * x;
        else
            return factor * x;
    }
};

template <typename Sum>
class Epilogue {
    const tb_problem &p;
    const Scalars<Sum> scalars;

    __device__ Sum activated(Sum x) const {
        if constexpr (std::is_same_v<Sum, float>)
            return tb_activate_f32(p.activation, x);
        else if constexpr (std::is_same_v<Sum, double>)
            return tb_activate_f64(p.activation, x);
        else
            return x;
    }

    template <int COUNT, typename Place>
    __device__ __forceinline__ void combine(Run<Sum, COUNT> &sums, Place c) const {
#pragma unroll
        for (Sum &sum : sums.values)
            sum = scalars.times_alpha(sum);
        if (scalars.adds_c) {
            auto old = c.template read<COUNT>();
#pragma unroll
            for (int i = 0; i < COUNT; i++)
                sums.values[i] = sums.values[i] + scalars.times_beta(widened(old.values[i], p.c));
        }
    }

  public:
    __device__ Epilogue(const tb_problem &p, Scalars<Sum> scalars) : p(p), scalars(scalars) {}
    __device__ explicit Epilogue(const tb_problem &p) : Epilogue(p, Scalars<Sum>::read(p)) {}

    // For a problem that is not fused.
    template <int COUNT, typename Place>
    __device__ __forceinline__ void finish(Run<Sum, COUNT> sums, Place c, Place d) const {
        combine(sums, c);
        d.write(sums);
    }

    // For any problem, once its scales are applied, though a triangular output needs `Masks`. `matrix` is the
    // index in the batch or the group, and p.count for a row after the last group.
    template <bool Masks = false>
    __device__ __forceinline__ void finish(Sum sum, int64_t matrix, int64_t row, int64_t col) const {
        if (Masks && !tb_is_written(&p, row, col))
            return;
        Run<Sum, 1> result = {{sum}};
        combine(result, Single<Sum>{p.c, matrix, row, col});
        Sum &x = result.values[0];
        if (p.bias.data && matrix < p.count)
            x = x + widened(Single<Sum>{p.bias, matrix, row, col}.read().values[0], p.bias);
        x = activated(x);
        if constexpr (Masks && is_complex<Sum>)
            x.im = p.structure == TB_TRIANGULAR_OUTPUT && p.hermitian && row == col ? 0 : x.im;
        Single<Sum>{p.d, matrix, row, col}.write(result);
    }

    // Applies scales that have no blocks. A zero product stays zero, and rows after the last group have no
    // scales to read.
    __device__ __forceinline__ Sum scaled(Sum x, int64_t matrix, int64_t row, int64_t col) const {
        if constexpr (std::is_same_v<Sum, float>)
            if (tb_has_scales(&p) && x != 0)
                return times_scales(x, scale_or_one(p.a_scale, matrix, row, 0),
                                    scale_or_one(p.b_scale, matrix, 0, col));
        return x;
    }
};

} // namespace tb
