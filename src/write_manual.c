// Run by the build: write_manual MAN_PAGE BASH_COMPLETION
#include "cli/manual.h"
#include "run/run.h"

#include <stdlib.h>

static bool write_file(const char *path, void (*compose)(const struct catalog *, struct text *),
                       const struct catalog *catalog)
{
    struct text text = {0};
    compose(catalog, &text);
    FILE *out = fopen(path, "we");
    bool ok = out && fputs(text_chars(&text), out) != EOF;
    ok &= !out || fclose(out) == 0;
    if (!ok)
        perror(path);
    text_free(&text);
    return ok;
}

int main(int argc, char **argv)
{
    static struct run run;
    run_init(&run, 0, NULL);
    bool ok = argc == 3 && write_file(argv[1], manual_page, &run.catalog) &&
              write_file(argv[2], manual_completion, &run.catalog);
    run_free(&run);
    return ok ? EXIT_SUCCESS : EXIT_FAILURE;
}
