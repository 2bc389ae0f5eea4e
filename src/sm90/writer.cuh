// Writes a warp's finished strip. Rounded to 16 bits it fits in half the registers of the sums, so it can
// wait there while the tensor cores start on the next tile, and leave a chunk at a time between their blocks
// of k. Each warp has its own buffers and issues its own TMA stores, so no warp ever waits for another.
#pragma once

#include "cuda/ptx/tma.cuh"
#include "sm90/strip.cuh"

namespace tb::sm90 {

template <class C>
class Writer {
    static constexpr int chunk_words = TB_SM90_CHUNK_BYTES / 4 / 32; // for each thread
    static constexpr int word_count = C::sums_per_thread / 2;
    static constexpr int chunk_count = word_count / chunk_words;
    static constexpr int row_bytes = TB_SM90_CHUNK_BYTES / TB_SM90_WARP_ROWS;

    const tb_sm90_params &p;
    uint32_t buffer;
    const uint32_t buffer_flip; // turns one buffer's address into the other's
    uint32_t words[word_count]; // the next chunk comes first
    int chunks_left = 0;
    Strip next = {}; // where the next chunk goes

    __device__ bool is_wide() const { return p.d.chunk_cols == row_bytes / 4; }

    // A step along a line flips address bits that are 0 in the first address, so it commutes with the
    // swizzle.
    __device__ void stage_narrow(int lane) const {
        if (p.d.col_major) {
            uint32_t first = buffer + tb_swizzle(32 * (lane / 16 * 8 + lane % 8) + 2 * (lane & 8), 32);
#pragma unroll
            for (int i = 0; i < chunk_words / 4; i++)
                ptx::store_matrices_transposed(first + 16 * 32 * i, &words[4 * i]);
        } else {
            uint32_t first = buffer + tb_swizzle(row_bytes * (lane % 16) + lane / 16 * 16, row_bytes);
#pragma unroll
            for (int i = 0; i < chunk_words / 4; i++)
                ptx::store_matrices(first ^ 32 * i, &words[4 * i]);
        }
    }

    __device__ void stage_wide(int lane) const {
        if (p.d.col_major) {
            uint32_t first = buffer + tb_swizzle(64 * 2 * (lane % 4) + 4 * (lane / 4), 64);
#pragma unroll
            for (int i = 0; i < chunk_words; i++)
                ptx::store_shared_32((first ^ 32 * half_of(i)) + 64 * col_of(i), words[i]);
        } else {
            uint32_t first = buffer + tb_swizzle(row_bytes * (lane / 4) + 8 * (lane % 4), row_bytes);
#pragma unroll
            for (int i = 0; i < chunk_words; i += 2)
                ptx::store_shared_64((first ^ 4 * col_of(i)) + 8 * row_bytes * half_of(i), words[i],
                                     words[i + 1]);
        }
    }

    // TMA clips at the matrix's edge but not at a group's, and only in whole units of 16 bytes.
    __device__ bool tma_can_send() const {
        int within_unit = p.d.chunk_cols / 8 - 1;
        bool whole_rows = next.rows >= TB_SM90_WARP_ROWS;
        if (!p.d.by_tma || !(whole_rows || next.row + next.rows == p.source.schedule.m))
            return false;
        if (p.d.col_major)
            return ((next.row | (whole_rows ? 0 : next.rows)) & within_unit) == 0;
        return next.cols >= p.d.chunk_cols || (next.cols & within_unit) == 0;
    }

    // For any strides and any edge: this lane's elements of every `step`th line of the buffer.
    __device__ void send_elements(int row, int col, int step) const {
        const tileblas_matrix &d = p.problem.d;
        int size = is_wide() ? 4 : 2, line_bytes = p.d.col_major ? TB_SM90_WARP_ROWS * size : row_bytes;
        int rows = tb_min32(next.rows, TB_SM90_WARP_ROWS), cols = tb_min32(next.cols, p.d.chunk_cols);
        int lines = row < rows && col < cols ? (p.d.col_major ? cols - col : rows - row) : 0;
        uint32_t offset = p.d.col_major ? col * line_bytes + row * size : row * line_bytes + col * size;
        char *to = static_cast<char *>(d.data) +
                   size * tb_view_offset(&d, next.matrix, next.row + row, next.col + col);
        int64_t stride = size * step * (p.d.col_major ? d.col_stride : d.row_stride);
#pragma unroll 1
        for (; lines > 0; lines -= step, offset += step * line_bytes, to += stride) {
            uint32_t from = buffer + tb_swizzle(offset, line_bytes);
            if (is_wide())
                *reinterpret_cast<uint32_t *>(to) = ptx::load_shared_32(from);
            else
                *reinterpret_cast<uint16_t *>(to) = ptx::load_shared_16(from);
        }
    }

    __device__ void send(int lane) const {
        bool by_tma = tma_can_send();
        ptx::publish_to_async_proxy();
        __syncwarp();
        if (ptx::elect_one()) {
            int matrix = p.problem.d.batch_stride ? next.matrix : 0;
            tb_box_origin origin = p.d.col_major ? tb_box_origin{next.row, next.col, matrix, 0}
                                                 : tb_box_origin{next.col, next.row, matrix, 0};
            if (by_tma)
                ptx::tma_store(p.d_map, origin, buffer, p.d.policy);
            ptx::tma_commit_stores();
        }
        if (by_tma)
            return;
        // Neighbouring lanes take neighbouring elements of a line.
        bool turned = p.d.col_major;
#pragma unroll 1
        for (int col = 0; col < (turned ? 1 : p.d.chunk_cols); col += 32)
            send_elements(turned ? lane % 16 : 0, turned ? lane / 16 : col + lane, turned ? 2 : 1);
    }

    template <typename Word>
    __device__ void hold(Word word) {
#pragma unroll
        for (int i = 0; i < word_count; i++)
            words[i] = word(i);
        chunks_left = next.rows > 0 && next.cols > 0 ? chunk_count : 0;
    }

    template <typename Packed>
    static __device__ uint32_t bits_of(Packed value) {
        uint32_t bits;
        memcpy(&bits, &value, sizeof bits);
        return bits;
    }

    // Opaque to the compiler, which would otherwise carry the sums as integers and convert them in the main
    // loop.
    static __device__ uint32_t bits_of(float sum) {
        uint32_t bits;
        asm("mov.b32 %0, %1;" : "=r"(bits) : "f"(sum));
        return bits;
    }

  public:
    __device__ Writer(const tb_sm90_params &p, int warp)
        : p(p), buffer(C::output_buffers(warp)), buffer_flip(buffer ^ (buffer + TB_SM90_CHUNK_BYTES)) {}

    __device__ bool is_busy() const { return chunks_left > 0; }

    __device__ void write_chunk() {
        if (ptx::elect_one())
            ptx::tma_wait_for_stores<1>();
        __syncwarp();
        int lane = ptx::fresh_lane_id();
        is_wide() ? stage_wide(lane) : stage_narrow(lane);
        send(lane);

        buffer ^= buffer_flip;
#pragma unroll
        for (int i = 0; i + chunk_words < word_count; i++)
            words[i] = words[i + chunk_words];
        next.col += p.d.chunk_cols;
        next.cols -= p.d.chunk_cols;
        chunks_left = next.cols > 0 ? chunks_left - 1 : 0;
    }

    __device__ void flush() {
#pragma unroll 1
        while (is_busy())
            write_chunk();
    }

    // When not busy. Of 32-bit values only half can wait, so the left half is written at once.
    __device__ void take(const typename C::Sum (&sums)[C::sums_per_thread], const Strip &strip) {
        next = strip;
        if (is_wide()) {
            hold([&](int i) { return bits_of(sums[i]); });
            flush();
            hold([&](int i) { return bits_of(sums[word_count + i]); });
        } else if constexpr (std::is_same_v<typename C::Sum, float>) {
            if (p.problem.d.dtype == TILEBLAS_F16)
                hold([&](int i) { return bits_of(__floats2half2_rn(sums[2 * i], sums[2 * i + 1])); });
            else
                hold([&](int i) { return bits_of(__floats2bfloat162_rn(sums[2 * i], sums[2 * i + 1])); });
        }
    }

    // Shared memory has to outlive the stores that read it.
    __device__ void finish() {
        flush();
        if (ptx::elect_one())
            ptx::tma_wait_for_stores<0>();
    }
};

} // namespace tb::sm90
