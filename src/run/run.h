// One run from start to end. The program and the library both drive it.
#pragma once

#include "run/emergency.h"
#include "run/inputs.h"
#include "setup/setup.h"
#include "topology/learn.h"

enum { MOST_CHOICES = 64 };

struct run {
    const char *backend_names[MOST_CHOICES], *collective_names[MOST_CHOICES],
        *program_names[MOST_CHOICES];
    struct catalog catalog;
    struct options options;
    int argc;
    char **argv;
    struct text complaint; // about the options, as this rank read them

    bool is_library;      // the host program owns MPI, the signals and the environment
    struct launch launch; // as it was before MPI_Init, which may set a launcher's variables
    struct inputs inputs;
    struct topology topology;
    struct setup setup;
    struct emergency emergency;
    struct reports reports;
    struct progress progress;
    struct watchdog watchdog;
    struct job job;
    struct backend backend;
    struct session session;
    bool is_armed;    // the watchdog was started
    bool is_complete; // no signal cut the tests short
};

// Reads the options. A bad one is only noted, so that the job can report it once.
// The program heeds its name, which may be that of one of nccl-tests'.
void run_init(struct run *run, int argc, char **argv, bool heeds_name);
void run_free(struct run *run);

// Answers --help or --version if either was asked for, and then returns true.
bool run_answer_query(struct run *run, bool prints, enum exit_code *exit_code);

// Reports the complaint without MPI, for a process that has no peers to agree with.
enum exit_code run_refuse(struct run *run);

// Arms the watchdog, and marks the reports as incomplete. False if no thread can be started.
bool run_arm(struct run *run, struct launch launch);
enum exit_code run_fail_to_arm(void);

// Everything between MPI_Init and MPI_Finalize, collectively over `comm`. The watchdogs talk on
// `comm` too, if MPI lets threads call it.
void run_job(struct run *run, MPI_Comm comm);

// Gives back the devices and communicators of a job that every rank has left halfway.
void run_abandon(struct run *run);

// On the reporter, after run_job.
bool run_would_pass(struct run *run);

// Writes the reports on the reporter, and returns the exit code there; 0 on other ranks.
enum exit_code run_conclude(struct run *run);

// The commands from `report` on, which only read files and never start MPI.
enum exit_code run_file_command(struct run *run);

// Whether -g and -t ask for more ranks, and this process is the only one.
bool run_starts_ranks(const struct run *run, struct launch launch);
// Once armed. Becomes their mpirun, and returns only with a complaint.
void run_start_ranks(struct run *run);
// In a job that has been joined: complains of -g or -t, with the launch to use instead.
void run_refuse_more_ranks(struct run *run);

bool doctor_needs_no_mpi(struct launch launch);
enum exit_code run_doctor_without_mpi(struct run *run, struct launch launch);
