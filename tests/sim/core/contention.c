#include "core/contention.h"

#include "core/fault.h"
#include "core/settings.h"
#include "core/shared.h"
#include "core/support.h"

#include <stdlib.h>
#include <unistd.h>

enum { OVERLAP_DIVISOR = 4 };

// A rank's meter is one word, so that its partner reads it without a lock. While the rank is idle
// it holds the total time spent busy. While it is busy it holds that total minus the present time,
// which is constant and negative.
struct board {
    atomic_uint attached;
    _Atomic int64_t meters[2];
};

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static struct part {
    struct board *_Atomic board;
    int side, uses;
} parts[SIM_PARTS];

static uint64_t job_key(void)
{
    static const char *const names[] = {"PMIX_NAMESPACE", "SLURM_JOB_ID"};
    for (size_t i = 0; i < SIM_LENGTH(names); i++) {
        const char *value = getenv(names[i]);
        if (value)
            return sim_hash(0, value);
    }
    return sim_hash((uint64_t)getppid(), "");
}

void sim_part_attach(enum sim_part part, const char *host)
{
    int self = sim_settings()->world_rank;
    int partner = sim_partner(part);
    struct part *own = &parts[part];
    sim_lock(&mutex);
    if (partner >= 0 && !own->board) {
        own->side = self > partner;
        uint64_t lower = (uint64_t)(own->side ? partner : self);
        char name[SHARED_NAME_SIZE];
        sim_shared_name(sim_hash(job_key() + lower * SIM_PARTS + part, host), name);
        own->board = sim_shared_map(name, sizeof(struct board), true);
        if (atomic_fetch_or(&own->board->attached, 1U << own->side) & 1U << !own->side)
            sim_shared_unlink(name);
    }
    sim_unlock(&mutex);
}

bool sim_part_is_shared(enum sim_part part)
{
    return parts[part].board != NULL;
}

static uint64_t partner_busy_ns(const struct part *own)
{
    int64_t meter = own->board->meters[!own->side];
    return (uint64_t)(meter < 0 ? meter + (int64_t)sim_now_ns() : meter);
}

struct sim_use sim_use_begin(enum sim_part part, bool shared)
{
    if (!shared)
        return (struct sim_use){.active = false};
    struct part *own = &parts[part];
    sim_lock(&mutex);
    uint64_t now_ns = sim_now_ns();
    if (own->uses++ == 0)
        own->board->meters[own->side] -= (int64_t)now_ns;
    sim_unlock(&mutex);
    return (struct sim_use){true, part, now_ns, partner_busy_ns(own)};
}

bool sim_use_contended(const struct sim_use *use)
{
    if (!use->active)
        return false;
    int64_t overlap_ns = (int64_t)(partner_busy_ns(&parts[use->part]) - use->partner_busy_ns);
    return overlap_ns * OVERLAP_DIVISOR > (int64_t)(sim_now_ns() - use->start_ns);
}

void sim_use_end(struct sim_use *use)
{
    if (!use->active)
        return;
    use->active = false;
    struct part *own = &parts[use->part];
    sim_lock(&mutex);
    if (--own->uses == 0)
        own->board->meters[own->side] += (int64_t)sim_now_ns();
    sim_unlock(&mutex);
}
