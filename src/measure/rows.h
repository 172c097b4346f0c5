// From outcomes on every rank to rows in the record.
#ifndef MEASURE_ROWS_H
#define MEASURE_ROWS_H

#include "measure/measure.h"

// Local.
struct result_key row_key(const struct session *session, const struct trial *trial);

void rows_record_skip(struct session *session, struct result_key key, const char *reason);

// One row, or one for each group of a split run. Takes over `outcome->each`.
// `verified` is how many calls were checked, if that is not all of them; else NONE.
void rows_record(struct session *session, const struct trial *trial, struct outcome *outcome,
                 struct result_key key, int64_t verified);

// The group that a rank belongs to in this test, or NONE if it is not split. Local.
int rows_group_of(const struct session *session, int rank);

#endif
