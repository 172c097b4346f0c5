#include "base/alloc.h"
#include "table/row.h"
#include "table/table.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

enum { NAME, VALUE, LIMIT };
static const struct table_column COLUMNS[] = {
    {"name", .required = true},
    {"value", .required = true, .numeric = true},
    {"max_time_us", .numeric = true, .lookalikes = "max*time* limit"},
};
static const struct table_format FORMAT = {COLUMNS, COUNT_OF(COLUMNS), 3};

// Each row as "LINE:name=value", or the problem.
static void expect_bytes(const char *bytes, size_t size, const char *expected)
{
    struct text seen = {0};
    struct table table = {&FORMAT, "f.csv", &seen};
    bool read = table_read(&table, bytes, size);
    for (int row = 0; read && row < table.row_count; row++) {
        const struct table_cell *value = &table_row(&table, row)[VALUE];
        text_add(&seen, "%s%d:%s=%s", row ? " " : "", value->line,
                 table_row(&table, row)[NAME].text, value->text);
    }
    assert_string_equal(text_chars(&seen), expected);
    text_free(&seen);
    table_free(&table);
}
#define EXPECT(literal, expected) expect_bytes(literal, sizeof(literal) - 1, expected)

static void test_layouts_give_the_same_cells(void **state)
{
    (void)state;
    EXPECT("name,value\na,1\nb,2\n", "2:a=1 3:b=2");
    EXPECT("\xef\xbb\xbfname,value\r\na,1\r\nb,2", "2:a=1 3:b=2");
    EXPECT("name;value\ra;1\rb;2\r", "2:a=1 3:b=2");
    EXPECT("\tVALUE\t Name \nx\t1\ta\n\t2\tb\t\t\n", "2:a=1 3:b=2");
    EXPECT("\"name\" , \"value\"\n \"a\" ,\" 1\"\nb\xc2\xa0,\t2 \n", "2:a=1 3:b=2");
    EXPECT("Our 19\" racks, by name\n\"\n;;\nname;note, long;value\n\na;x;1\n;;\n;y;\nb;;2\n",
           "6:a=1 9:b=2");
    EXPECT("name,value\n# it's \"old\n#c,3\na,1\nname,value\nb,2\n", "4:a=1 6:b=2");
    EXPECT("```csv\nname,value\na,1\n```\n", "3:a=1");
    EXPECT("## Marks\n\n| name | value |\n|:--|--:|\n| `a` | **1** |\n| b\\|c | 2 |\n\nThe end.\n",
           "5:a=1 6:b\\|c=2");
    EXPECT("name | value\n--- | :---:\na | 1\n", "3:a=1");
    EXPECT("id,name,value\n#1,a,1\n#N/A,b,2\n#REF!,c,3\n", "2:a=1 3:b=2 4:c=3");
}

static void test_quotes_hold_separators_quotes_and_lines(void **state)
{
    (void)state;
    EXPECT("name,value\n\"a,\"\"b\"\"\nc\",1\n\"d\" e,2\nf\n", "3:a,\"b\" c=1 4:\"d\" e=2 5:f=");
}

static void test_encodings(void **state)
{
    (void)state;
    EXPECT("name,value\nM\xfcller \x80,1\n", "2:M\u00fcller \u20ac=1");
    const char text[] = "name\tvalue\r\n\xfc\t1\r\n";
    for (int big_endian = 0; big_endian < 2; big_endian++) {
        char wide[2 * sizeof text] = {0};
        memcpy(wide, big_endian ? "\xfe\xff" : "\xff\xfe", 3);
        for (size_t i = 0; text[i]; i++)
            wide[2 + 2 * i + big_endian] = text[i];
        expect_bytes(wide, sizeof wide, "2:\u00fc=1");
        expect_bytes(wide + 2, sizeof wide - 2, "2:\u00fc=1");
        expect_bytes(wide, sizeof wide - 1,
                     "f.csv: is not text, or is cut short; save it as CSV in UTF-8");
    }
}

static void test_a_stray_byte_spoils_nothing_else(void **state)
{
    (void)state;
    EXPECT("name,value\ncaf\xe9 M\u00fcller,60\u00a0\u00b5s\n\u8282,\x81\n",
           "2:caf\u00e9 M\u00fcller=60 \u00b5s 3:\u8282=?");
    EXPECT("\ufeffname,value\n# \xff\na,1\xe2\x82", "3:a=1\u00e2\u201a");
    // In Windows-1252, the last two of these three bytes happen to be UTF-8.
    EXPECT("name,value\nw,5\xa0\xd7\xa0"
           "8\n",
           "2:w=5 \u00d7 8");
}

static void test_wide_and_invisible_characters_read_as_plain_ones(void **state)
{
    (void)state;
    EXPECT("\uff4eame,\u200evalue\na\uff0cb\u00ad,\u2007\uff11\uff0e\uff15\u2060\n\x1a",
           "2:a\uff0cb=1.5");
    EXPECT("name,value\na\xc2\x9bK\u2028x,1\n", "2:a??K x=1");
    EXPECT("name,value\n\u2764\ufe0f\u200d\U0001f525,1\n", "2:\u2764\ufe0f\u200d\U0001f525=1");
}

static void test_what_is_wrong_gets_its_line_and_cause(void **state)
{
    (void)state;
    EXPECT("", "f.csv: is empty");
    EXPECT("PK\3\4", "f.csv: is a workbook or an archive; save the sheet as CSV");
    EXPECT("name,value\na,1\n\0b,2\n",
           "f.csv: is not text, or is cut short; save it as CSV in UTF-8");
    EXPECT("a,1\n", "f.csv:1: no header names the columns name, value, separated by commas, "
                    "semicolons or tabs");
    EXPECT("title\nname,val\na,1\n", "f.csv:2: the header has no column 'value'");
    EXPECT("name,value,Value\n", "f.csv:1: the header has two columns 'value'");
    EXPECT("name,value,max_time_ms\n", "f.csv:1: the column 'max_time_ms' is not known; is "
                                       "'max_time_us' meant? If not, rename it");
    EXPECT("name,value\n,\n", "f.csv:1: no rows follow the header");
    EXPECT("name,value\n\"a,1\nb,2\n", "f.csv:2: a quote is opened and not closed");
    EXPECT("name,value\n\"a,1\n\"b\",2\n", "f.csv:2: a quote is opened and not closed");
    EXPECT("name,value\na,1,5\n", "f.csv:2: the row has more cells than the header's 2; put quotes "
                                  "around a value that holds the separator");
}

static void test_limits(void **state)
{
    (void)state;
    EXPECT("name,value\na,1\nb,2\nc,3\nd,4\n", "f.csv:5: more rows than the limit of 3");
    char *bytes = NEW_ARRAY(char, TABLE_MAX_BYTES + 1);
    expect_bytes(bytes, TABLE_MAX_BYTES + 1, "f.csv: is larger than the limit of 32 MiB");
    for (const char *filler = "x, "; *filler; filler++) {
        memset(stpcpy(bytes, "name,value\n"), *filler, ROW_MAX_BYTES + 1);
        expect_bytes(bytes, strlen(bytes), "f.csv:2: the row is longer than the limit of 64 KiB");
    }
    free(bytes);
}

enum kind { NUMBER, INTEGER, SIZE };

// `other` is another cell of the file. `expected` is the value, or how the cause starts.
static void expect_cell(enum kind kind, char separator, const char *text, const char *other,
                        const char *expected)
{
    struct text file = {0}, problem = {0};
    text_add(&file, "name%cvalue\na%c\"%s\"\nb%c\"%s\"\n", separator, separator, text, separator,
             other);
    struct table table = {&FORMAT, "f.csv", &problem};
    assert_true(table_read(&table, file.chars, file.length));
    const struct table_cell *cell = &table_row(&table, 0)[VALUE];
    double number = 0;
    int64_t whole = 0;
    const char *cause = kind == NUMBER    ? number_real(&table.style, cell->text, "us", &number)
                        : kind == INTEGER ? number_whole(&table.style, cell->text, &whole)
                                          : number_size(&table.style, cell->text, &whole);
    bool read = table_check(&table, cell, cause);
    char seen[200], wanted[200];
    PUT(seen, "%.15g", number + (double)whole);
    PUT(wanted, "f.csv:2: value '%s' %s", text, expected);
    if (!read)
        PUT(seen, "%.*s", (int)strlen(wanted), text_chars(&problem));
    assert_string_equal(seen, read ? expected : wanted);
    table_free(&table);
    text_free(&file);
    text_free(&problem);
}

static void test_numbers_that_mean_one_thing(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"228", "228"},           {"228.5", "228.5"},     {"228,5", "228.5"},
        {"0,125", "0.125"},       {".5", "0.5"},          {"1,234.5", "1234.5"},
        {"1.234,5", "1234.5"},    {"1 234,5", "1234.5"},  {"1'234", "1234"},
        {"1,234,567", "1234567"}, {"2,285E+02", "228.5"}, {"1234.567", "1234.567"},
        {"30 us", "30"},          {"30 ms", "is not a"},  {"-3", "is negative"},
        {"nan", "is not a"},      {"1.2.3", "is not a"},  {"1e999", "is too large"},
        {"12 34", "is not a"},    {"0x10", "is not a"},   {".", "is not a"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        for (const char *separator = ",;\t"; *separator; separator++)
            expect_cell(NUMBER, *separator, cases[i][0], "1", cases[i][1]);
}

static void test_three_decimals_need_the_file_to_settle_them(void **state)
{
    (void)state;
    expect_cell(NUMBER, ',', "1.500", "1", "1.5");
    expect_cell(NUMBER, ';', "1,500", "1", "1.5");
    expect_cell(NUMBER, ';', "1.500", "2.5", "1.5");
    expect_cell(NUMBER, '\t', "1,500", "2,5", "1.5");
    expect_cell(NUMBER, ';', "1,500", "1,048,576", "1500");
    expect_cell(NUMBER, '\t', "1.500", "12.345,6", "1500");
    expect_cell(NUMBER, '\t', "1,500", "1.048.576", "1.5");
    expect_cell(SIZE, ',', "1,024K", "1,234.5", "1048576");
    expect_cell(NUMBER, ',', "1,500", "1", "could have");
    expect_cell(NUMBER, ';', "1.500", "1", "could have");
    expect_cell(NUMBER, ';', "1,500", "2.5", "could have");
    expect_cell(NUMBER, '\t', "1.500", "2,5", "could have");
    expect_cell(INTEGER, ',', "8,000", "1", "could have");
    expect_cell(SIZE, ',', "1,024 MiB", "1", "could have");
}

static void test_whole_numbers_and_sizes(void **state)
{
    (void)state;
    expect_cell(INTEGER, ',', "8.0", "1", "8");
    expect_cell(INTEGER, ',', "1,024", "1", "1024");
    expect_cell(INTEGER, ',', "8.5", "1", "is not a whole");
    expect_cell(INTEGER, ',', "8K", "1", "is not a whole");
    static const char *const sizes[] = {"8G",
                                        "8 GiB",
                                        "8gb",
                                        "8,0 G",
                                        "8589934592.00",
                                        "8.589.934.592",
                                        "8.589934592E+09",
                                        "8589934592 bytes"};
    for (size_t i = 0; i < COUNT_OF(sizes); i++)
        expect_cell(SIZE, ';', sizes[i], "1", "8589934592");
    expect_cell(SIZE, ';', "1,5K", "1", "1536");
    expect_cell(SIZE, ',', "8.59E+09", "1", "has lost digits");
    expect_cell(SIZE, ',', "8 Gbit", "1", "is not a size");
    expect_cell(SIZE, ',', "99999999999999999999", "1", "is too large");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_layouts_give_the_same_cells),
        cmocka_unit_test(test_quotes_hold_separators_quotes_and_lines),
        cmocka_unit_test(test_encodings),
        cmocka_unit_test(test_a_stray_byte_spoils_nothing_else),
        cmocka_unit_test(test_wide_and_invisible_characters_read_as_plain_ones),
        cmocka_unit_test(test_what_is_wrong_gets_its_line_and_cause),
        cmocka_unit_test(test_limits),
        cmocka_unit_test(test_numbers_that_mean_one_thing),
        cmocka_unit_test(test_three_decimals_need_the_file_to_settle_them),
        cmocka_unit_test(test_whole_numbers_and_sizes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
