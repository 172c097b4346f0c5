// Pure rules that turn every rank's facts into set-up and hardware findings.
#ifndef DOCTOR_RULES_H
#define DOCTOR_RULES_H

#include "doctor/doctor.h"

// Applies the rules of one stage. False if the run cannot go on.
bool rules_check(const struct doctor *doctor, enum check_stage stage);

// Makes the record's ranks, of which the caller then gives the nodes.
void rules_record_ranks(const struct facts *facts, int count, struct record *record);

// The most ranks that have been given one device.
int rules_most_sharers(const struct doctor *doctor);

// Before MPI_Init, when only this rank's own facts are known: an `interface` warning that would
// explain a hang in MPI's first exchange.
void rules_foresee_mpi_interface(const struct machine *machine, struct record *record);

// Withdraws it, once MPI has worked and all the ranks' facts can be compared.
void rules_drop_foresight(struct record *record);

#endif
