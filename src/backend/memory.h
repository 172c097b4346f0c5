// Where buffers live: devices, allocation, one ordered stream of work, its clock, fill and check.
// A function that returns false has set the error that open() was given.
#pragma once

#include "base/error.h"
#include "pattern/pattern.h"
#include "record/record.h"

enum { MOST_VISIBLE_DEVICES = 64 };

// Why a rank cannot use its accelerator.
struct obstacle {
    char cause[2 * SENTENCE_BYTES];
    char remedy[SENTENCE_BYTES];
};

// What one rank can see of a kind of accelerator, before it opens any.
struct device_survey {
    int count;
    bool has_current; // this thread has already chosen a device
    int current;
    struct device_identity devices[MOST_VISIBLE_DEVICES];
    bool is_installed;                   // the driver gives signs of one, usable or not
    char visibility[SENTENCE_BYTES];     // such as "CUDA_VISIBLE_DEVICES=0", if that is set
    int driver_version, runtime_version; // CUDA's numbers; 0 if unknown
    struct obstacle obstacle;            // if count is 0
};

enum { MEMORY_MARKS = 257, MEMORY_ALIGNMENT = 256 };

enum stream_state { STREAM_DONE, STREAM_BUSY, STREAM_FAILED };

enum copy_direction { COPY_TO_DEVICE, COPY_TO_HOST };

// Of two square matrices of bfloat16, in device memory. The size is a multiple of 8, up to 2^15.
struct product {
    uint16_t *rows, *columns; // the first factor row by row, and the second column by column
    float *result, *answer;   // column by column; the answer repeats after its `answer_columns`
    uint32_t size, answer_columns;
};

// The start of each implementation's own state.
struct memory {
    const struct memory_ops *ops;
    struct error *error;
    void *stream;            // for the transport; NULL on a host
    struct fetched *fetched; // what fetch() has brought, once the stream is done
    uint64_t total_bytes;    // of the device, once available() has been asked; or 0
    bool is_guest;           // in a host program, whose current device close() puts back
    int generation;          // of the device, such as a GPU's major compute capability
    bool has_gpudirect;      // a NIC can reach this memory without the host's
};

struct memory_ops {
    const char *name;
    bool is_device;
    const char *open_remedy; // for when open() fails

    // Lists the visible devices without opening any. NULL on a host.
    void (*survey)(struct device_survey *survey);

    // NULL on failure. Where `multiply` exists, a device can be opened again, for a second stream.
    struct memory *(*open)(int device_index, struct error *error);
    bool (*close)(struct memory *memory);
    // Adds what only an open device tells of itself. NULL if the survey knows it all.
    bool (*identify)(struct memory *memory, struct device_identity *device);

    // The bytes that can be used for buffers, by all the ranks that share this memory.
    bool (*available)(struct memory *memory, uint64_t *bytes);
    // Success with a NULL buffer means that there is no room.
    bool (*allocate)(struct memory *memory, uint64_t bytes, void **buffer);
    bool (*release)(struct memory *memory, void *buffer, uint64_t bytes);

    // These go on the stream, and may finish later.
    bool (*fill)(struct memory *memory, const struct pattern_region *region);
    bool (*check)(struct memory *memory, const struct pattern_region *region); // adds to the tally
    bool (*mark)(struct memory *memory, int mark); // NULL on a host, like elapsed()
    // Brings the tally to the host and clears it; with `element`, also up to 8 bytes from there.
    bool (*fetch)(struct memory *memory, const void *element, unsigned bytes);

    enum stream_state (*poll)(struct memory *memory);

    // Needs the stream to be done.
    bool (*elapsed)(struct memory *memory, int from_mark, int to_mark, double *seconds);

    // One graph at a time: what goes on the stream between its beginning and its end does not run,
    // but is launched, as often as wanted. NULL where there are no graphs.
    bool (*begin_graph)(struct memory *memory);
    bool (*end_graph)(struct memory *memory);
    bool (*launch_graph)(struct memory *memory);
    bool (*drop_graph)(struct memory *memory);

    // Whether the device still does work that is not behind the stream. Called from another
    // thread, and may never return. NULL on a host.
    bool (*answers)(struct memory *memory);

    // For the copy test, or all NULL. Success with a NULL buffer means that there is no room.
    bool (*allocate_pinned)(struct memory *memory, uint64_t bytes, void **buffer);
    bool (*release_pinned)(struct memory *memory, void *buffer);
    bool (*copy)(struct memory *memory, void *device, void *pinned, uint64_t bytes,
                 enum copy_direction direction); // on the stream

    // For the compute test, with those three, or all NULL. The matrix library stays open until
    // close(). Success with an obstacle's cause means that it cannot be had.
    bool (*open_blas)(struct memory *memory, struct obstacle *obstacle);
    // On the stream. Later products overwrite a wrong element, so the tally's `first` holds its
    // index in the upper half and its bits in the lower.
    bool (*multiply)(struct memory *memory, const struct product *product);
    bool (*check_product)(struct memory *memory, const struct product *product);
};

struct fetched {
    struct pattern_tally tally;
    uint64_t element;
};
