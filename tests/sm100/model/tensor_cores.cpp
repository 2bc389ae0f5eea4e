// Tensor memory and the tcgen05 instructions (9.7.16).
#include "sm100/model/instructions.h"
#include "sm100/model/machine.h"
#include "sm100/model/model.h"

#include <algorithm>
#include <bit>
#include <cmath>

uint64_t tb_model_mmas;

namespace tb::model {

namespace {

constexpr uint32_t load_columns = 32;

uint32_t lane_of(uint32_t address) {
    return address >> 16;
}

uint32_t column_of(uint32_t address) {
    return address & 0xFFFF;
}

void check_group(int cta_group) {
    if (cluster.cta_group && cluster.cta_group != cta_group)
        fail("bad instruction: the kernel mixes values of .cta_group");
    if (cta_group > int(cluster.blocks.size()))
        fail("bad instruction: .cta_group::2 needs a cluster");
    cluster.cta_group = cta_group;
}

// The running block, or both of the pair.
std::vector<Block *> blocks_of(int cta_group) {
    check_group(cta_group);
    if (cta_group == 1)
        return {running->block};
    return {cluster.blocks.data(), cluster.blocks.data() + 1};
}

// For .sync.aligned.
void agree(const char *instruction, uint64_t operands) {
    if (running->warp->meeting.members < warp_size ||
        std::ranges::count(exchange(instruction, operands), operands) < warp_size)
        fail("divergence: %s needs the same operands in all 32 lanes", instruction);
}

void check_is_allocated(const TensorMemory &memory, uint32_t column, uint32_t count) {
    if (column < memory.first || column + count > memory.first + memory.count)
        fail("bad address: columns %u to %u of tensor memory are not allocated", column, column + count - 1);
}

void check_wait_is_fenced(const char *instruction) {
    if (running->has_unfenced_wait)
        fail("missing fence: %s follows a wait without tcgen05.fence::after_thread_sync", instruction);
}

uint32_t bits(uint32_t instruction, int first, int last) {
    return instruction >> first & ((2U << (last - first)) - 1);
}

Format format_of(MmaKind kind, uint32_t code) {
    if (kind == MmaKind::f16 && code <= 1)
        return code ? Format::bf16 : Format::f16;
    if (kind == MmaKind::f8f6f4 && code <= 1)
        return code ? Format::e5m2 : Format::e4m3;
    if (kind == MmaKind::tf32 && code == 2)
        return Format::tf32;
    fail("bad descriptor: type %u is invalid for the kind, or not modelled", code);
}

// What each block of the group contributes to an MMA.
struct Product {
    Operand a, b;
    uint32_t column, columns;
    float sign;
    bool accumulates;
};

// 9.7.16.4.2 and 9.7.16.2.1
Product decode(const Mma &mma, uint32_t cta_group) {
    uint32_t i = mma.instruction, m = bits(i, 24, 28) << 4, n = bits(i, 17, 22) << 3;
    if (bits(i, 0, 3) || bits(i, 6, 6) || bits(i, 23, 23) || bits(i, 29, 31))
        fail("bad descriptor: %#x has a bit that is reserved, or for sparse, integer or .ws MMAs", i);
    if (bits(i, 4, 5) != 1)
        fail("bad descriptor: only f32 sums are modelled");
    if (m != TensorMemory::lanes * cta_group || n == 0 || n > 256 || n % (8 * cta_group))
        fail("bad descriptor: the shape %u x %u is invalid, or not modelled", m, n);
    if (lane_of(mma.accumulator) != 0)
        fail("wrong lane: sums of 128 rows start at lane 0");
    Product product = {{mma.a, format_of(mma.kind, bits(i, 7, 9)), bits(i, 15, 15) != 0, m / cta_group},
                       {mma.b, format_of(mma.kind, bits(i, 10, 12)), bits(i, 16, 16) != 0, n / cta_group},
                       column_of(mma.accumulator),
                       n,
                       bits(i, 13, 13) == bits(i, 14, 14) ? 1.0F : -1.0F,
                       mma.accumulates};
    for (const Operand &operand : {product.a, product.b})
        if (operand.objection())
            fail("bad descriptor: in %#lx, %s", operand.descriptor, operand.objection());
    return product;
}

void count_traffic(Block &block, const Product &product, int change) {
    if (block.has_exited())
        fail("late access: block %d has exited before an MMA is complete", block.index);
    for (const Operand &operand : {product.a, product.b})
        for (uint32_t offset : operand.pieces()) {
            in_cluster(map_address(offset, block.rank), 16, 16);
            Traffic &traffic = block.traffic[offset / 16];
            if (traffic.writers)
                fail("early read: an MMA reads shared memory at %u, which TMA is still writing", offset);
            traffic.readers += change;
        }
    check_is_allocated(block.tensor, product.column, product.columns);
    for (uint32_t column = product.column; column < product.column + product.columns; column++) {
        if (block.tensor.traffic[column].readers)
            fail("early reuse: an MMA overwrites column %u, which tcgen05.ld is still reading", column);
        block.tensor.traffic[column].writers += change;
    }
}

// Row r of a block's sums is its lane r. The real tensor cores round differently.
void multiply(const Product &product, const std::vector<float> &a, const std::vector<float> &b,
              float *cells) {
    uint32_t depth = product.a.depth();
    for (uint32_t row = 0; row < product.a.lines; row++) {
        float sums[256] = {};
        for (uint32_t k = 0; k < depth; k += 4) {
            const float *x = &a[k * product.a.lines + row], *y = &b[k * product.b.lines];
            size_t m = product.a.lines, n = product.b.lines;
            for (size_t col = 0; col < n; col++)
                sums[col] +=
                    x[0] * y[col] + x[m] * y[n + col] + x[2 * m] * y[2 * n + col] + x[3 * m] * y[3 * n + col];
        }
        float *line = cells + size_t(row) * TensorMemory::columns;
        for (size_t col = 0; col < product.b.lines; col++)
            line[col] = product.sign * sums[col] + (product.accumulates ? line[col] : 0);
    }
}

// In a pair, the same descriptors apply to each block's memory. Each has its own rows of a, and the first has
// the first half of the columns of b. The ISA shows that only in figures; this is how CUTLASS lays them out.
void complete(const std::vector<Block *> &blocks, const Product &product) {
    std::vector<std::vector<float>> b;
    for (Block *block : blocks) {
        count_traffic(*block, product, -1);
        b.push_back(product.b.values(block->shared.data()));
    }
    for (Block *block : blocks) {
        std::vector<float> a = product.a.values(block->shared.data());
        for (size_t half = 0; half < b.size(); half++)
            multiply(product, a, b[half], &block->tensor.cells[product.column + half * product.b.lines]);
    }
}

} // namespace

// 9.7.16.7.1. The columns are anywhere that another block's allocation could have pushed them.
void tensor_allocate(int cta_group, uint32_t result, uint32_t columns) {
    check_group(cta_group);
    agree("tcgen05.alloc", uint64_t(result) << 32 | columns);
    if (cta_group == 2 && cluster.meeting.completed == 0)
        fail("early allocation: nothing shows that the other block of the pair has started");
    if (cta_group == 2)
        meet(cluster.allocators, "tcgen05.alloc");
    TensorMemory &memory = running->block->tensor;
    if (running->lane() != 0)
        return;
    if (columns < 32 || columns > TensorMemory::columns || !std::has_single_bit(columns))
        fail("bad instruction: %u columns of tensor memory cannot be allocated", columns);
    if (memory.is_relinquished || memory.count)
        fail("bad instruction: the permit to allocate is gone, or a second allocation is not modelled");
    memory.first = cluster.allocation_draw / columns * columns;
    memory.count = columns;
    memory.cells.assign(TensorMemory::lanes * TensorMemory::columns, NAN);
    store_shared(result, &memory.first, sizeof memory.first);
}

void tensor_relinquish(int cta_group) {
    check_group(cta_group);
    agree("tcgen05.relinquish_alloc_permit", 0);
    running->block->tensor.is_relinquished = true;
}

void tensor_deallocate(int cta_group, uint32_t address, uint32_t columns) {
    if (is_dropped(Step::deallocate))
        return;
    std::vector<Block *> blocks = blocks_of(cta_group);
    agree("tcgen05.dealloc", uint64_t(address) << 32 | columns);
    if (cta_group == 2 && cluster.deallocation_blocks)
        meet(cluster.allocators, "tcgen05.dealloc");
    TensorMemory &memory = running->block->tensor;
    if (running->lane() != 0)
        return;
    if (address != memory.first || columns != memory.count)
        fail("bad address: %u columns at %#x are not an allocation", columns, address);
    for (const Block *block : blocks)
        if (std::ranges::any_of(block->tensor.traffic, [](Traffic t) { return t.readers || t.writers; }))
            fail("early reuse: tensor memory is deallocated while it is in use");
    memory.count = 0;
}

// 9.7.16.6.2: only MMAs on one accumulator complete in order.
void tensor_mma(int cta_group, Mma mma) {
    if (tampering.mma)
        tampering.mma(mma);
    std::vector<Block *> blocks = blocks_of(cta_group);
    check_wait_is_fenced("tcgen05.mma");
    Product product = decode(mma, cta_group);
    for (Block *block : blocks)
        count_traffic(*block, product, 1);

    uint64_t number = tb_model_mmas++;
    std::set<uint64_t> &own = running->mmas, &chain = cluster.mmas_by_accumulator[mma.accumulator];
    own.insert(number);
    chain.insert(number);
    auto finish = [=, &own, &chain] {
        complete(blocks, product);
        own.erase(number);
        chain.erase(number);
    };
    later(Engine::tensor_cores, finish, [number, &chain] { return *chain.begin() == number; });
    yield();
}

// 9.7.16.12.1. Nothing orders one commit's arrivals with another's.
void tensor_commit(int cta_group, uint32_t barrier, uint32_t rank_mask) {
    check_group(cta_group);
    uint64_t issued = is_dropped(Step::wait_for_mmas, barrier) ? 0 : tb_model_mmas;
    const std::set<uint64_t> &own = running->mmas;
    uint32_t ranks = rank_mask ? rank_mask : 1U << (barrier >> Block::rank_shift);
    for (; ranks; ranks &= ranks - 1) {
        Location signal = in_cluster(map_address(barrier, std::countr_zero(ranks)), 8, 8);
        check_barrier_is_visible(signal);
        later(
            Engine::signals, [signal] { update_barrier(signal, 1, 0); },
            [issued, &own] { return own.empty() || *own.begin() >= issued; });
    }
    yield();
}

// 9.7.16.8.1 and 3
void tensor_load(uint32_t address, float *registers) {
    if (tampering.load_address)
        tampering.load_address(address);
    agree("tcgen05.ld", address);
    uint32_t first_lane = running->index / warp_size % 4 * warp_size;
    if (lane_of(address) != first_lane)
        fail("wrong lane: this warp reaches 32 lanes from %u, not from %u", first_lane, lane_of(address));
    check_wait_is_fenced("tcgen05.ld");
    TensorMemory &memory = running->block->tensor;
    TensorLoad load = {registers, column_of(address), {}};
    check_is_allocated(memory, load.column, load_columns);
    for (uint32_t i = 0; i < load_columns; i++) {
        if (memory.traffic[load.column + i].writers)
            fail("early read: tcgen05.ld reads column %u, which an MMA is still writing", load.column + i);
        memory.traffic[load.column + i].readers++;
        load.values[i] =
            memory.cells[(first_lane + running->lane()) * TensorMemory::columns + load.column + i];
        registers[i] = NAN;
    }
    running->loads.push_back(load);
    running->has_unfenced_loads = true;
}

void tensor_wait_for_loads() {
    if (is_dropped(Step::wait_for_loads))
        return;
    agree("tcgen05.wait::ld", 0);
    for (const TensorLoad &load : running->loads)
        for (uint32_t i = 0; i < load_columns; i++) {
            load.registers[i] = load.values[i];
            running->block->tensor.traffic[load.column + i].readers--;
        }
    running->loads.clear();
}

void tensor_fence_before_sync() {
    running->has_unfenced_loads &= is_dropped(Step::fence_before_sync);
}

void tensor_fence_after_sync() {
    running->has_unfenced_wait &= is_dropped(Step::fence_after_sync);
}

} // namespace tb::model
