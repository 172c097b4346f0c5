#include "base/alloc.h"
#include "base/input_file.h"
#include "suite/replay/model/model.h"

#include <errno.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#define MIB (1 << 20)

static struct text contents_of(const char *name, const char *ending)
{
    struct text path = {0}, contents = {0};
    struct input_file file;
    text_add(&path, "%s/tests/models/%s%s", SOURCE_ROOT, name, ending);
    assert_true(input_file_read(&file, path.chars, MIB));
    text_add(&contents, "%.*s", (int)file.size, file.bytes);
    input_file_free(&file);
    text_free(&path);
    return contents;
}

static struct model model_of(const char *table)
{
    struct model model = {0};
    struct text problem = {0};
    if (!model_read(&model, "m.csv", table, strlen(table), &problem))
        fail_msg("%s", problem.chars);
    return model;
}

static struct model recorded_model(const char *name)
{
    struct text table = contents_of(name, ".csv");
    struct model model = model_of(table.chars);
    text_free(&table);
    return model;
}

// Frees the plan.
static void assert_plan(struct plan plan, const char *expected)
{
    struct text calls = {0};
    for (int i = 0; i < plan.call_count; i++)
        text_add(&calls, "%s%c%ju", i ? " " : "", "AGS"[plan.calls[i].collective],
                 (uintmax_t)plan.calls[i].bytes);
    assert_string_equal(text_chars(&calls), expected);
    text_free(&calls);
    free(plan.calls);
}

static void assert_plan_was_recorded(struct plan plan, const char *name, const char *ending)
{
    static const char KEY[] = "\"collective\": \"", SIZE_KEY[] = "\"bytes\": ";
    struct text json = contents_of(name, ending), expected = {0};
    for (const char *at = json.chars; (at = strstr(at, KEY));) {
        at += strlen(KEY);
        const char *letter = strncmp(at, "allreduce", 9) == 0   ? "A"
                             : strncmp(at, "allgather", 9) == 0 ? "G"
                                                                : "S";
        text_add(&expected, "%s%s%llu", expected.length ? " " : "", letter,
                 strtoull(strstr(at, SIZE_KEY) + strlen(SIZE_KEY), NULL, 10));
    }
    assert_plan(plan, expected.chars);
    text_free(&expected);
    text_free(&json);
}

static void test_plans_equal_the_recordings(void **state)
{
    (void)state;
    static const char *const NAMES[] = {"toy", "gpt-neox-1.4b", "gpt-neox-tiny"};
    for (size_t i = 0; i < COUNT_OF(NAMES); i++) {
        struct model model = recorded_model(NAMES[i]);
        assert_plan_was_recorded(plan_ddp(&model, i == 1 ? DTYPE_BFLOAT16 : DTYPE_FLOAT32, NONE),
                                 NAMES[i], ".ddp.json");
        if (i == 2)
            assert_plan_was_recorded(plan_fsdp(&model, DTYPE_FLOAT32, 4), NAMES[i], ".fsdp4.json");
        model_free(&model);
    }
}

static void test_plans_with_frozen_tensors_equal_the_recordings(void **state)
{
    (void)state;
    struct text recordings = contents_of("frozen/calls", ".txt");
    int count = 0;
    for (char *rest = recordings.chars, *line; (line = strtok_r(rest, "\n", &rest));) {
        if (line[0] == '#')
            continue;
        char name[64], *calls = NULL;
        PUT(name, "frozen/%s", strtok_r(line, " ", &calls));
        bool is_ddp = strcmp(strtok_r(NULL, " ", &calls), "ddp") == 0;
        struct model model = recorded_model(name);
        assert_plan(is_ddp ? plan_ddp(&model, DTYPE_FLOAT32, 512)
                           : plan_fsdp(&model, DTYPE_FLOAT32, 3),
                    calls);
        model_free(&model);
        count++;
    }
    assert_true(count >= 20);
    text_free(&recordings);
}

static void assert_generated_equals_recorded(const char *name)
{
    struct model recorded = recorded_model(name), generated = {0};
    assert_true(model_generate(&generated, name));
    assert_int_equal(generated.tensor_count, recorded.tensor_count);
    for (int i = 0; i < recorded.tensor_count; i++) {
        assert_string_equal(generated.tensors[i].group, recorded.tensors[i].group);
        assert_int_equal(generated.tensors[i].rows, recorded.tensors[i].rows);
        assert_int_equal(generated.tensors[i].row_elements, recorded.tensors[i].row_elements);
    }
    model_free(&recorded);
    model_free(&generated);
}

static void test_built_in_models_equal_the_recorded_ones(void **state)
{
    (void)state;
    assert_generated_equals_recorded("toy");
    assert_generated_equals_recorded("gpt-neox-1.4b");
    assert_false(model_generate(&(struct model){0}, "gpt-neox"));
}

static void assert_size(const char *name, uint64_t parameters, int blocks)
{
    struct model model = {0};
    assert_true(model_generate(&model, name));
    assert_int_equal(model.parameters, parameters);
    struct plan plan = plan_fsdp(&model, DTYPE_BFLOAT16, 8);
    assert_int_equal(plan.call_count, 3 * blocks + 2);
    free(plan.calls);
    model_free(&model);
}

static void test_built_in_models_have_their_published_sizes(void **state)
{
    (void)state;
    assert_size("toy", 165, 0);
    assert_size("gpt-neox-1.4b", 1414455296, 24);
    assert_size("llama-3-8b", 8030261248, 32);
    assert_size("Llama-3-70B", 70553706496, 80);
}

static void test_a_bucket_closes_once_it_holds_its_limit(void **state)
{
    (void)state;
    struct model model = model_of("name,shape\na,1048575\nb,1\nc,26214399\nd,1\ne,7\n");
    assert_plan(plan_ddp(&model, DTYPE_INT8, NONE), "A1048576 A26214400 A7");
    // Given by name, even the default size applies to the first bucket.
    assert_plan(plan_ddp(&model, DTYPE_INT8, 25 * (int64_t)MIB), "A27262975 A8");
    assert_plan(plan_ddp(&model, DTYPE_INT8, 0), "A1048575 A1 A26214399 A1 A7");
    assert_plan(plan_ddp(&model, DTYPE_FLOAT64, NONE), "A8388600 A209715200 A64");
    model_free(&model);
}

static void test_fsdp_pads_first_dimensions_and_prefetches(void **state)
{
    (void)state;
    struct model model =
        model_of("name,shape,group\nhead,4x5,\na,1x100,z\nb,7,y\nc,2x2x2,z\nd,1000,x\ntail,1,\n");
    assert_plan(plan_fsdp(&model, DTYPE_INT8, 3),
                "G33 G1002 G9 G312 G312 G9 S312 G1002 S9 S1002 S33");
    assert_plan(plan_fsdp(&model, DTYPE_INT8, 1),
                "G21 G1000 G7 G108 G108 G7 S108 G1000 S7 S1000 S21");
    model_free(&model);
}

static void test_fsdp_makes_no_call_for_an_empty_root(void **state)
{
    (void)state;
    struct model model = model_of("name,shape,group\na,4,only\n");
    assert_plan(plan_fsdp(&model, DTYPE_FLOAT16, 2), "G8 G8 S8");
    model_free(&model);
}

static void test_padding_cannot_overflow(void **state)
{
    (void)state;
    struct model model = model_of("name,shape\na,1x562949953421312\nb,1x562949953421312\n");
    assert_plan(plan_fsdp(&model, DTYPE_FLOAT64, 16384),
                "G1152921504606846976 S1152921504606846976");
    model_free(&model);
}

static void test_shapes_as_people_and_programs_write_them(void **state)
{
    (void)state;
    static const struct {
        const char *cell;
        uint64_t rows, row_elements;
    } CASES[] = {
        {"8192x2048", 8192, 2048},     {"8192 X 2048", 8192, 2048},
        {"3\u00d74*5", 3, 20},         {"[64, 3, 7, 7]", 64, 147},
        {"(2048,)", 2048, 1},          {"torch.Size([5, 10])", 5, 10},
        {"torch.Size([])", 1, 1},      {"()", 1, 1},
        {"2048.0", 2048, 1},           {"2,048", 2048, 1},
        {"5000000000", 5000000000, 1},
    };
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        char table[128];
        PUT(table, "name,shape\nw,\"%s\"\n", CASES[i].cell);
        struct model model = model_of(table);
        assert_int_equal(model.tensors[0].rows, CASES[i].rows);
        assert_int_equal(model.tensors[0].row_elements, CASES[i].row_elements);
        model_free(&model);
    }
}

static void test_a_spreadsheet_gives_the_same_model(void **state)
{
    (void)state;
    struct model model = model_of("\xef\xbb\xbfMy model;;;\r\n\r\nGroup;Note;Shape;Name\r\n"
                                  ";x; 5x10 ;head\r\n;;;\r\nblock;;\"8.192\";bias\r\n"
                                  "block;;50 257;odd\r\n;;58499;Total\r\n");
    assert_plan(plan_fsdp(&model, DTYPE_INT8, 2), "G60 G58450 G58450 S60 S58450");
    model_free(&model);

    model = model_of("name,shape,group\nhead,2,None\nw,8,0\nembed,4,root\nTotal,,7\n");
    assert_plan(plan_fsdp(&model, DTYPE_INT8, 2), "G6 G8 G8 S8 S6");
    model_free(&model);
}

static void assert_refused(const char *table, const char *message)
{
    struct model model = {0};
    struct text problem = {0};
    assert_false(model_read(&model, "m.csv", table, strlen(table), &problem));
    if (!strstr(text_chars(&problem), message))
        fail_msg("'%s' lacks '%s'", text_chars(&problem), message);
    text_free(&problem);
    model_free(&model);
}

static void test_a_bad_shape_gets_its_line_and_cause(void **state)
{
    (void)state;
    static const char *const CASES[][2] = {
        {"8x", "is not a shape"},
        {"x8", "is not a shape"},
        {"8xx8", "is not a shape"},
        {"8x1.5", "is not a shape"},
        {"8x8 8", "is not a shape"},
        {"big", "is not a shape"},
        {"[8, 8", "is not a shape"},
        {"[8 8]", "is not a shape"},
        {"[8]8", "is not a shape"},
        {"8x-x8", "is not a shape"},
        {"8192,2048", "could be one dimension or several"},
        {"8,16", "could be one dimension or several"},
        {"64,128", "could be one dimension or several"},
        {"2.5", "is not a whole number"},
        {"0", "has a dimension of 0"},
        {"0x10", "has a dimension of 0"},
        {"0.0", "has a dimension of 0"},
        {"8x-1", "has a negative dimension"},
        {"4294967296x4294967296", "overflows"},
        {"2x4294967296x4294967296", "overflows"},
        {"18446744073709551617", "overflows"},
        {"1125899906842624", "overflows"}, // only with the row before it
    };
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        char table[128], message[128];
        PUT(table, "name,shape\nb,1\n\nw,\"%s\"\n", CASES[i][0]);
        PUT(message, "m.csv:4: shape '%s' %s", CASES[i][0], CASES[i][1]);
        assert_refused(table, message);
    }
}

static void test_a_shape_that_the_separator_may_have_split_is_refused(void **state)
{
    (void)state;
    static const char *const TABLES[] = {
        "name,shape,group\nw,512,128,\n",
        "name,shape,group\nw,512,128,\nv,128,512,\n",
        "name,shape,group\nw,512, 128,\nb,512,\n",
        "name,shape,group\nw,512,128,\nv,4x4,0\n",
        "name,shape,group\nw,512,128\nb,512\n",
        "name,shape,group\nw,512,128\nv,4x4,layers.0\n",
        "name,shape,group,note\nw,512,128,layers.0\nb,512,layers.0\n",
        "name;shape;group;\nw;512;128;layers.0\nb;512;layers.0;\n",
        "name,shape,note\nw,512,000,\n",
        "name,shape,group\nw,512,128\n",
        "name,shape,group\nw,512,1\n",
        "name,shape,group\nw,512,2\nv,128,512\nb,8,\n",
        "name,shape,group\nw,512,128\nb,512,0\n",
        "name,shape,group\nw,512,128\nv,4x4,1\n",
        "name,shape,note\nw,512,128\n",
        "name,shape,dtype,group\nw,512,128,float32\n",
    };
    for (size_t i = 0; i < COUNT_OF(TABLES); i++)
        assert_refused(TABLES[i], "m.csv:2: shape '512' and the number after it may be one shape");
}

static void assert_first_tensor(const char *table, uint64_t row_elements, const char *group)
{
    struct model model = model_of(table);
    assert_int_equal(model.tensors[0].rows, 512);
    assert_int_equal(model.tensors[0].row_elements, row_elements);
    assert_string_equal(model.tensors[0].group, group);
    model_free(&model);
}

static void test_numbered_groups_and_unquoted_lists_are_read(void **state)
{
    (void)state;
    assert_first_tensor("name,shape,group\nw,512,2\nv,8,1\nb,8,\n", 1, "2");
    assert_first_tensor("name,shape,group\nw,512,1\nv,8,0\nhead,8\n", 1, "1");
    assert_first_tensor("name,shape,group\nw,512,3,\nv,4x4,3,\n", 1, "3");
    assert_first_tensor("name,shape,group\nw,512,3\nv,4x4,3\nu,8,tail\nhead,8\n", 1, "3");
    assert_first_tensor("name,shape,group\nw,\"512\",3,\n", 1, "3");
    assert_first_tensor("name,shape,numel,group\nw,512,512,a\n", 1, "a");
    assert_first_tensor("name,shape,group\nw,[512,128],\n", 128, "");
    assert_first_tensor("name,shape,group\nw,(512,),a\n", 1, "a");
    assert_first_tensor("name,shape,group\nw,torch.Size([512, 2, 64]),a\n", 128, "a");
}

static void test_a_title_with_a_shape_is_not_a_tensor(void **state)
{
    (void)state;
    static const char *const TITLES[] = {"Cluster,4x8", "gpus,4x8,H100", "Input,\"[1, 3, 224]\"",
                                         "llama-3.1,8x8", "Batch,32x2048\nLayers,24"};
    static const char *const ROWS[] = {"fc,4x8", "w,4x8", "layers.0.wq,4x8", "tok_embeddings,4x8",
                                       "gate,4x8,layers.0"};
    for (size_t i = 0; i < COUNT_OF(TITLES); i++) {
        char table[128];
        PUT(table, "%s\nname,shape,group\nw,512x128,\n", TITLES[i]);
        assert_first_tensor(table, 128, "");
        PUT(table, "%s\nname,shape,group\nw,512x128,\n", ROWS[i]);
        assert_refused(table, "m.csv:1: a row stands above the header");
    }
}

static void test_other_faults_get_their_line_and_cause(void **state)
{
    (void)state;
    assert_refused("", "is empty");
    assert_refused("weight_decay,1\nfc.weight,8x8\nname,shape\nw,8\n",
                   "m.csv:2: a row stands above the header");
    assert_refused("Layers,24\nfc.bias,8\nname,shape\nw,8\n", "m.csv:2: a row stands above");
    assert_refused("name,shape,group\n", "m.csv:1: no rows");
    assert_refused("name,size\nw,8\n", "m.csv:1: the header has no column 'shape'");
    assert_refused("name,shape\nw,\n", "m.csv:2: shape is empty");
    assert_refused("name,shape\nw,2x4\nTotal,6\n", "m.csv:3: name 'Total' looks like a total");
    assert_refused("name,shape\nTotal,\n", "no tensor");
    assert_refused("name,shape\n,8\n", "m.csv:2: name is empty");
}

static void test_spellings_of_a_group_are_one_group(void **state)
{
    (void)state;
    struct model model = model_of("name,shape,group\na,2,\u00e9tage 1\nb,2,\u00c9TAGE 1\n"
                                  "c,2,e\u0301tage 1\nd,2,\u00e9tage  1.\ne,4,\u00e9tage.1\n"
                                  "f,6,Root.\n");
    assert_plan(plan_fsdp(&model, DTYPE_INT8, 2), "G6 G4 G8 G8 G4 S8 S4 S6");
    model_free(&model);
}

static void test_frozen_tensors_as_people_and_programs_mark_them(void **state)
{
    (void)state;
    static const char *const TABLES[] = {
        "name,shape,group,frozen\na,2,,no\nb,4,,yes\n",
        "name,shape,group,Frozen\na,2\nb,4,,X\nTotal,6\n",
        "name,shape,frozen\na,2,0\nb,4,1\n",
        "name,shape,requires_grad\na,[2],True\nb,[4],False\n",
        "name;shape;Trainable;frozen\na;2;TRUE;\nb;4;FALSE;y\n",
        "name,shape,is_frozen\na,2,no\nb,4,yes\n",
    };
    for (size_t i = 0; i < COUNT_OF(TABLES); i++) {
        struct model model = model_of(TABLES[i]);
        assert_plan(plan_ddp(&model, DTYPE_INT8, NONE), "A2");
        assert_plan(plan_fsdp(&model, DTYPE_INT8, 2), "G6 S2");
        model_free(&model);
    }
    assert_refused("name,shape,frozen\nw,512,128\n", "m.csv:2: frozen '128' is neither yes nor no");
    assert_refused("name,shape,trainable\nw,512,128\n", "m.csv:2: shape");
    assert_refused("name,shape,frozen\nw,8,yes\n", "has only frozen tensors");
}

static void test_extra_columns_that_0_1_ignored_still_open(void **state)
{
    (void)state;
    static const char *const TABLES[] = {
        "name,shape,requires_grad\na,[2],False\nb,[4],False\nTotal,6\n", // of a state_dict
        "name,shape,Trainable\na,1x2,2\nb,2x2,4\n",
        "name,shape,Trainable\na,2,True\nb,4,--\n",
        "name,shape,trainable\na,2,x\nb,4,\n",
        "name,shape,freeze\na,2,after epoch 3\nb,4,\n",
    };
    for (size_t i = 0; i < COUNT_OF(TABLES); i++) {
        struct model model = model_of(TABLES[i]);
        assert_plan(plan_ddp(&model, DTYPE_INT8, NONE), "A6");
        model_free(&model);
    }
}

static void test_what_is_not_a_table_gets_its_export_command(void **state)
{
    (void)state;
    static const struct {
        const char *path;
        char *bytes;
        int error;
        const char *source; // NULL for no advice
    } CASES[] = {
        {"config.json", "{}", 0, "config.json"},
        {"blobs/8f3a", "\xef\xbb\xbf\r\n {", 0, "blobs/8f3a"},
        {"my model/", NULL, EISDIR, "'my model/'"},
        {"-x", NULL, EISDIR, "./-x"},
        {"/m/model-1-of-4.safetensors", NULL, EFBIG, "/m/config.json"},
        {"last.PT", "PK\3\4", 0, "config.json"},
        {"missing.pt", NULL, ENOENT, NULL},
        {"model.csv", "name,size\n", 0, NULL},
        {"model.csv", NULL, EFBIG, NULL},
    };
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        struct input_file file = {CASES[i].bytes, CASES[i].bytes ? strlen(CASES[i].bytes) : 0,
                                  CASES[i].error};
        struct text advice = {0};
        assert_int_equal(model_advise_export(CASES[i].path, &file, &advice),
                         CASES[i].source != NULL);
        char command[128] = "";
        if (CASES[i].source)
            PUT(command, ": python -m ddpbench.export %s model.csv", CASES[i].source);
        assert_string_equal(advice.length ? strrchr(advice.chars, ':') : "", command);
        text_free(&advice);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_plans_equal_the_recordings),
        cmocka_unit_test(test_plans_with_frozen_tensors_equal_the_recordings),
        cmocka_unit_test(test_built_in_models_equal_the_recorded_ones),
        cmocka_unit_test(test_built_in_models_have_their_published_sizes),
        cmocka_unit_test(test_a_bucket_closes_once_it_holds_its_limit),
        cmocka_unit_test(test_fsdp_pads_first_dimensions_and_prefetches),
        cmocka_unit_test(test_fsdp_makes_no_call_for_an_empty_root),
        cmocka_unit_test(test_padding_cannot_overflow),
        cmocka_unit_test(test_shapes_as_people_and_programs_write_them),
        cmocka_unit_test(test_a_spreadsheet_gives_the_same_model),
        cmocka_unit_test(test_a_bad_shape_gets_its_line_and_cause),
        cmocka_unit_test(test_a_shape_that_the_separator_may_have_split_is_refused),
        cmocka_unit_test(test_numbered_groups_and_unquoted_lists_are_read),
        cmocka_unit_test(test_a_title_with_a_shape_is_not_a_tensor),
        cmocka_unit_test(test_other_faults_get_their_line_and_cause),
        cmocka_unit_test(test_spellings_of_a_group_are_one_group),
        cmocka_unit_test(test_frozen_tensors_as_people_and_programs_mark_them),
        cmocka_unit_test(test_extra_columns_that_0_1_ignored_still_open),
        cmocka_unit_test(test_what_is_not_a_table_gets_its_export_command),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
