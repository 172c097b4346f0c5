// Pure rules that turn every rank's facts into set-up and hardware findings.
#ifndef DOCTOR_RULES_H
#define DOCTOR_RULES_H

#include "doctor/doctor.h"

// One for each part of the facts, in the order in which they become known. Each returns whether
// the run can go on.
typedef bool rules_stage(const struct doctor *doctor);
rules_stage rules_check_options, rules_before_opening, rules_after_opening, rules_after_connecting,
    rules_after_tests;

// Makes the record's ranks, of which the caller then gives the nodes.
void rules_record_ranks(const struct facts *facts, int count, struct record *record);

// What has broken in a GPU between two readings; nothing if it is sound.
void health_name_new_faults(const struct health *before, const struct health *after,
                            struct text *words);

// The most ranks that have been given one device.
int rules_most_sharers(const struct doctor *doctor);

// Before MPI_Init, when only this rank's own facts are known: an `interface` warning that would
// explain a hang in MPI's first exchange.
void rules_foresee_mpi_interface(const struct machine *machine, struct record *record);

// Withdraws it, once MPI has worked and all the ranks' facts can be compared.
void rules_drop_foresight(struct record *record);

#endif
