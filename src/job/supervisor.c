#include "job/supervisor.h"

#include "base/alloc.h"
#include "base/text.h"
#include "job/launcher.h"
#include "job/signals.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

static const char PID_VARIABLE[] = "DDPBENCH_SUPERVISOR";
// It carries the exit code, needs no file descriptor, and harms no process that has since got the
// supervisor's id.
enum { VERDICT_SIGNAL = SIGURG };
static const int SIGNALS[] = {VERDICT_SIGNAL, SIGCHLD, SIGALRM, SIGTERM,
                              SIGINT,         SIGUSR1, SIGTSTP, SIGCONT};

struct supervisor {
    pid_t mpirun;
    int signals, notices; // descriptors
    enum exit_code verdict;
    int interrupted_by; // a signal, or 0
};

// Nothing can be done about a signal that is not delivered.
static void take_signal(struct supervisor *supervisor, const struct signalfd_siginfo *received)
{
    int number = (int)received->ssi_signo;
    if (signal_is_urgent(number))
        supervisor->interrupted_by = number;
    if (number == VERDICT_SIGNAL && received->ssi_code == SI_QUEUE && !supervisor->verdict)
        supervisor->verdict = (enum exit_code)received->ssi_int;
    // At a second signal mpirun drops the ranks' output. timeout(1) sends two, and a scheduler
    // signals mpirun too, so only the terminal's are passed on at once.
    else if (signal_is_urgent(number) && received->ssi_code != SI_KERNEL)
        (void)alarm(1);
    else if (number != VERDICT_SIGNAL && number != SIGCHLD)
        (void)kill(supervisor->mpirun, number == SIGALRM ? supervisor->interrupted_by : number);
    if (number == SIGTSTP)
        (void)raise(SIGSTOP);
}

// What mpirun says before a verdict may explain a failed launch. What it says after one only
// repeats that a rank has failed.
static void take_news(struct supervisor *supervisor)
{
    char notice[1 << 16]; // all that a pipe holds
    ssize_t length = read(supervisor->notices, notice, sizeof notice);
    struct signalfd_siginfo received;
    while (read(supervisor->signals, &received, sizeof received) > 0)
        take_signal(supervisor, &received);
    if (length > 0 && !supervisor->verdict)
        (void)!write(STDERR_FILENO, notice, (size_t)length);
}

static int supervise(struct supervisor *supervisor)
{
    struct pollfd news[] = {{supervisor->signals, POLLIN}, {supervisor->notices, POLLIN}};
    int status = 0;
    pid_t ended;
    while ((ended = waitpid(supervisor->mpirun, &status, WNOHANG)) == 0)
        if (poll(news, COUNT_OF(news), -1) > 0)
            take_news(supervisor);
    take_news(supervisor);
    return supervisor->verdict                         ? (int)supervisor->verdict
           : ended < 0                                 ? EXIT_ERROR
           : supervisor->interrupted_by && status != 0 ? EXIT_INTERRUPTED
           : WIFSIGNALED(status)                       ? 128 + WTERMSIG(status)
                                                       : WEXITSTATUS(status);
}

static bool export_number(const char *variable, int number)
{
    char value[16];
    PUT(value, "%d", number);
    return setenv(variable, value, 1) == 0;
}

bool supervisor_start(void)
{
    sigset_t taken, former;
    bool ok = sigemptyset(&taken) == 0;
    for (size_t i = 0; i < COUNT_OF(SIGNALS); i++)
        ok &= sigaddset(&taken, SIGNALS[i]) == 0;
    int notices[2];
    struct supervisor supervisor = {.signals = signalfd(-1, &taken, SFD_NONBLOCK | SFD_CLOEXEC)};
    if (!ok || supervisor.signals < 0 || pipe2(notices, O_NONBLOCK) != 0 ||
        !export_number(NOTICES_VARIABLE, notices[1]) || !export_number(PID_VARIABLE, getpid()) ||
        signal(SIGCHLD, SIG_DFL) == SIG_ERR || sigprocmask(SIG_BLOCK, &taken, &former) != 0)
        return false;
    supervisor.notices = notices[0];
    supervisor.mpirun = fork();
    if (supervisor.mpirun > 0)
        _exit(supervise(&supervisor));
    // In a group of its own, it gets a signal to ours only once. It may still write to a terminal.
    return sigprocmask(SIG_SETMASK, &former, NULL) == 0 && supervisor.mpirun == 0 &&
           setpgid(0, 0) == 0 && signal(SIGTTOU, SIG_IGN) != SIG_ERR &&
           prctl(PR_SET_PDEATHSIG, SIGTERM) == 0;
}

void supervisor_tell(enum exit_code exit_code)
{
    int pid = launch_number(PID_VARIABLE);
    if (pid > 0 && exit_code != EXIT_PASS) // if it fails, mpirun's code stands
        (void)sigqueue(pid, VERDICT_SIGNAL, (union sigval){.sival_int = (int)exit_code});
}
