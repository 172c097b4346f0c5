#include "ptx/symbols.h"

#include "core/support.h"
#include "ptx/decode.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MOST_SYMBOLS = 4096, MOST_TABLE_ENTRIES = 8192, SHARED_ALIGNMENT = 16 };
enum sort { KERNEL, FUNCTION, TABLE, SHARED };

// A function's address is its place here, from 1.
static struct symbol {
    enum sort sort;
    struct ptx_word name;
    uint64_t address; // 0 for a table that has not been read
    struct ptx_function *function;
} symbols[MOST_SYMBOLS];

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static bool is_given;
static size_t symbol_count;
static uint64_t table_entries[MOST_TABLE_ENTRIES];
static atomic_size_t table_entry_count, shared_bytes;

static struct symbol *find(struct ptx_word name)
{
    for (size_t i = 0; i < symbol_count; i++)
        if (ptx_same(symbols[i].name, name))
            return &symbols[i];
    return NULL;
}

static void add_symbol(struct ptx_reader reader)
{
    if (symbol_count == MOST_SYMBOLS)
        ptx_refuse(&reader, "too many symbols");
    struct symbol *symbol = &symbols[symbol_count++];
    ptx_expect(&reader, ".visible");
    struct ptx_word space = ptx_take(&reader);
    if (ptx_is(space, ".entry") || ptx_is(space, ".func")) {
        *symbol = (struct symbol){ptx_is(space, ".entry") ? KERNEL : FUNCTION, ptx_take(&reader),
                                  symbol_count};
        return;
    }
    ptx_expect(&reader, ".align");
    ptx_take_number(&reader);
    ptx_expect(&reader, ptx_is(space, ".shared") ? ".b8" : ".u64");
    *symbol = (struct symbol){ptx_is(space, ".shared") ? SHARED : TABLE, ptx_take(&reader)};
    if (symbol->sort == TABLE)
        return;
    ptx_expect(&reader, "[");
    symbol->address = PTX_SHARED_AT + shared_bytes;
    shared_bytes += (ptx_take_number(&reader) + SHARED_ALIGNMENT - 1) & -SHARED_ALIGNMENT;
    if (shared_bytes > PTX_LOCAL_AT - PTX_SHARED_AT)
        ptx_refuse(&reader, "too much shared memory");
}

// The text stays mapped, since a function is decoded only at its first use.
static void add_file(const char *path)
{
    struct stat status;
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0 || fstat(file, &status) != 0)
        sim_die("DDPSIM_PTX: '%s' cannot be read", path);
    // The larger mapping beneath ends the text with a zero.
    size_t bytes = (size_t)status.st_size;
    const char *text = mmap(NULL, bytes + 1, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (text == MAP_FAILED ||
        mmap((void *)text, bytes, PROT_READ, MAP_PRIVATE | MAP_FIXED, file, 0) == MAP_FAILED)
        sim_die("DDPSIM_PTX: '%s' cannot be mapped", path);
    sim_require(close(file), "close");
    static const char mark[] = "\n.visible .";
    const char *end = text + bytes;
    while ((text = memmem(text, (size_t)(end - text), mark, sizeof mark - 1)))
        add_symbol(ptx_read_from(++text));
}

static void add_files(void)
{
    const char *paths = getenv("DDPSIM_PTX");
    if (!paths || !*paths)
        return;
    char *copy = memcpy(sim_allocate(strlen(paths) + 1), paths, strlen(paths) + 1);
    for (char *rest = copy; rest;)
        add_file(strsep(&rest, ":"));
    free(copy);
    is_given = true;
}

bool ptx_is_given(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    sim_require(pthread_once(&once, add_files), "pthread_once");
    return is_given;
}

static const struct ptx_function *decoded(struct symbol *symbol, enum sort sort)
{
    if (!symbol || symbol->sort != sort)
        return NULL;
    if (!symbol->function)
        symbol->function = ptx_decode(symbol->name.text, sort == KERNEL);
    return symbol->function;
}

const struct ptx_function *ptx_kernel_named(const char *name)
{
    sim_lock(&mutex);
    const struct ptx_function *kernel = decoded(find(ptx_read_from(name).word), KERNEL);
    sim_unlock(&mutex);
    return kernel;
}

const struct ptx_function *ptx_function_at(uint64_t address)
{
    sim_lock(&mutex);
    const struct ptx_function *function =
        decoded(address - 1 < symbol_count ? &symbols[address - 1] : NULL, FUNCTION);
    sim_unlock(&mutex);
    return function;
}

// name[count] = {function, 0, ...}
static void read_table(struct symbol *table)
{
    struct ptx_reader reader = ptx_read_from(table->name.text);
    while (!ptx_take_if(&reader, "{"))
        ptx_take(&reader);
    table->address = PTX_TABLES_AT + table_entry_count * sizeof *table_entries;
    do {
        const struct symbol *entry = find(reader.word);
        if (table_entry_count == MOST_TABLE_ENTRIES)
            ptx_refuse(&reader, "too long a table");
        if (entry)
            ptx_take(&reader);
        table_entries[table_entry_count] = entry ? entry->address : ptx_take_number(&reader);
        table_entry_count++;
    } while (ptx_take_if(&reader, ","));
}

uint64_t ptx_address_of(struct ptx_word name)
{
    struct symbol *symbol = find(name);
    if (symbol && !symbol->address)
        read_table(symbol);
    return symbol ? symbol->address : 0;
}

struct sim_span ptx_tables(void)
{
    return (struct sim_span){PTX_TABLES_AT, table_entry_count * sizeof *table_entries,
                             (char *)table_entries};
}

size_t ptx_shared_bytes(void)
{
    return shared_bytes;
}
