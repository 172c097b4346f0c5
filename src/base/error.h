#pragma once

#include "base/text.h"

// Who can be blamed for an error depends on where it arose.
enum error_origin {
    ERROR_NONE,
    ERROR_LIBRARY, // says nothing of whose fault it is
    ERROR_NETWORK, // often raised on the healthy peer
    ERROR_DEVICE,  // this rank's own device
    ERROR_SUSPECT, // its own device if no other rank has it, but a waiting peer can get it too
    ERROR_TIMEOUT, // the library gave up waiting, so this is a hang
    ERROR_FILES,   // the process has run out of file descriptors
};

struct error {
    enum error_origin origin;
    char message[512]; // the call, then the library's own words
};

// Keeps the first error only, since clean-up often raises more. Returns false.
bool error_set(struct error *error, enum error_origin origin, const char *format, ...)
    PRINTF_LIKE(3);
