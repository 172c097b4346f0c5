// SIGTERM, SIGINT and SIGUSR1, turned into a flag. Only the program installs these handlers.
#pragma once

#include <signal.h>
#include <stdbool.h>

bool signals_install(void);

// A thread that crashes prints its backtrace, calls `tell`, and is held while the job is reported:
// a launcher that saw the process die would kill the rank that reports. If MPI has crashed for lack
// of file descriptors, the watchdog reports that instead. Call it after MPI_Init, which installs
// handlers of its own; those get the crash once it is released, or if nobody ends the job.
bool signals_hold_crashes(void (*tell)(void *context, const char *signal), void *context);
void signals_release_crashes(void);

// The handlers of a program that calls the library may cut a write short, and stdio then loses the
// rest. So this thread takes no signal between these two. The program's own handlers need neither.
sigset_t signals_defer(void);
void signals_resume(const sigset_t *former);
// Between them: a write that failed must not also end the process, by SIGPIPE or SIGXFSZ.
void signals_drop_write_errors(void);

// The most urgent signal received so far, or 0.
int signals_received(void);

// SIGTERM and SIGINT are followed by SIGKILL at any moment; SIGUSR1 is a polite request.
bool signal_is_urgent(int signal_number);

const char *signal_name(int signal_number);

// Readable once a signal has arrived; -1 if no handler is installed.
int signals_descriptor(void);
