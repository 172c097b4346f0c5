// Launches that cannot work, told from what one process knows by itself.
#ifndef DOCTOR_LAUNCH_H
#define DOCTOR_LAUNCH_H

#include "job/launcher.h"
#include "record/record.h"

struct launch_facts {
    struct launch launch;
    char mpi[96];                // such as "Open MPI v4.1.4"
    char mpirun[SENTENCE_BYTES]; // the launcher that belongs to it
    bool offers_pmix, offers_pmi;
    bool is_in_slurm_step;
    bool is_torchruns_worker;         // for certain: others export the same RANK and WORLD_SIZE
    bool lacks_pmix, lacks_slurm_pmi; // this MPI is known not to speak it
    int mpi_parent;                   // an ancestor that has started MPI as this same rank; or 0
    char mpi_parent_name[NAME_BYTES];
    int64_t file_limit, open_files; // before MPI_Init; else 0
    int world_size;                 // 0 before MPI_Init
    bool speaks;                    // of a refused launch; the other processes end quietly
};

// Whether it all depends on `lacks_slurm_pmi`, which is slow to find out.
bool launch_needs_slurm_pmi(const struct launch_facts *facts);

// MPI_Init would end the process for want of file descriptors.
bool launch_lacks_files(const struct launch_facts *facts);

// Whether the launch can work, or may: in doubt it goes ahead. If not, adds a finding.
bool launch_check(const struct launch_facts *facts, struct record *record);

#endif
