// For tests that plant faults and check whom the findings name.
#ifndef TESTS_VERDICTS_H
#define TESTS_VERDICTS_H

#include "synthetic_cluster.h"

#include <string.h>

struct cluster_shape {
    int nodes, width;
};

// Defines test_NAME, which has the includer's each_scene() play the body on each of its clusters.
#define SCENE_TEST(name)                   \
    static void name(struct scene *scene); \
    static void test_##name(void **state)  \
    {                                      \
        (void)state;                       \
        each_scene(name);                  \
    }                                      \
    static void name(struct scene *scene)

// Everyone named is guilty. Returns how many are named.
static inline int assert_only_guilty_named(const struct record *record, const bool *is_guilty)
{
    int named = 0;
    for (int i = 0; i < record->finding_count; i++) {
        const struct finding *finding = &record->findings[i];
        for (int k = 0; k < finding->rank_count; k++, named++)
            if (!is_guilty[finding->ranks[k]])
                fail_msg("rank %d of %d on %d nodes is innocent: %s", finding->ranks[k],
                         record->rank_count, record->nodes, finding->message);
    }
    return named;
}

static inline const struct finding *only_finding(const struct record *record, enum finding_id id)
{
    assert_int_equal(record->finding_count, 1);
    assert_string_equal(finding_names[record->findings[0].id], finding_names[id]);
    assert_int_equal(record->findings[0].severity, SEVERITY_FAIL);
    return &record->findings[0];
}

static inline void assert_mentions(const char *text, const char *part)
{
    if (!strstr(text, part))
        fail_msg("no \"%s\" in: %s", part, text);
}

#endif
