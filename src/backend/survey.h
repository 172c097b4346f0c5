// What one rank can see of a kind of accelerator, before it opens any.
#ifndef BACKEND_SURVEY_H
#define BACKEND_SURVEY_H

#include "record/record.h"

enum { MOST_VISIBLE_DEVICES = 64 };

// Why a rank cannot use its accelerator.
struct obstacle {
    char cause[2 * SENTENCE_BYTES];
    char remedy[SENTENCE_BYTES];
};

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

#endif
