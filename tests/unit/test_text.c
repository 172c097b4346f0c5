#include "base/sort.h"
#include "lines.h"

#include <math.h>

// Also empties the text.
static void assert_text(struct text *text, const char *expected)
{
    assert_string_equal(text_chars(text), expected);
    assert_int_equal(text->length, strlen(expected));
    text_free(text);
}

static void test_text_grows_and_a_fixed_buffer_is_cut(void **state)
{
    (void)state;
    struct text text = {0};
    assert_text(&text, "");
    for (int i = 0; i < 5000; i++)
        text_add(&text, "%d,", i % 10);
    assert_int_equal(count_mentions(text.chars, "0,1,2,3,4,5,6,7,8,9,"), 500);
    assert_int_equal(text.length, 10000);
    text_free(&text);

    char small[4], hostile[] = "a\nb\033[0m\177\xc3\xa9";
    PUT(small, "%d", 123456);
    assert_string_equal(small, "123");
    text_make_printable(hostile);
    assert_string_equal(hostile, "a b [0m \xc3\xa9");
}

static void test_no_control_or_broken_character_is_left(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"gpu\xc2\x9bK", "gpu??K"},                    // CSI
        {"gpu\x9bK", "gpu?K"},                         // the same, as one byte
        {"x\xc2\x85y\u2028z\u2029", "x??y???z???"},    // line ends
        {"\xe2\x80\xaex\xe2\x80\xac", "???x???"},      // right-to-left override
        {"\xe2\x81\xa7x\xe2\x81\xa9", "???x???"},      // isolate
        {"\xc0\x9b \xe0\x82\x9b", "?? ???"},           // overlong
        {"\xed\xa0\x80 \xf4\x90\x80\x80", "??? ????"}, // a surrogate; beyond Unicode
        {"M\xfcller \xe2\x82", "M?ller ??"},           // a code page; cut short
        {"\xe2\xc3\xa9\xf0\x9f'", "?\xc3\xa9\?\?'"},   // what follows a broken one is kept
        {"\u00b5s\u00a0\u8282\U0001f600", "\u00b5s\u00a0\u8282\U0001f600"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        char chars[32];
        PUT(chars, "%s", cases[i][0]);
        text_make_printable(chars);
        assert_string_equal(chars, cases[i][1]);
    }
}

static void test_cutting_leaves_no_half_character(void **state)
{
    (void)state;
    static const char WORD[] = "a\u00e9\u20ac\U0001f600z";
    static const size_t kept[] = {0, 1, 1, 3, 3, 3, 6, 6, 6, 6, 10, 11, 11};
    for (size_t room = 0; room < COUNT_OF(kept); room++) {
        char buffer[16];
        text_put(buffer, room + 1, "%s", WORD);
        assert_int_equal(strlen(buffer), kept[room]);
        assert_int_equal(text_length_within(WORD, (int)room), kept[room]);
    }
    struct text page = {0}, expected = {0};
    text_add_paragraph(&page, "", 72, "\u20ac\u20ac\u20ac");
    text_add(&expected, "%72s\u20ac\u20ac\n%72s\u20ac\n", "", "");
    assert_text(&page, expected.chars);
    text_free(&expected);
}

static void drop_spacing(char *chars)
{
    char *kept = chars;
    for (; *chars; chars++)
        if (*chars != ' ' && *chars != '\n')
            *kept++ = *chars;
    *kept = '\0';
}

static void test_a_paragraph_fits_and_loses_nothing(void **state)
{
    (void)state;
    uint64_t chance = 0;
    for (int trial = 0; trial < 500; trial++) {
        char body[400] = {0};
        int word_length = 2 + random_below(&chance, trial % 2 ? 10 : 200);
        for (int i = random_below(&chance, sizeof body); i-- > 0;)
            body[i] = (char)(random_below(&chance, word_length) ? 'a' + i % 26 : " ,"[i % 2]);
        struct text page = {0};
        text_add_paragraph(&page, "", random_below(&chance, 40), body);
        assert_whole_lines_that_fit(page.chars);
        drop_spacing(page.chars);
        drop_spacing(body);
        assert_string_equal(page.chars, body);
        text_free(&page);
    }
}

static void test_a_paragraph_hangs_under_its_lead(void **state)
{
    (void)state;
    struct text page = {0};
    text_add_paragraph(&page, "FAIL", 70, "one two three four");
    struct text expected = {0};
    text_add(&expected, "%-70sone two\n%70sthree\n%70sfour\n", "FAIL", "", "");
    assert_text(&page, expected.chars);
    text_free(&expected);
    text_add_paragraph(&page, "a long lead", 4, "body");
    assert_text(&page, "a long lead\n    body\n");
}

static void test_numbers_fold_into_ranges(void **state)
{
    (void)state;
    struct text text = {0};
    text_add_ranges(&text, NULL, 0);
    assert_text(&text, "");
    text_add_ranges(&text, (int[]){0, 1, 2, 3, 7, 9, 10}, 7);
    assert_text(&text, "0-3,7,9-10");
}

static void test_host_names_fold_only_where_nothing_is_lost(void **state)
{
    (void)state;
    static const char *const CASES[][6] = {
        {"gpu[01-03,07],login", "gpu01", "gpu02", "gpu03", "gpu07", "login"},
        {"n[9-11]", "n9", "n10", "n11"},
        {"n1,n02", "n1", "n02"},
        {"n[099-100]", "n099", "n100"},
        {"a[1-2].site,a3.other", "a1.site", "a2.site", "a3.other"},
        {"r1n[1-2],r2n1", "r1n1", "r1n2", "r2n1"},
        {"alpha,beta", "alpha", "beta"},
        {"10.0.0.1,10.0.0.2", "10.0.0.1", "10.0.0.2"},
        {"n123[456789012-456789013]", "n123456789012", "n123456789013"},
    };
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        int count = 0;
        while (count < 5 && CASES[i][count + 1])
            count++;
        struct text text = {0};
        text_add_hosts(&text, &CASES[i][1], count);
        assert_text(&text, CASES[i][0]);
    }
}

static void test_labels_at_the_edges_of_their_units(void **state)
{
    (void)state;
    const struct {
        struct label label;
        const char *expected;
    } cases[] = {
        {label_bytes(0), "0 B"},
        {label_bytes(1023), "1023 B"},
        {label_bytes(1536), "1.50 KiB"},
        {label_bytes(UINT64_C(8) << 30), "8 GiB"},
        {label_bytes(UINT64_MAX), "16.0 EiB"},
        {label_size_option(1536 << 10), "1536K"},
        {label_microseconds(31.24), "31.2 us"},
        {label_microseconds(999.4), "999 us"},
        {label_microseconds(999.6), "1.00 ms"},
        {label_microseconds(999.6e3), "1.00 s"},
        {label_microseconds(NAN), "-"},
        {label_microseconds(0.0554), "0.055 us"},
        {label_figure(0), "0"},
        {label_figure(0.00002), "<0.0001"},
        {label_figure(0.1234), "0.123"},
        {label_figure(9.996), "10.0"},
        {label_figure(99.96), "100"},
        {label_figure(INFINITY), "-"},
        {label_count(NONE), "-"},
        {label_count(99999), "99999"},
        {label_count(3000000), "3e+06"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_string_equal(cases[i].label.chars, cases[i].expected);
}

static void test_a_shell_word_is_quoted_only_if_it_must_be(void **state)
{
    (void)state;
    static const char *const cases[][2] = {{"/opt/mpi-4.1/bin", "/opt/mpi-4.1/bin"},
                                           {"", "''"},
                                           {"it's", "'it'\\''s'"},
                                           {"a\n$b", "'a $b'"},
                                           {"n\xc2\x9b;\xe2'x", "'n??;?'\\''x'"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct text word = {0};
        text_add_shell_word(&word, cases[i][0]);
        assert_string_equal(word.chars, cases[i][1]);
        text_free(&word);
    }
}

static void test_sorting_helpers(void **state)
{
    (void)state;
    int numbers[] = {5, -1, 5, 3, 3, 0};
    assert_int_equal(sort_distinct(numbers, COUNT_OF(numbers)), 4);
    assert_memory_equal(numbers, ((int[]){-1, 0, 3, 5}), 4 * sizeof *numbers);
    double values[] = {4, 1, 3, 2};
    assert_true(sort_quantile(values, 4, 0.5) == 3);
    assert_true(sort_quantile(values, 4, 0) == 1 && sort_quantile(values, 4, 1) == 4);
    assert_true(isnan(sort_quantile(NULL, 0, 0.5)));
}

static void test_a_separator_comes_only_between_items(void **state)
{
    (void)state;
    struct text list = {0};
    for (int i = 0; i < 3; i++)
        text_add_item(&list, "%, ", "port %d", i);
    assert_text(&list, "port 0%, port 1%, port 2");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_text_grows_and_a_fixed_buffer_is_cut),
        cmocka_unit_test(test_no_control_or_broken_character_is_left),
        cmocka_unit_test(test_cutting_leaves_no_half_character),
        cmocka_unit_test(test_a_paragraph_fits_and_loses_nothing),
        cmocka_unit_test(test_a_paragraph_hangs_under_its_lead),
        cmocka_unit_test(test_numbers_fold_into_ranges),
        cmocka_unit_test(test_host_names_fold_only_where_nothing_is_lost),
        cmocka_unit_test(test_labels_at_the_edges_of_their_units),
        cmocka_unit_test(test_a_shell_word_is_quoted_only_if_it_must_be),
        cmocka_unit_test(test_sorting_helpers),
        cmocka_unit_test(test_a_separator_comes_only_between_items),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
