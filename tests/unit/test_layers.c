// Dependencies run one way: docs/dev/architecture.md.
#include "base/alloc.h"
#include "verdicts.h"

#include <glob.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

// Each uses only itself and those before it.
static const char *const FOLDERS[] = {"base",     "pattern", "record",  "cli",     "table",
                                      "limits",   "report",  "explain", "compare", "job",
                                      "hang",     "backend", "doctor",  "vendor",  "measure",
                                      "topology", "suite",   "setup",   "output",  "run"};

static int layer_of(const char *path)
{
    size_t length = strcspn(path, "/");
    for (size_t i = 0; i < COUNT_OF(FOLDERS); i++)
        if (strlen(FOLDERS[i]) == length && strncmp(FOLDERS[i], path, length) == 0)
            return (int)i;
    fail_msg("%s is in no layer", path);
    return 0;
}

static void test_a_folder_includes_only_what_it_may(void **state)
{
    (void)state;
    glob_t found;
    assert_int_equal(chdir(SOURCE_ROOT "/src"), 0);
    assert_int_equal(glob("{*,*/*,*/*/*}/*.{c,h,cu,inc}", GLOB_BRACE, NULL, &found), 0);
    int includes = 0;
    for (size_t i = 0; i < found.gl_pathc; i++) {
        const char *path = found.gl_pathv[i];
        FILE *file = fopen(path, "re");
        assert_non_null(file);
        for (char line[256], header[128]; fgets(line, sizeof line, file);) {
            // The public header is in no folder.
            if (sscanf(line, "#include \"%127[^\"]", header) != 1 || !strchr(header, '/'))
                continue;
            includes++;
            if (layer_of(header) > layer_of(path))
                fail_msg("%s must not include %s", path, header);
        }
        assert_int_equal(fclose(file), 0);
    }
    assert_true(includes > (int)found.gl_pathc);
    globfree(&found);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_a_folder_includes_only_what_it_may)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
