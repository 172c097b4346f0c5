// What people give to --model in place of a table. It is told by what every rank knows of the
// file, since only one may see it.
#include "suite/replay/model/model.h"

#include "table/table.h"

#include <errno.h>

static bool is_json(const struct input_file *file)
{
    char *text = file->bytes ? encoding_to_utf8(file->bytes, file->size) : NULL;
    bool is_object = text && text[strspn(text, " \t\n")] == '{';
    free(text);
    return is_object;
}

static bool holds_weights(const char *path)
{
    static const char *const ENDINGS[] = {".safetensors", ".pt",   ".pth", ".bin",
                                          ".ckpt",        ".gguf", NULL};
    const char *ending = strrchr(path, '.');
    return ending && name_is_among(ENDINGS, ending);
}

bool model_advise_export(const char *path, const struct input_file *file, struct text *advice)
{
    struct text config = {0};
    text_add(&config, "%s", path[0] == '-' ? "./" : "");
    if (file->error == EISDIR || is_json(file)) {
        text_add(&config, "%s", path);
        text_add(advice, "this is %s, not a table of tensors. If it %s a Hugging Face config,",
                 file->bytes ? "JSON" : "a folder", file->bytes ? "is" : "holds");
    } else if (file->error != ENOENT && holds_weights(path)) {
        const char *slash = strrchr(path, '/');
        text_add(&config, "%.*sconfig.json", slash ? (int)(slash + 1 - path) : 0, path);
        text_add(advice, "this is a file of weights, not a table of tensors. For a model of your "
                         "own, see python -m ddpbench.export --help. For one from Hugging Face,");
    } else {
        text_free(&config);
        return false;
    }
    text_add(advice, " give --model model.csv after running: python -m ddpbench.export ");
    text_add_shell_word(advice, config.chars);
    text_add(advice, " model.csv");
    text_free(&config);
    return true;
}
