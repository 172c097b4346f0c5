// Waiting inside a team, and everything that cuts a wait short.
#include "core/support.h"
#include "engine/team.h"

// A thread can sleep on one word only, so it wakes this often to see whether the team has halted.
enum { HALT_CHECK_NS = 50000000 };

void error_cell_set(struct error_cell *cell, int code, const char *text)
{
    if (atomic_exchange(&cell->claimed, true))
        return;
    sim_format(cell->text, sizeof cell->text, "%s", text);
    cell->code = code;
}

const struct error_cell *team_error(const struct team *team)
{
    if (team->local_error.code)
        return &team->local_error;
    return team->board->error.code ? &team->board->error : NULL;
}

void team_abort(struct team *team)
{
    sim_futex_advance(&team->aborted);
}

bool team_halted(const struct team *team)
{
    return team->aborted || team_error(team) || sim_device_error(team->device) ||
           sim_device_frozen(team->device);
}

void team_park(struct team *team)
{
    while (!team->aborted && !sim_device_error(team->device))
        sim_futex_wait(&team->aborted, 0, sim_now_ns() + HALT_CHECK_NS);
}

bool team_nap(const struct team *team, atomic_uint *word, unsigned seen, uint64_t deadline_ns)
{
    if (team_halted(team))
        return false;
    sim_futex_wait(word, seen, sim_min(deadline_ns, sim_now_ns() + HALT_CHECK_NS));
    return true;
}

bool team_await(const struct team *team, atomic_uint *word, unsigned value)
{
    for (unsigned seen = *word; seen != value; seen = *word)
        if (!team_nap(team, word, seen, SIM_NEVER))
            return false;
    return true;
}

bool team_sleep_until(struct team *team, uint64_t deadline_ns)
{
    while (sim_now_ns() < deadline_ns)
        if (!team_nap(team, &team->aborted, 0, deadline_ns))
            return false;
    return true;
}

bool team_barrier(const struct team *team)
{
    struct board *board = team->board;
    if (team_halted(team))
        return false;
    unsigned passed = board->barriers_passed;
    if (atomic_fetch_add(&board->arrived, 1) + 1 < team->size)
        return team_await(team, &board->barriers_passed, passed + 1);
    board->arrived = 0;
    sim_futex_advance(&board->barriers_passed);
    return true;
}
