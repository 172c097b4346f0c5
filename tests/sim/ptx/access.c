#include "ptx/access.h"

#include "core/stream.h"
#include "core/support.h"
#include "ptx/symbols.h"

#include <driver_types.h>

static struct sim_span span_around(struct ptx_reach *reach, uint64_t address)
{
    if (address < PTX_WINDOWS_END)
        return address >= PTX_LOCAL_AT    ? reach->local
               : address >= PTX_SHARED_AT ? reach->shared
               : address >= PTX_TABLES_AT
                   ? ptx_tables()
                   : reach->parameters[address / PTX_PARAMETER_STRIDE % SIM_MAX_KERNEL_ARGUMENTS];
    for (unsigned i = 0; i < sim_min(reach->known_count, PTX_KNOWN_SPANS); i++)
        if (address - reach->known[i].address < reach->known[i].bytes)
            return reach->known[i];
    return reach->known[reach->known_count++ % PTX_KNOWN_SPANS] =
               sim_memory_span(reach->device, address);
}

PTX_INLINE bool holds(struct sim_span span, uint64_t address, uint64_t bytes)
{
    return address - span.address < span.bytes && address - span.address + bytes <= span.bytes;
}

PTX_INLINE uint64_t load(const char *from, unsigned bytes)
{
    switch (bytes) {
    case 1:
        return __atomic_load_n((const uint8_t *)from, __ATOMIC_ACQUIRE);
    case 2:
        return __atomic_load_n((const uint16_t *)from, __ATOMIC_ACQUIRE);
    case 4:
        return __atomic_load_n((const uint32_t *)from, __ATOMIC_ACQUIRE);
    default:
        return __atomic_load_n((const uint64_t *)from, __ATOMIC_ACQUIRE);
    }
}

PTX_INLINE void store(char *to, unsigned bytes, uint64_t value)
{
    switch (bytes) {
    case 1:
        __atomic_store_n((uint8_t *)to, (uint8_t)value, __ATOMIC_RELEASE);
        break;
    case 2:
        __atomic_store_n((uint16_t *)to, (uint16_t)value, __ATOMIC_RELEASE);
        break;
    case 4:
        __atomic_store_n((uint32_t *)to, (uint32_t)value, __ATOMIC_RELEASE);
        break;
    default:
        __atomic_store_n((uint64_t *)to, value, __ATOMIC_RELEASE);
    }
}

static uint64_t update(uint64_t *word, enum ptx_operation operation, uint64_t value)
{
    uint64_t old = __atomic_load_n(word, __ATOMIC_RELAXED);
    while (!__atomic_compare_exchange_n(
        word, &old, operation == PTX_ATOM_ADD ? old + value : sim_min(old, value), true,
        __ATOMIC_RELAXED, __ATOMIC_RELAXED))
        continue;
    return old;
}

// A GPU moves a vector, and a warp's line of 128 bytes, at once. NCCL's LL protocols rely on it: a
// flag vouches for the data before it. So here stores go up through lanes and elements, and loads
// go down.
PTX_INLINE int access_lanes(const struct ptx_instruction *it, ptx_row *slots, uint32_t active,
                            struct ptx_reach *reach, unsigned bytes, bool is_load)
{
    const unsigned elements = it->elements, all_bytes = elements * bytes;
    const uint64_t *addresses = ptx_row_of(slots, it->operands[it->results]);
    const uint64_t offset = (uint64_t)(int64_t)it->offset;
    const uint64_t mask = ptx_mask_of(it->result_bits), sign = ptx_sign_of(it->type);
    const bool is_store = it->operation == PTX_ST;
    uint64_t *rows[PTX_OPERANDS];
    for (int i = 0; i < PTX_OPERANDS; i++)
        rows[i] = ptx_row_of(slots, it->operands[i]);
    struct sim_span span = {0};
    while (active) {
        int lane = is_load ? PTX_LANES - 1 - __builtin_clz(active) : __builtin_ctz(active);
        active ^= 1U << lane;
        uint64_t address = addresses[lane] + offset;
        if (!holds(span, address, all_bytes)) {
            span = span_around(reach, address);
            if (!holds(span, address, all_bytes))
                return SIM_ILLEGAL_ADDRESS;
        }
        if (address & (all_bytes - 1))
            return cudaErrorMisalignedAddress;
        char *view = span.view + (address - span.address);
        if (is_load)
            for (size_t i = elements; i-- > 0;)
                rows[i][lane] = ptx_extend(load(view + i * bytes, bytes), sign) & mask;
        else if (is_store)
            for (size_t i = 0; i < elements; i++)
                store(view + i * bytes, bytes, rows[1 + i][lane]);
        else if (it->results)
            rows[0][lane] = update((uint64_t *)view, it->operation, rows[2][lane]);
        else
            update((uint64_t *)view, it->operation, rows[1][lane]);
    }
    return 0;
}

PTX_INLINE int access_by_size(const struct ptx_instruction *it, ptx_row *slots, uint32_t active,
                              struct ptx_reach *reach, bool is_load)
{
    switch (it->type.bits) {
    case 8:
        return access_lanes(it, slots, active, reach, 1, is_load);
    case 16:
        return access_lanes(it, slots, active, reach, 2, is_load);
    case 32:
        return access_lanes(it, slots, active, reach, 4, is_load);
    default:
        return access_lanes(it, slots, active, reach, 8, is_load);
    }
}

// Most loads, such as those of parameters, have one address for all lanes.
PTX_VECTORISED static int load_lanes(const struct ptx_instruction *it, ptx_row *slots,
                                     uint64_t active, struct ptx_reach *reach)
{
    const uint64_t *addresses = ptx_row_of(slots, it->operands[it->results]);
    int first = __builtin_ctzll(active);
    uint64_t differences = 0;
    for (uint64_t lane = 0; lane < PTX_LANES; lane++)
        differences |= (addresses[lane] ^ addresses[first]) & -(active >> lane & 1);
    int error = access_by_size(it, slots, differences ? active : 1U << first, reach, true);
    for (int i = 0; !differences && i < it->results; i++) {
        uint64_t *row = slots[it->operands[i]], value = row[first];
        PTX_EACH_LANE(row[lane] ^= (row[lane] ^ value) & -(active >> lane & 1));
    }
    return error;
}

int ptx_access(const struct ptx_instruction *instruction, ptx_row *slots, uint32_t active,
               struct ptx_reach *reach)
{
    return instruction->operation == PTX_LD
               ? load_lanes(instruction, slots, active, reach)
               : access_by_size(instruction, slots, active, reach, false);
}
