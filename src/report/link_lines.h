#pragma once

#include "record/record.h"

// What the links test measured and how finely it judged, one line for each scope and tier.
void describe_links(struct text *lines, const struct record *record);
