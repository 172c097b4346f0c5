// Reductions of literal values, through ncclAllReduce.
#include "engine/fp8.h"
#include "engine/narrow.h"
#include "tests/harness.h"

#include <math.h>
#include <string.h>

// Numbers, since older headers hide these types from C.
#define BFLOAT16 ((ncclDataType_t)9)
#define E4M3 ((ncclDataType_t)10)
#define E5M2 ((ncclDataType_t)11)

// Enough elements for every rank to have a share, and for a vector loop to have a tail.
enum { COUNT = 211, RANKS = 3 };

// All values are bit patterns. Each result is the same in any order.
static const struct example {
    ncclDataType_t type;
    ncclRedOp_t op;
    uint64_t inputs[RANKS];
    uint64_t result;
} examples[] = {
    {ncclInt8, ncclSum, {100, 100, 1}, 0xc9},
    {ncclInt8, ncclProd, {0xfe, 3, 5}, 0xe2},
    {ncclInt8, ncclMin, {0xff, 1, 2}, 0xff},
    {ncclInt8, ncclAvg, {100, 100, 0}, 0xee}, // the sum wraps to -56, and -18.67 truncates
    {ncclUint8, ncclMax, {0xff, 1, 2}, 0xff},
    {ncclUint8, ncclAvg, {100, 100, 0}, 66},
    {ncclInt32, ncclSum, {0x7fffffff, 1, 0}, 0x80000000},
    {ncclInt32, ncclMax, {0xffffffff, 7, 2}, 7},
    {ncclInt32, ncclAvg, {0xfffffff8, 0, 0}, 0xfffffffe},
    {ncclUint32, ncclMin, {0xffffffff, 7, 2}, 2},
    {ncclUint32, ncclAvg, {0xfffffff8, 0, 0}, 0x55555552},
    {ncclInt64, ncclProd, {UINT64_MAX, 1ULL << 40, 3}, 0xfffffd0000000000},
    {ncclInt64, ncclAvg, {UINT64_MAX - 7, 0, 0}, UINT64_MAX - 1},
    {ncclUint64, ncclMax, {UINT64_MAX, 7, 2}, UINT64_MAX},
    {ncclUint64, ncclAvg, {UINT64_MAX, 0, 0}, 0x5555555555555555},
    {ncclFloat16, ncclSum, {0x6800, 0x3c00, 0}, 0x6800},       // 2048 + 1 ties to even
    {ncclFloat16, ncclSum, {0x6801, 0x3c00, 0}, 0x6802},       // 2050 + 1 too
    {ncclFloat16, ncclProd, {0x5c00, 0x5c00, 0x3c00}, 0x7c00}, // 256 * 256 overflows
    {ncclFloat16, ncclMin, {0x7e00, 0xc000, 0x3c00}, 0xc000},  // NaN yields
    {ncclFloat16, ncclAvg, {0x4500, 0, 0}, 0x3eaa},            // 5 / 3 would be 0x3eab
    {BFLOAT16, ncclSum, {0x4380, 0x3f80, 0}, 0x4380},          // 256 + 1
    {BFLOAT16, ncclProd, {0x4040, 0xc000, 0x3f00}, 0xc040},
    {BFLOAT16, ncclMax, {0xc000, 0xbf80, 0xc040}, 0xbf80},
    {BFLOAT16, ncclAvg, {0x40a0, 0, 0}, 0x3fd6}, // 5 / 3 would be 0x3fd5
    {ncclFloat32, ncclSum, {0x4b800000, 0x3f800000, 0}, 0x4b800000},
    {ncclFloat32, ncclMax, {0x7fc00000, 0xbf800000, 0xc0000000}, 0xbf800000},
    {ncclFloat32, ncclAvg, {0x40a00000, 0, 0}, 0x3fd55556},
    {ncclFloat64, ncclSum, {0x3ff0ULL << 48, 0x4000ULL << 48, 0x4008ULL << 48}, 0x4018ULL << 48},
    {ncclFloat64, ncclAvg, {0x4014ULL << 48, 0, 0}, 0x3ffaaaaaaaaaaaaa},
    {E4M3, ncclSum, {0x58, 0x38, 0}, 0x58},    // 16 + 1
    {E4M3, ncclSum, {0x7e, 0x7e, 0x7e}, 0x7e}, // saturates at 448
    {E4M3, ncclProd, {0x44, 0xc0, 0x30}, 0xc4},
    {E4M3, ncclAvg, {0x4a, 0, 0}, 0x3e}, // 5 * 0.34375 gives 1.75
    {E5M2, ncclSum, {0x48, 0x3c, 0}, 0x48},
    {E5M2, ncclProd, {0x7b, 0x40, 0x3c}, 0x7b}, // saturates at 57344
    {E5M2, ncclMin, {0x3c, 0xc0, 0x7f}, 0xc0},
    {E5M2, ncclAvg, {0x45, 0, 0}, 0x3e}, // 5 * 0.3125 gives 1.5
};

static void literal_values(void)
{
    ncclComm_t comm = open_world();
    for (const struct example *each = examples; each < examples + SIM_LENGTH(examples); each++) {
        size_t size = element_size((enum element_type)each->type);
        unsigned char data[COUNT * sizeof(uint64_t)];
        for (size_t i = 0; i < COUNT; i++)
            memcpy(data + i * size, &each->inputs[rank], size);
        void *buffer = device_copy_of(data, COUNT * size);
        OK(ncclAllReduce(buffer, buffer, COUNT, each->type, each->op, comm, stream));
        download(data, buffer, COUNT * size);
        for (size_t i = 0; i < COUNT; i++) {
            uint64_t result = 0;
            memcpy(&result, data + i * size, size);
            EQUAL(result, each->result);
        }
        OK(cudaFree(buffer));
    }
    OK(ncclCommDestroy(comm));
}

// 2048 + 1 + 1 in float16 is 2050 only where the ones meet first.
static void rounds_at_every_step(void)
{
    ncclComm_t comm = open_world();
    uint16_t input = rank == 0 ? 0x6800 : 0x3c00;
    uint16_t data[RANKS] = {input, input, input};
    void *buffer = device_copy_of(data, sizeof data);
    OK(ncclAllReduce(buffer, buffer, RANKS, ncclFloat16, ncclSum, comm, stream));
    download(data, buffer, sizeof data);
    EQUAL(data[0], 0x6801);
    EQUAL(data[1], 0x6800);
    EQUAL(data[2], 0x6800);
}

static void float16_rounds_to_nearest_even(void)
{
    CHECK(from_float16(0x0001) == 0x1p-24F && from_float16(0xfbff) == -65504);
    for (uint16_t code = 0; code < 0x7bff; code++) {
        float middle = (from_float16(code) + from_float16(code + 1)) / 2;
        EQUAL(to_float16(from_float16(code)), code);
        EQUAL(to_float16(nextafterf(middle, 0)), code);
        EQUAL(to_float16(middle), code + (code & 1));
        EQUAL(to_float16(nextafterf(middle, INFINITY)), code + 1);
    }
    EQUAL(to_float16(65519), 0x7bff);
    EQUAL(to_float16(-65520), 0xfc00);
    CHECK(isinf(from_float16(0x7c00)) && isnan(from_float16(to_float16(NAN))));
}

static void fp8_keeps_every_finite_value(void)
{
    for (int code = 1; code <= 0x7e; code++)
        EQUAL(fp8_table(TYPE_E4M3, REDUCE_SUM)[code << 8], code);
    for (int code = 1; code <= 0x7b; code++)
        EQUAL(fp8_table(TYPE_E5M2, REDUCE_SUM)[code << 8], code);
    EQUAL(fp8_encode(TYPE_E4M3, 0x1p-9F), 0x01);
    EQUAL(fp8_encode(TYPE_E4M3, 0x1p-10F), 0x00);
    EQUAL(fp8_encode(TYPE_E4M3, -1.96875F), 0xc0);
}

static const struct scenario scenarios[] = {
    {"literal values", literal_values, .ranks = RANKS},
    {"rounds at every step", rounds_at_every_step, .ranks = RANKS},
    {"float16 rounds to nearest even", .run = float16_rounds_to_nearest_even},
    {"fp8 keeps every finite value", .run = fp8_keeps_every_finite_value},
};
const struct suite arithmetic_suite = {"arithmetic", scenarios, SIM_LENGTH(scenarios)};
