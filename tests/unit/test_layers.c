// Dependencies run one way: docs/architecture.md.
#include "base/alloc.h"
#include "verdicts.h"

#include <glob.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

// Each may use `base`, itself and what it lists, which must come before it.
static const struct {
    const char *folder, *uses;
} LAYERS[] = {
    {"base", ""},
    {"pattern", ""},
    {"record", ""},
    {"mpi_common", ""},
    {"options", "record/"},
    {"judge", "record/"},
    {"render", "record/ judge/drain.h judge/groups.h judge/paired_rows.h"},
    {"input", "options/ judge/criteria.h"},
    {"workload", "record/ input/"},
    {"job", "record/ mpi_common/"},
    {"backend", "pattern/ record/ mpi_common/"},
    {"doctor", "record/ job/launcher.h backend/survey.h"},
    {"probe", "record/ mpi_common/ doctor/"},
    {"suite", "record/ options/ judge/ workload/ job/ backend/ probe/log_tap.h"},
    {"run", ""}, // and every other
};

static int layer_of(const char *path)
{
    size_t length = strcspn(path, "/");
    for (size_t i = 0; i < COUNT_OF(LAYERS); i++)
        if (strlen(LAYERS[i].folder) == length && strncmp(LAYERS[i].folder, path, length) == 0)
            return (int)i;
    fail_msg("%s is in no layer", path);
    return 0;
}

static bool may_include(int layer, const char *header)
{
    int used = layer_of(header);
    if (used == 0 || used == layer || layer == COUNT_OF(LAYERS) - 1)
        return true;
    for (const char *at = LAYERS[layer].uses; *at; at += strspn(at, " ")) {
        size_t length = strcspn(at, " ");
        if (strncmp(at, header, length) == 0)
            return used < layer;
        at += length;
    }
    return false;
}

static void test_a_folder_includes_only_what_it_may(void **state)
{
    (void)state;
    glob_t found;
    assert_int_equal(chdir(SOURCE_ROOT "/src"), 0);
    assert_int_equal(glob("{*,*/*}/*.{c,h,cu,inc}", GLOB_BRACE, NULL, &found), 0);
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
            if (!may_include(layer_of(path), header))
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
