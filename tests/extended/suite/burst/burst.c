// A test that times one verified allreduce of 1 KiB.
#include "suite/test.h"

static void run(struct session *session)
{
    struct trial trial = {
        .collective = &allreduce_collective,
        .comm = session->world,
        .dtype = DTYPE_FLOAT32,
        .op = OP_SUM,
        .count = 1024 / sizeof(float),
        .partner = NONE,
    };
    if (!rows_skip_unsupported(session, &trial))
        rows_measure(session, trial);
}

const struct test burst_test = {.run = run};
