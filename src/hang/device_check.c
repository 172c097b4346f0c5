#include "hang/device_check.h"

static void *ask_device(void *argument)
{
    struct device_check *check = argument;
    atomic_store(&check->has_answered, check->answers(check->device));
    return NULL;
}

static void *ask_health(void *argument)
{
    struct device_check *check = argument;
    check->progress->explain(check->progress->explain_context, &check->health);
    atomic_store(&check->health_is_read, true);
    return NULL;
}

// On a thread of its own, since a dead device can block the call. If there is no device, or no
// way to ask it, it is not blamed. A rank with an error does not wait for it: Synapse kills the
// process 5 s after one.
void device_check_start(struct device_check *check, const struct rank_state *own)
{
    pthread_t thread;
    if (!check->answers || has_error(own) || pthread_create(&thread, NULL, ask_device, check) != 0)
        atomic_store(&check->has_answered, true);
    // Apart from that, since a sick neighbour can block the driver.
    if (!check->answers || !check->progress->explain || own->error.origin != ERROR_NONE ||
        pthread_create(&thread, NULL, ask_health, check) != 0)
        atomic_store(&check->health_is_read, true);
}

bool device_check_is_done(struct device_check *check)
{
    return atomic_load(&check->has_answered) && atomic_load(&check->health_is_read);
}

void device_check_finish(struct device_check *check, struct rank_state *own)
{
    own->device_is_silent = !atomic_load(&check->has_answered);
    own->device_is_faulty =
        atomic_load(&check->health_is_read) && check->health.origin == ERROR_DEVICE;
    if (own->device_is_faulty)
        PUT(own->error.message, "%s", check->health.message);
}
