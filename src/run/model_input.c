#include "run/model_input.h"

#include "base/alloc.h"
#include "run/setup.h"
#include "run/shared_file.h"
#include "suite/replay/model/model_file.h"
#include "table/table.h"

#include <errno.h>
#include <stdlib.h>

static void read_model_file(struct run *run, const char *path)
{
    struct input_file file;
    struct text problem = {0};
    if (!shared_file_load(&run->job, path, TABLE_MAX_BYTES, TO_ALL_RANKS, &file, &problem) ||
        !model_read(run->session.model, path, file.bytes, file.size, &problem))
        text_add(&run->complaint, "--model: %s", text_chars(&problem));
    if (file.error == ENOENT) {
        text_add(&run->complaint, "; the built-in models are ");
        model_list_built_in(&run->complaint);
    }
    text_free(&problem);
    input_file_free(&file);
}

bool model_input_load(struct run *run)
{
    const struct options *options = &run->options;
    if (!is_chosen(options->tests, TEST_DDP) && !is_chosen(options->tests, TEST_FSDP))
        return true;
    run->session.model = NEW_ARRAY(struct model, 1);
    if (!model_generate(run->session.model, options->model))
        read_model_file(run, options->model);
    return setup_agree_on_usage(run);
}

void model_input_free(struct run *run)
{
    if (run->session.model)
        model_free(run->session.model);
    free(run->session.model);
    run->session.model = NULL;
}
