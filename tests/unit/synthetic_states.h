// A stuck job with planted faults, and the state that its watchdogs would gather.
#ifndef TESTS_SYNTHETIC_STATES_H
#define TESTS_SYNTHETIC_STATES_H

#include "hang/judge/diagnosis.h"
#include "verdicts.h"

enum { ALLOWANCE_SECONDS = 120, PROBES_ALL_UP_TO = 33 };

struct scene {
    struct record record;
    int size, width, backup;
    uint64_t chance;
    bool uses_tcp, data_uses_mpi_network;
    struct rank_state *state; // what each rank would say
    bool *is_stopped, *is_guilty;
    bool *is_apart; // by node: on the far side of a partition
    int cut[2];     // two nodes that cannot reach each other
};

// Everyone is waiting in the same allreduce.
static inline struct scene stuck_scene(struct cluster_shape shape, uint64_t seed)
{
    int size = shape.nodes * shape.width;
    struct scene scene = {.size = size,
                          .width = shape.width,
                          .backup = size - 1,
                          .chance = seed << 32,
                          .uses_tcp = seed % 2,
                          .state = NEW_ARRAY(struct rank_state, size),
                          .is_stopped = NEW_ARRAY(bool, size),
                          .is_guilty = NEW_ARRAY(bool, size),
                          .is_apart = NEW_ARRAY(bool, shape.nodes),
                          .cut = {NONE, NONE}};
    make_even_cluster(&scene.record, shape.nodes, shape.width);
    for (int rank = 0; rank < size; rank++)
        scene.state[rank] = (struct rank_state){
            .is_present = true,
            .rank = rank,
            .phase = PHASE_TEST,
            .test = TEST_BANDWIDTH,
            .subject = "allreduce float32 sum, 8 MiB",
            .activity = ACTIVITY_CALLING,
            .meetings = 50,
            .calls = 3,
            .partner = NONE,
            .quiet_s = ALLOWANCE_SECONDS - random_share(&scene.chance),
            .allowance_s = ALLOWANCE_SECONDS,
            .left_before = NONE,
        };
    return scene;
}

static inline void free_scene(struct scene *scene)
{
    record_free(&scene->record);
    free(scene->state);
    free(scene->is_stopped);
    free(scene->is_guilty);
    free(scene->is_apart);
}

static inline bool is_connected(const struct scene *scene, int rank, int other)
{
    int a = rank / scene->width, b = other / scene->width;
    bool is_cut =
        (a == scene->cut[0] && b == scene->cut[1]) || (b == scene->cut[0] && a == scene->cut[1]);
    return !is_cut && scene->is_apart[a] == scene->is_apart[b];
}

static inline void probe(struct scene *scene, struct rank_state *own, int rank)
{
    if (rank < 0 || rank >= scene->size || rank == own->rank)
        return;
    for (int i = 0; i < own->probe_count; i++)
        if (own->probes[i].rank == rank)
            return;
    bool is_reached = is_connected(scene, own->rank, rank);
    own->probes[own->probe_count++] = (struct probe){rank, is_reached && !scene->is_stopped[rank]};
    own->network_is_silent |= scene->uses_tcp && !is_reached;
    int free_at = 0;
    while (free_at < MOST_TCP_PROBES && own->tcp_probes[free_at].reach != REACH_NOT_TRIED)
        free_at++;
    if (free_at < MOST_TCP_PROBES && !own->probes[own->probe_count - 1].answered &&
        rank / scene->width != own->rank / scene->width)
        own->tcp_probes[free_at] =
            (struct tcp_probe){{own->rank, rank},
                               .is_unheard = true,
                               .reach = is_reached ? REACH_KERNEL : REACH_NOTHING};
}

static inline void probe_neighbours(struct scene *scene, struct rank_state *own)
{
    if (own->rank == 0 || own->rank == scene->backup)
        probe(scene, own, scene->backup - own->rank);
    probe(scene, own, own->partner);
    for (int other = 0; scene->size <= PROBES_ALL_UP_TO && other < scene->size; other++)
        probe(scene, own, other);
    for (int distance = 1; distance < scene->size; distance *= 2) {
        probe(scene, own, (own->rank + distance) % scene->size);
        probe(scene, own, (own->rank + scene->size - distance) % scene->size);
        probe(scene, own, own->rank ^ distance);
    }
}

// Marks the ranks that a recorder's request reaches. The caller frees the array.
static inline bool *summon(const struct scene *scene, int recorder)
{
    bool *is_reached = NEW_ARRAY(bool, scene->size);
    int *queue = NEW_ARRAY(int, scene->size), count = 0;
    is_reached[queue[count++] = recorder] = true;
    for (int at = 0; at < count; at++) {
        const struct rank_state *own = &scene->state[queue[at]];
        for (int i = 0; i < own->probe_count; i++)
            if (own->probes[i].answered && !is_reached[own->probes[i].rank])
                is_reached[queue[count++] = own->probes[i].rank] = true;
    }
    free(queue);
    return is_reached;
}

// Rank 0 judges, or else the backup. Any other judge has only its own state.
static inline void exchange_with_peers(struct scene *scene)
{
    int judge = scene->is_stopped[0] && !scene->is_stopped[scene->backup] ? scene->backup : 0;
    while (scene->is_stopped[judge])
        judge++;
    bool is_recorder = judge == 0 || judge == scene->backup;
    for (int rank = 0; rank < scene->size; rank++)
        probe_neighbours(scene, &scene->state[rank]);
    bool *is_reached = summon(scene, judge);
    for (int rank = 0; rank < scene->size; rank++)
        if (rank != judge && !(is_recorder && is_reached[rank]))
            scene->state[rank] = (struct rank_state){0};
    free(is_reached);
    diagnose_stop(&scene->record, &(struct job_state){judge, scene->size, true,
                                                      scene->data_uses_mpi_network, scene->state});
    assert_true(scene->record.finding_count > 0);
}

#endif
