// What the back ends share that open a vendor's library at run time.
#ifndef BACKEND_SYMBOLS_H
#define BACKEND_SYMBOLS_H

#include "backend/transport.h"

#include <stddef.h>

// A function pointer, in a struct, that is named after its symbol.
struct vendor_symbol {
    const char *name;
    size_t offset;
    bool is_optional;
};
#define VENDOR_SYMBOL(type, symbol)                       \
    {                                                     \
        .name = #symbol, .offset = offsetof(type, symbol) \
    }
#define OPTIONAL_SYMBOL(type, symbol)                                          \
    {                                                                          \
        .name = #symbol, .offset = offsetof(type, symbol), .is_optional = true \
    }

// Fills in `functions`. False, with the reason in dlerror(), if a required symbol is missing.
bool vendor_bind(void *library, const struct vendor_symbol *symbols, size_t count, void *functions);

// Sets the rank and size of `comm`, whose transport is set, and gives every rank of `group` the id
// that `make_id` makes on the first.
bool vendor_share_id(struct comm *comm, MPI_Comm group,
                     bool (*make_id)(struct transport *transport, void *id), void *id, int bytes);

#endif
