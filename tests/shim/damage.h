/* What each fault does to a buffer. Elements are little-endian. */
#ifndef DDPSHIM_DAMAGE_H
#define DDPSHIM_DAMAGE_H

#include "faults.h"

struct shape {
    size_t bytes;
    size_t element_bytes;
};

/* A buffer that MPI is about to write. */
struct output {
    unsigned char *data;
    struct shape shape;
    struct faults faults;
    unsigned char *old_contents;
};

struct shape shape_of(int count, MPI_Datatype type);

/* A damaged copy to send in the place of the input, or NULL if none is due. The caller frees. */
void *damaged_contribution(const void *input, struct shape shape, struct faults faults);

/* The same for `duplicate` where no other rank has an input: the first half is sent twice. */
void *repeated_contribution(const void *input, struct shape shape, struct faults faults);

void flip_low_bit(unsigned char *data, struct shape shape);

struct output watch_output(void *data, struct shape shape, struct faults faults);
void damage_output(const struct output *output);
void release_output(struct output *output);

#endif
