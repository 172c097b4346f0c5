// A table of pass marks. One that is accepted goes on to judge a stored run.
#include "fuzz.h"

#include "cli/size.h"
#include "limits/criteria.h"
#include "run/run.h"

#include <math.h>

static void check_row(const struct criterion *row)
{
    REQUIRE((row->bytes > 0) == (row->test == TEST_BANDWIDTH) && row->bytes <= SIZE_LIMIT);
    REQUIRE(isfinite(row->min_busbw_gb_s) || isfinite(row->max_time_us) ||
            isfinite(row->min_tflops) || isfinite(row->min_nic_percent));
    REQUIRE(!(row->min_busbw_gb_s < 0) && !(row->max_time_us < 0));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static struct run defaults;
    if (!defaults.catalog.collectives)
        run_init(&defaults, 0, NULL, false);
    struct criteria criteria = {0};
    struct text problem = {0};
    bool is_read =
        criteria_read(&criteria, &defaults.catalog, "in.csv", (const char *)data, size, &problem);
    fuzz_check_complaint(is_read, &problem);
    REQUIRE(is_read == (criteria.count > 0));
    for (int i = 0; i < criteria.count; i++)
        check_row(&criteria.rows[i]);
    criteria_free(&criteria);
    if (is_read) {
        struct fuzz_file file = fuzz_file_open(data, size);
        enum exit_code exit_code = REPORT(SEED_RUN, "--criteria", file.path);
        REQUIRE(exit_code == EXIT_PASS || exit_code == EXIT_USAGE || exit_code == EXIT_SLOW);
        fuzz_file_close(&file);
    }
    return 0;
}
