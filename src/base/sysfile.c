#include "base/sysfile.h"

#include "base/text.h"

#include <stdlib.h>
#include <unistd.h>

bool sysfile_line(const char *path, const char *key, char *value, size_t size)
{
    FILE *file = fopen(path, "re");
    if (!file)
        return false;
    char line[4096];
    bool found = false;
    while (!found && fgets(line, sizeof line, file))
        found = strncmp(line, key, strlen(key)) == 0;
    if (found) {
        const char *rest = line + strlen(key);
        text_put(value, size, "%.*s", (int)strcspn(rest, "\n"), rest);
    }
    return fclose(file) == 0 && found;
}

bool sysfile_number(const char *path, const char *key, uint64_t *number)
{
    char value[64];
    if (!sysfile_line(path, key, value, sizeof value))
        return false;
    char *end;
    *number = strtoull(value, &end, strstr(value, "0x") ? 16 : 10);
    return end != value;
}

void sysfile_host_name(char *name, size_t size)
{
    if (gethostname(name, size - 1) != 0)
        name[0] = '\0';
    name[size - 1] = '\0';
}
