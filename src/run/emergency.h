// The end of a run that cannot end in order. Only emergency.c ends the job.
#pragma once

#include "backend/transport.h"
#include "hang/watchdog.h"
#include "output/reports.h"

// What the watchdog needs for the last report. The members are all under the record's lock.
struct emergency {
    struct reports *reports;
    bool keeps_record;                     // this rank's is as full as the reporter's
    const struct transport_ops *transport; // NULL until it is chosen
    char status_address[HOST_BYTES];
};

struct watchdog_client emergency_client(struct emergency *emergency);
// Makes no MPI call if `abort_on` is MPI_COMM_NULL.
noreturn void emergency_end_job(MPI_Comm abort_on, enum exit_code exit_code);
// Once the verdict is out: ends the process with it if a library's exit handler hangs.
void emergency_limit_exit(double timeout, enum exit_code exit_code);
