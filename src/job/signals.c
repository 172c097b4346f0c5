#include "job/signals.h"

#include "base/descriptors.h"

#include <errno.h>
#include <stdatomic.h>
#include <sys/eventfd.h>
#include <unistd.h>

// A handler can reach nothing but globals.
static atomic_int received;
static int descriptor = -1;
static struct sigaction former_on_fault;

bool signal_is_urgent(int signal_number)
{
    return signal_number == SIGTERM || signal_number == SIGINT;
}

static void note_signal(int signal_number)
{
    int saved_errno = errno;
    if (!signal_is_urgent(atomic_load(&received)))
        atomic_store(&received, signal_number);
    (void)eventfd_write(descriptor, 1); // NOLINT(bugprone-signal-handler): it is a plain write()
    errno = saved_errno;
}

bool signals_install(void)
{
    descriptor = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    struct sigaction note = {.sa_handler = note_signal, .sa_flags = SA_RESTART};
    // A closed pipe or a limit on file sizes must not kill the rank that writes the other reports.
    struct sigaction ignore = {.sa_handler = SIG_IGN};
    return descriptor >= 0 && sigaction(SIGTERM, &note, NULL) == 0 &&
           sigaction(SIGINT, &note, NULL) == 0 && sigaction(SIGUSR1, &note, NULL) == 0 &&
           sigaction(SIGPIPE, &ignore, NULL) == 0 && sigaction(SIGXFSZ, &ignore, NULL) == 0;
}

static void on_fault(int signal_number, siginfo_t *details, void *context)
{
    (void)context;
    while (descriptors_are_exhausted()) // NOLINT(bugprone-signal-handler): open() and close()
        (void)sleep(1);
    // A real fault strikes again on return.
    if (sigaction(signal_number, &former_on_fault, NULL) != 0 || details->si_code <= 0)
        (void)raise(signal_number);
}

bool signals_hold_faults(void)
{
    struct sigaction hold = {.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO | SA_ONSTACK};
    return sigaction(SIGSEGV, &hold, &former_on_fault) == 0;
}

// Neither call can fail with these arguments.
sigset_t signals_defer(void)
{
    sigset_t all, former;
    (void)sigfillset(&all);
    (void)pthread_sigmask(SIG_BLOCK, descriptor < 0 ? &all : NULL, &former);
    return former;
}

void signals_drop_write_errors(void)
{
    sigset_t raised;
    if (sigemptyset(&raised) == 0 && sigaddset(&raised, SIGPIPE) == 0 &&
        sigaddset(&raised, SIGXFSZ) == 0)
        while (sigtimedwait(&raised, NULL, &(struct timespec){0}) > 0)
            continue;
}

void signals_resume(const sigset_t *former)
{
    int saved_errno = errno;
    (void)pthread_sigmask(SIG_SETMASK, former, NULL);
    errno = saved_errno;
}

int signals_received(void)
{
    return atomic_load(&received);
}

const char *signal_name(int signal_number)
{
    return signal_number == SIGTERM ? "SIGTERM" : signal_number == SIGINT ? "SIGINT" : "SIGUSR1";
}

int signals_descriptor(void)
{
    return descriptor;
}
