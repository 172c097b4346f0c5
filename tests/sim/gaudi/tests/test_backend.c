// The product's back end on the simulator, in the corners that a small job never reaches.
#include "gaudi/tests/harness.h"
#include "vendor/gaudi/gaudi.h"

#include <stdlib.h>
#include <string.h>

// All that the back end asks of MPI, for the ranks of a scenario.
int MPI_Comm_rank(MPI_Comm comm, int *own)
{
    (void)comm;
    *own = rank;
    return MPI_SUCCESS;
}

int MPI_Comm_size(MPI_Comm comm, int *size)
{
    (void)comm;
    *size = rank_count();
    return MPI_SUCCESS;
}

// Its only message is the id, from the first of two ranks to the second.
int MPI_Isend(const void *buffer, int count, MPI_Datatype type, int to, int tag, MPI_Comm comm,
              MPI_Request *request)
{
    (void)to;
    return MPI_Irecv((void *)buffer, count, type, rank, tag, comm, request);
}

int MPI_Irecv(void *buffer, int count, MPI_Datatype type, int from, int tag, MPI_Comm comm,
              MPI_Request *request)
{
    (void)tag, (void)comm;
    CHECK(type == MPI_BYTE && rank_count() == 2);
    share_bytes_of(from, buffer, (size_t)count);
    *request = MPI_REQUEST_NULL;
    return MPI_SUCCESS;
}

int MPI_Testall(int count, MPI_Request requests[], int *done, MPI_Status statuses[])
{
    (void)count, (void)requests, (void)statuses;
    *done = 1;
    return MPI_SUCCESS;
}

int MPI_Barrier(MPI_Comm comm)
{
    (void)comm;
    meet_ranks();
    return MPI_SUCCESS;
}

static struct error error;
static struct memory *memory;

#define WORKS(call) ((call) ? (void)0 : fail_check(__FILE__, __LINE__, error.message))

// Like a program that calls libddpbench, the test has the device first, and so can look into it.
static void open_memory(void)
{
    open_gaudi();
    struct device_survey survey = {0};
    const struct memory_ops *ops = gaudi_memory(&survey);
    CHECK(ops);
    memory = ops->open(0, &error);
    WORKS(memory);
}

static struct pattern_tally checked(const struct pattern_region *region)
{
    WORKS(memory->ops->check(memory, region) && memory->ops->fetch(memory, NULL, 0));
    return memory->fetched->tally;
}

static void spoil(const struct pattern_region *region, uint64_t slot, uint64_t element)
{
    char *at = (char *)region->base + slot * region->stride + element * sizeof(uint32_t);
    struct pattern pattern = region->pattern;
    pattern.call += slot;
    uint64_t right = pattern_element(&pattern, region->first + element);
    WORKS(memory->ops->fetch(memory, at, sizeof(uint32_t)));
    EQUAL(memory->fetched->element, right);
    upload(at, &(uint32_t){(uint32_t)right ^ 1}, sizeof(uint32_t));
}

// The scenario gives the slots and the elements of each.
static void staging_finds_every_error(void)
{
    open_memory();
    uint32_t slots = (uint32_t)scenario->expected[0];
    uint64_t count = (uint64_t)scenario->expected[1], stride = (count + 3) * sizeof(uint32_t);
    struct pattern_region region = {.pattern = pattern_copy(7, 40, DTYPE_UINT32, 1),
                                    .base = device_buffer(slots * stride),
                                    .stride = stride,
                                    .first = 5,
                                    .count = count,
                                    .slots = slots};
    EQUAL(checked(&region).wrong > count * slots / 2, true);
    WORKS(memory->ops->fill(memory, &region));
    EQUAL(checked(&region).wrong, 0);

    const uint64_t places[] = {slots * count - 1, slots * count * 3 / 4, count - 1, 0};
    for (size_t i = 0; i < SIM_LENGTH(places); i++) {
        spoil(&region, places[i] / count, places[i] % count);
        struct pattern_tally tally = checked(&region);
        EQUAL(tally.wrong, i + 1);
        EQUAL(tally.first, places[i]);
    }
    uint32_t gap[3];
    download(gap, (char *)region.base + count * sizeof(uint32_t), sizeof gap);
    OK(gap[0] | gap[1] | gap[2]);
}

static void staging_keeps_every_small_check(void)
{
    enum { CHECKS = 3 * STAGING_MOST_PIECES };
    open_memory();
    struct pattern_region region = {
        .pattern = pattern_poison(DTYPE_FLOAT32), .base = device_buffer(4), .count = 1, .slots = 1};
    for (int i = 1; i < CHECKS; i++)
        WORKS(memory->ops->check(memory, &region));
    EQUAL(checked(&region).wrong, CHECKS);
    WORKS(memory->ops->fill(memory, &region));
    EQUAL(checked(&region).wrong, 0);
}

// The lone message at the start puts the limit of a group in the middle of a step.
static void a_long_exchange_is_cut_between_steps(void)
{
    enum { STEPS = 700, MESSAGES = 1 + 2 * STEPS };
    open_memory();
    struct transport *transport = hccl_transport.open(memory, &error);
    WORKS(transport);
    struct comm *comm =
        hccl_transport.connect(transport, MPI_COMM_WORLD, PURPOSE_WORLD, &(struct method){0});
    WORKS(comm);
    static struct message messages[MESSAGES];
    static int32_t values[MESSAGES];
    int32_t *buffer = device_buffer(sizeof values);
    for (int i = 0; i < MESSAGES; i++) {
        values[i] = 10000 * rank + i;
        messages[i] = (struct message){i % 2 == 1, rank, buffer + i};
    }
    messages[0] = (struct message){rank == 0, !rank, buffer};
    upload(buffer, values, sizeof values);
    WORKS(hccl_transport.exchange(comm, &(struct call){.count = 1, .dtype = DTYPE_INT32}, messages,
                                  MESSAGES));
    OK(synStreamSynchronize(memory->stream));
    download(values, buffer, sizeof values);
    EQUAL(values[0], 0);
    for (int i = 2; i < MESSAGES; i += 2)
        EQUAL(values[i], 10000 * rank + i - 1);
    WORKS(hccl_transport.disconnect(comm) && hccl_transport.close(transport));
}

static void the_callers_device_is_used_and_kept(void)
{
    open_memory();
    char bus_id[32];
    OK(synDeviceGetPCIBusId(bus_id, sizeof bus_id, device));
    struct device_survey survey = {0};
    gaudi_survey(&survey);
    EQUAL(survey.count, 1);
    CHECK(survey.has_current);
    OK(strcmp(survey.devices[0].bus_id, bus_id));
    WORKS(memory->ops->close(memory));
    OK(synStreamDestroy(stream));
    OK(synDeviceRelease(device));
}

static void synapse_is_left_as_it_was_found(void)
{
    bool was_started = scenario->expected[0];
    if (was_started)
        OK(synInitialize());
    for (int run = 0; run < 2; run++) {
        struct device_survey survey = {0};
        const struct memory_ops *ops = gaudi_memory(&survey);
        ops->survey(&survey);
        EQUAL(survey.count, 8);
        memory = ops->open(6, &error);
        WORKS(memory && ops->answers(memory) && ops->close(memory));
        uint32_t count;
        EQUAL(synDeviceGetCount(&count), was_started ? synSuccess : synUninitialized);
    }
}

static void lists_of_visible_modules(void)
{
    static const struct {
        const char *list, *modules, *complaint;
    } cases[] = {
        {"2,3", "23", ""},
        {"7, 0 ,4", "704", ""},
        {"1,1", "11", ""},
        {"", "", "leaves no Gaudi"},
        {"0,8", "", "module 8, which is not there"},
        {"4294967296", "", "module 4294967296"},
        {"0,", "", "not a list"},
        {"0,,1", "", "not a list"},
        {"0-3", "", "not a list"},
        {"-1", "", "not a list"},
        {"all", "", "not a list"},
    };
    for (size_t i = 0; i < SIM_LENGTH(cases); i++) {
        OK(setenv("HABANA_VISIBLE_MODULES", cases[i].list, 1));
        struct device_survey survey = {0};
        gaudi_survey(&survey);
        CHECK(survey.is_installed && strstr(survey.obstacle.cause, cases[i].complaint));
        EQUAL(survey.count, strlen(cases[i].modules));
        for (int k = 0; k < survey.count; k++)
            EQUAL(survey.devices[k].index, cases[i].modules[k] - '0');
    }
}

enum { HALF_COUNT = STAGING_HALF_BYTES / sizeof(uint32_t) };

// The delay lets the host run ahead of the copies, as far as it dares.
#define LATE_COPIES "delay:in=synMemCopyAsyncMultiple,us=20000"

static const struct scenario scenarios[] = {
    {"many small slots", staging_finds_every_error, .expected = {1000, 3}},
    {"slots that fill the staging", staging_finds_every_error, .fault = LATE_COPIES,
     .expected = {7, HALF_COUNT / 3 - 99}},
    {"slots larger than a half of it", staging_finds_every_error, .fault = LATE_COPIES,
     .expected = {2, HALF_COUNT + HALF_COUNT / 2 + 1}},
    {"staging keeps every small check", staging_keeps_every_small_check, .ranks = 1},
    {"a long exchange is cut between steps", a_long_exchange_is_cut_between_steps, .ranks = 2},
    {"the caller's device is used and kept", the_callers_device_is_used_and_kept, .ranks = 1},
    {"Synapse is stopped again", synapse_is_left_as_it_was_found, .expected = {false}},
    {"the caller's Synapse is left running", synapse_is_left_as_it_was_found, .expected = {true}},
    {"lists of visible modules", lists_of_visible_modules, .ranks = 1},
};

const struct suite backend_suite = {"backend", scenarios, SIM_LENGTH(scenarios)};
