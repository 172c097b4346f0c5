#include "engine/nic.h"

#include "core/fault.h"
#include "core/settings.h"
#include "core/support.h"
#include "engine/shared.h"

#include <stdlib.h>
#include <unistd.h>

enum { OVERLAP_DIVISOR = 4 };

// A rank's meter is one word, so that its partner reads it without a lock. While the rank is idle
// it holds the total time spent busy. While it is busy it holds that total minus the present time,
// which is constant and negative.
struct shared_nic {
    atomic_uint attached;
    _Atomic int64_t meters[2];
};

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static struct shared_nic *_Atomic nic;
static int side;
static int uses;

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

void nic_attach(const char *host)
{
    int self = sim_settings()->world_rank;
    int partner = sim_nic_partner();
    sim_lock(&mutex);
    if (partner >= 0 && !nic) {
        side = self > partner;
        char name[SHARED_NAME_SIZE];
        shared_name(sim_hash(job_key() + (uint64_t)(side ? partner : self), host), name);
        nic = shared_map(name, sizeof *nic, true);
        if (atomic_fetch_or(&nic->attached, 1U << side) & 1U << !side)
            shared_unlink(name);
    }
    sim_unlock(&mutex);
}

bool nic_is_shared(void)
{
    return nic != NULL;
}

static uint64_t partner_busy_ns(void)
{
    int64_t meter = nic->meters[!side];
    return (uint64_t)(meter < 0 ? meter + (int64_t)sim_now_ns() : meter);
}

struct nic_use nic_begin(bool shared)
{
    if (!shared)
        return (struct nic_use){.active = false};
    sim_lock(&mutex);
    uint64_t now_ns = sim_now_ns();
    if (uses++ == 0)
        nic->meters[side] -= (int64_t)now_ns;
    sim_unlock(&mutex);
    return (struct nic_use){true, now_ns, partner_busy_ns()};
}

bool nic_contended(const struct nic_use *use)
{
    if (!use->active)
        return false;
    int64_t overlap_ns = (int64_t)(partner_busy_ns() - use->partner_busy_ns);
    return overlap_ns * OVERLAP_DIVISOR > (int64_t)(sim_now_ns() - use->start_ns);
}

void nic_end(struct nic_use *use)
{
    if (!use->active)
        return;
    use->active = false;
    sim_lock(&mutex);
    if (--uses == 0)
        nic->meters[side] += (int64_t)sim_now_ns();
    sim_unlock(&mutex);
}
