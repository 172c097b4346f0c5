#include "job/signals.h"

#include "base/alloc.h"
#include "base/descriptors.h"

#include <errno.h>
#include <execinfo.h>
#include <stdatomic.h>
#include <sys/eventfd.h>
#include <unistd.h>

static const struct {
    int number;
    const char *name;
} SIGNALS[] = {{SIGSEGV, "SIGSEGV"}, {SIGBUS, "SIGBUS"},  {SIGABRT, "SIGABRT"},
               {SIGFPE, "SIGFPE"},   {SIGILL, "SIGILL"},  {SIGTERM, "SIGTERM"},
               {SIGINT, "SIGINT"},   {SIGUSR1, "SIGUSR1"}};
enum { CRASHES = 5 }; // the first of them

// A handler can reach nothing but globals.
static atomic_int received;
static int descriptor = -1;
static struct {
    struct sigaction former[NSIG];
    void (*tell)(void *context, const char *signal);
    void *context;
    atomic_bool are_held;
} crashes;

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

// NOLINTBEGIN(bugprone-signal-handler): these make only plain system calls
static void on_crash(int signal_number, siginfo_t *details, void *context)
{
    enum { MOST_FRAMES = 48, HOLD_SECONDS = 60 };
    (void)context;
    while (descriptors_are_exhausted())
        (void)sleep(1);
    // After an urgent signal, the job is ending anyway.
    if (atomic_load(&crashes.are_held) && !signal_is_urgent(atomic_load(&received))) {
        void *frames[MOST_FRAMES];
        int depth = backtrace(frames, MOST_FRAMES);
        crashes.tell(crashes.context, signal_name(signal_number));
        backtrace_symbols_fd(frames, depth, STDERR_FILENO);
        for (int held = 0; held < HOLD_SECONDS; held++)
            (void)sleep(1);
    }
    // A real fault strikes again on return.
    if (sigaction(signal_number, &crashes.former[signal_number], NULL) != 0 ||
        details->si_code <= 0)
        (void)raise(signal_number);
}
// NOLINTEND(bugprone-signal-handler)

bool signals_hold_crashes(void (*tell)(void *context, const char *signal), void *context)
{
    void *frame;
    (void)backtrace(&frame, 1); // the first call loads a library, which a handler must not
    crashes.tell = tell;
    crashes.context = context;
    atomic_store(&crashes.are_held, true);
    struct sigaction hold = {.sa_sigaction = on_crash, .sa_flags = SA_SIGINFO | SA_ONSTACK};
    bool ok = true;
    for (int i = 0; i < CRASHES; i++)
        ok &= sigaction(SIGNALS[i].number, &hold, &crashes.former[SIGNALS[i].number]) == 0;
    return ok;
}

void signals_release_crashes(void)
{
    atomic_store(&crashes.are_held, false);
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
    size_t i = 0;
    while (i + 1 < COUNT_OF(SIGNALS) && SIGNALS[i].number != signal_number)
        i++;
    return SIGNALS[i].name;
}

int signals_descriptor(void)
{
    return descriptor;
}
