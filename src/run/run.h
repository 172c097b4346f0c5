// One run from start to end: its inputs, the order of its phases, and its end in an emergency. The
// program and the library both drive it.
#pragma once

#include "hang/watchdog.h"
#include "output/reports.h"
#include "setup/setup.h"
#include "suite/sweep/sweep.h"

// The files that a run reads: --criteria, --baseline and the tests' own.
// Only the recorders hold the criteria and the baseline.
struct inputs {
    const struct options *options;
    const struct catalog *catalog;
    struct text *complaint; // gets what is wrong with them

    struct criteria criteria;
    struct sweep_plan plan;
    struct record baseline;
    struct text baseline_path; // of the copy, where --json has replaced the file itself
    bool is_applied;           // they suit the run, which is to be judged by them
};

// Collective. False, with the first rank's complaint on record, if any rank has one.
bool inputs_agree(const struct inputs *inputs, struct session *session);
// Likewise. The first comes before the back end is opened, the second once the devices are known.
bool inputs_load(struct inputs *inputs, struct session *session, struct input_guard *guard);
bool inputs_apply(struct inputs *inputs, struct session *session);
// Local, on the rank that reports, whether or not the run has finished. May be on the watchdog's
// thread.
void inputs_judge(void *inputs, struct record *record);
// Without MPI: replaces a stored record's judgement. False, with a complaint, if the inputs cannot
// be read or do not suit it.
bool inputs_judge_stored(struct inputs *inputs, struct record *record);
void inputs_free(struct inputs *inputs);

// What the watchdog has done when a run cannot end in order. Only emergency.c ends the process.
// The members are all under the record's lock.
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

enum { MOST_CHOICES = 64 };

struct run {
    const char *backend_names[MOST_CHOICES], *collective_names[MOST_CHOICES],
        *program_names[MOST_CHOICES];
    struct catalog catalog;
    struct options options;
    struct text complaint; // about the options, as this rank read them

    bool is_library;      // the host program owns MPI, the signals and the environment
    struct launch launch; // as it was before MPI_Init, which may set a launcher's variables
    struct inputs inputs;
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

// Everything between MPI_Init and MPI_Finalize, collectively over `comm`. The watchdogs talk on
// `channel`, if MPI lets threads call it.
void run_job(struct run *run, MPI_Comm comm, MPI_Comm channel);

// Gives back the devices and communicators of a job that every rank has left halfway.
void run_abandon(struct run *run);

// On the reporter, after run_job.
bool run_would_pass(struct run *run);

// Writes the reports on the reporter, and returns the exit code there; 0 on other ranks.
enum exit_code run_conclude(struct run *run);

// `ddpbench report`: renders a stored run, and judges it again if asked to. Never starts MPI.
enum exit_code report_command(struct run *run);
