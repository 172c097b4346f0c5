// The PTX interpreter, on kernels that are written out here.
#include "cuda/launch.h"
#include "tests/harness.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

enum { WORDS = 128, WORD_BYTES = sizeof(uint64_t) };

static const char stub;

// Surrounds each kernel. %rd0 is the address of the words, and %rd1 that of this thread's own.
static const char frame[] = "%s\n"
                            ".visible .entry test(.param .u64 words) {\n"
                            ".reg .pred %%p<4>; .reg .b16 %%h<4>; .reg .b32 %%r<8>;\n"
                            ".reg .b64 %%rd<8>;\n"
                            "ld.param.u64 %%rd0, [words]; mov.u32 %%r0, %%tid.x;\n"
                            "mul.wide.u32 %%rd1, %%r0, 8; add.s64 %%rd1, %%rd1, %%rd0;\n"
                            "%s\nret; }\n";

static void launch(const char *declarations, const char *body, unsigned blocks, unsigned threads,
                   void *words)
{
    int file = memfd_create("ptx", 0);
    CHECK(dprintf(file, frame, declarations, body) > 0);
    char path[64];
    sim_format(path, sizeof path, "/proc/self/fd/%d", file);
    OK(setenv("DDPSIM_PTX", path, 1));
    static void **module;
    module = __cudaRegisterFatBinary(NULL);
    __cudaRegisterFunction(module, &stub, NULL, "test", -1, NULL, NULL, NULL, NULL, NULL);
    OK(cudaLaunchKernel(&stub, (dim3){blocks, 1, 1}, (dim3){threads, 1, 1}, (void *[]){&words}, 0,
                        stream));
}

static uint64_t *pinned_words(void)
{
    void *words = NULL;
    open_device();
    OK(cudaMallocHost(&words, WORDS * WORD_BYTES));
    return words;
}

static const uint64_t *run(const char *declarations, const char *body, unsigned blocks,
                           unsigned threads)
{
    uint64_t *words = pinned_words();
    launch(declarations, body, blocks, threads, words);
    OK(cudaStreamSynchronize(stream));
    return words;
}

// The results follow the PTX manual. Each is left in register 3 of its width.
static const struct {
    const char *text;
    int bits;
    uint64_t result;
} cases[] = {
    {"add.s16 %h3, 0xffff, 2;", 16, 1},
    {"sub.s32 %r3, 1, 2;", 32, 0xffffffff},
    {"mul.wide.s32 %rd3, -2, 3;", 64, -UINT64_C(6)},
    {"mul.wide.u16 %r3, 0xffff, 2;", 32, 0x1fffe},
    {"mul.hi.s32 %r3, -2, 0x40000000;", 32, 0xffffffff},
    {"mad.lo.s32 %r3, -2, 3, 7;", 32, 1},
    {"div.s32 %r3, -7, 2;", 32, 0xfffffffd},
    {"div.s64 %rd3, 0x8000000000000000, -1;", 64, 0x8000000000000000},
    {"div.u32 %r3, 7, 0;", 32, 0xffffffff},
    {"rem.u64 %rd3, -1, 10;", 64, 5},
    {"min.s16 %h3, -1, 1;", 16, 0xffff},
    {"max.u64 %rd3, -1, 1;", 64, UINT64_MAX},
    {"max.s64 %rd3, -1, 1;", 64, 1},
    {"setp.lt.u32 %p1, -1, 1; not.pred %p1, %p1; selp.b32 %r3, 5, 6, %p1;", 32, 5},
    {"shl.b32 %r3, 1, 32;", 32, 0},
    {"shr.u64 %rd3, -1, 64;", 64, 0},
    {"shr.s32 %r3, -8, 100;", 32, 0xffffffff},
    {"shf.r.wrap.b32 %r3, 0x11223344, 0x55667788, 40;", 32, 0x88112233},
    {"bfe.s32 %r3, 0x8000, 8, 8;", 32, 0xffffff80},
    {"bfe.u32 %r3, 0x8000, 8, 8;", 32, 0x80},
    {"bfi.b64 %rd3, 0x1ff, 0x1111, 4, 8;", 64, 0x1ff1},
    {"prmt.b32 %r3, 0x44332211, 0x88776655, 0xf740;", 32, 0xff885511},
    {"popc.b64 %r3, -2;", 32, 63},
    {"mov.u32 %r1, 0x180; cvt.s32.s8 %r3, %r1;", 32, 0xffffff80},
    {"mov.b64 {%r1, %r2}, 0x100000002; mov.b64 %rd3, {%r2, %r1};", 64, 0x200000001},
    {"st.u8 [%rd0], 0x80; ld.s8 %r3, [%rd0]; st.u8 [%rd0], 0;", 32, 0xffffff80},
    {"cvt.rn.f32.s32 %r3, -16777219;", 32, 0xcb800002},
    {"div.rn.f32 %r3, 0f3F800000, 0f40400000;", 32, 0x3eaaaaab},
    {"fma.rn.f32 %r3, 0f3F800001, 0f3F800001, 0fBF800002;", 32, 0x28800000},
    {"min.f32 %r3, 0f00000000, 0f80000000;", 32, 0x80000000},
    {"max.f64 %rd3, 0d7FF8000000000000, 0d3FF0000000000000;", 64, 0x3ff0000000000000},
    {"add.f16x2 %r3, 0x3c006800, 0x3c003c00;", 32, 0x40006800},
    {"fma.rn.bf16 %h3, 0x4040, 0x4000, 0x8000;", 16, 0x40c0},
    {"cvt.rn.f16.f32 %h3, 0f477FF000;", 16, 0x7c00},
};

static void computes_as_the_manual_says(void)
{
    static char body[8192];
    for (size_t i = 0, length = 0; i < SIM_LENGTH(cases); i++) {
        int bits = cases[i].bits;
        sim_format(body + length, sizeof body - length, "%s st.u%d [%%rd0+%zu], %%%s3;\n",
                   cases[i].text, bits, (i + 1) * WORD_BYTES,
                   bits == 16   ? "h"
                   : bits == 32 ? "r"
                                : "rd");
        while (body[length])
            length++;
    }
    const uint64_t *words = run("", body, 1, 1);
    for (size_t i = 0; i < SIM_LENGTH(cases); i++)
        check_equal(__FILE__, __LINE__, cases[i].text, (long long)words[i + 1],
                    (long long)cases[i].result);
}

// Thread t adds up 1 to t, in a block whose last warp is not full.
static void lanes_part_and_meet(void)
{
    const uint64_t *words = run("",
                                "mov.u64 %rd2, 0;\n"
                                "again: setp.gt.u32 %p0, %r0, 0; @!%p0 bra done;\n"
                                "cvt.u64.u32 %rd3, %r0; add.u64 %rd2, %rd2, %rd3;\n"
                                "sub.u32 %r0, %r0, 1; bra again;\n"
                                "done: st.u64 [%rd1], %rd2;",
                                1, 40);
    for (int thread = 0; thread < WORDS; thread++)
        EQUAL(words[thread], thread < 40 ? thread * (thread + 1) / 2 : 0);
}

static void barriers_publish_and_count(void)
{
    const uint64_t *words =
        run("\n.visible .shared .align 4 .b8 board[256];",
            "mad.lo.u32 %r1, %r0, 4, board; st.shared.u32 [%r1], %r0; bar.sync 1, 64;\n"
            "xor.b32 %r1, %r1, 128; ld.shared.u32 %r2, [%r1]; st.u8 [%rd1], %r2;\n"
            "setp.lt.u32 %p0, %r0, 5; bar.red.popc.u32 %r3, 2, %p0; st.u8 [%rd1+1], %r3;\n"
            "vote.sync.any.pred %p1, %p0, -1; selp.u32 %r3, 1, 0, %p1; st.u8 [%rd1+2], %r3;",
            1, 64);
    for (int thread = 0; thread < 64; thread++)
        EQUAL(words[thread], (thread ^ 32) | 5 << 8 | (thread < 32) << 16);
}

// Each thread of two blocks waits for the one after it, and the last for the host.
static void waiting_threads_let_others_run(void)
{
    uint64_t *words = pinned_words();
    launch("",
           "mov.u32 %r1, %ctaid.x; mul.wide.u32 %rd2, %r1, 320; add.u64 %rd1, %rd1, %rd2;\n"
           "again: ld.volatile.u64 %rd3, [%rd1+8]; setp.eq.u64 %p0, %rd3, 0; @%p0 bra again;\n"
           "add.u64 %rd3, %rd3, 1; st.volatile.u64 [%rd1], %rd3;",
           2, 40, words);
    expect_stuck();
    __atomic_store_n(&words[80], 1, __ATOMIC_RELEASE);
    OK(cudaStreamSynchronize(stream));
    EQUAL(words[0], 81);
}

static void calls_through_a_table(void)
{
    const uint64_t *words =
        run("\n.visible .global .align 8 .u64 table[2] = {0, add};\n"
            ".visible .shared .align 8 .b8 where[8];\n"
            ".visible .func add() { .local .align 8 .b8 own[8]; .reg .b64 %a, %b; .reg .b32 %t;\n"
            "mov.u32 %t, %tid.x; cvt.u64.u32 %b, %t; st.local.u64 [own], %b; bar.sync 0;\n"
            "ld.local.u64 %b, [own]; ld.shared.u64 %a, [where]; atom.add.u64 %b, [%a], %b; ret; }",
            "st.shared.u64 [where], %rd0; ld.global.u64 %rd2, [table+8];\n"
            "{ shape : .callprototype ()_ (); call %rd2, (), shape; }\n"
            "red.add.u64 [%rd0+8], 1;",
            3, 64);
    EQUAL(words[0], 3 * 63 * 32);
    EQUAL(words[1], 3 * 64);
}

// The scenario's name is the kernel, which gets 8 bytes of device memory.
static void fails_the_device(void)
{
    open_device();
    OK(cudaSetDevice(scenario->expected[1]));
    void *memory = device_alloc(WORD_BYTES);
    OK(cudaSetDevice(0));
    launch("", scenario->name, 1, 1, memory);
    EQUAL(cudaStreamSynchronize(stream), scenario->expected[0]);
    EQUAL(cudaFree(NULL), scenario->expected[0]);
}

static const struct scenario scenarios[] = {
    {"computes as the manual says", .run = computes_as_the_manual_says},
    {"lanes part and meet", .run = lanes_part_and_meet},
    {"barriers publish and count", .run = barriers_publish_and_count},
    {"waiting threads let others run", .run = waiting_threads_let_others_run},
    {"calls through a table", .run = calls_through_a_table},
    {"st.u8 [%rd0+7], 1;", fails_the_device, .expected = {cudaSuccess}},
    {"st.u8 [%rd0+8], 1;", fails_the_device, .expected = {cudaErrorIllegalAddress}},
    {"ld.u8 %r1, [%rd0+-1];", fails_the_device, .expected = {cudaErrorIllegalAddress}},
    {"ld.v2.u64 {%rd2, %rd3}, [%rd0];", fails_the_device, .expected = {cudaErrorIllegalAddress}},
    {"ld.u8 %r1, [0];", fails_the_device, .expected = {cudaErrorIllegalAddress}},
    {"ld.u8 %r1, [%rd0];", fails_the_device, .environment = "DDPSIM_GPUS=2",
     .expected = {cudaErrorIllegalAddress, 1}},
    {"ld.u32 %r1, [%rd0+2];", fails_the_device, .expected = {cudaErrorMisalignedAddress}},
    {"call %rd0, (), shape;", fails_the_device, .expected = {cudaErrorInvalidPc}},
    {"trap;", fails_the_device, .expected = {cudaErrorLaunchFailure}},
    {"add.sat.s32 %r1, 1, 1;", fails_the_device, .signal = SIGABRT},
    {"mov.u32 %r1, %tid.y;", fails_the_device, .signal = SIGABRT},
};

int main(void)
{
    const struct suite suite = {"ptx", scenarios, SIM_LENGTH(scenarios)};
    return run_suite(&suite) == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
