// SIGTERM, SIGINT and SIGUSR1, turned into a flag. Only the program installs these handlers.
#pragma once

#include <signal.h>
#include <stdbool.h>

bool signals_install(void);

// MPI can crash when it runs out of file descriptors. Such a thread is held, for the watchdog to
// report the cause. After MPI_Init, so that MPI's own handler still gets every other fault.
bool signals_hold_faults(void);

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
