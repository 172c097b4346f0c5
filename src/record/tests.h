#pragma once

// In the order in which they run. Each has a `struct test` called NAME_test, in a folder of suite/.
#define EACH_TEST(X)            \
    X(COPY, copy)               \
    X(COMPUTE, compute)         \
    X(LINKS, links)             \
    X(CORRECTNESS, correctness) \
    X(BARRIER, barrier)         \
    X(BANDWIDTH, bandwidth)     \
    X(DDP, ddp)                 \
    X(FSDP, fsdp)

#define TEST_ID(ID, name) TEST_##ID,
enum test_id { EACH_TEST(TEST_ID) TEST_COUNT };

extern const char *const test_names[]; // ends with NULL
