// The facts in words, and the list of them that goes on record.
#include "doctor/topics.h"

#include "base/alloc.h"
#include "base/sort.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_VALUES_LISTED = 8, MOST_VARIABLE_NAMES = 128 };

const char *software_name(const struct doctor *doctor, enum software_kind kind)
{
    static const char *const NAMES[SOFTWARE_COUNT] = {
        "NCCL", "network plug-in", "driver", "CUDA driver library", "CUDA runtime", "MPI"};
    return kind == SOFTWARE_LIBRARY && doctor->library == LIBRARY_HCCL ? "HCCL" : NAMES[kind];
}

static const struct software *software_of(const struct doctor *doctor, int rank)
{
    return &doctor->facts[rank].software[*(const enum software_kind *)doctor->subject];
}

void say_version(const struct doctor *doctor, int rank, struct text *words)
{
    text_add(words, "%s", software_of(doctor, rank)->version);
}

void say_version_and_path(const struct doctor *doctor, int rank, struct text *words)
{
    say_version(doctor, rank, words);
    if (words->length > 0 && software_of(doctor, rank)->path[0])
        text_add(words, " from %s", software_of(doctor, rank)->path);
}

void say_variable(const struct doctor *doctor, int rank, struct text *words)
{
    struct variable variable =
        variables_find(&doctor_machine(doctor, rank)->variables, doctor->subject);
    if (!variable.name)
        return;
    text_add(words, "%s%s",
             variable.is_withheld ? "a value that is not shown"
             : *variable.value    ? variable.value
                                  : "empty",
             variable.is_from_file ? ", from a configuration file" : "");
}

static void say_preloaded(const struct doctor *doctor, int rank, struct text *words)
{
    text_add(words, "%s", doctor_machine(doctor, rank)->preloaded);
}

void say_device_model(const struct doctor *doctor, int rank, struct text *words)
{
    // A device that could not be opened may not have told its full name.
    if (!doctor->facts[rank].obstacle.cause[0])
        text_add(words, "%s", doctor->facts[rank].device.name);
}

void say_node_devices(const struct doctor *doctor, int rank, struct text *words)
{
    if (doctor_machine(doctor, rank)->node_devices > 0)
        text_add(words, "%d", doctor_machine(doctor, rank)->node_devices);
}

void say_cpu_model(const struct doctor *doctor, int rank, struct text *words)
{
    text_add(words, "%s", doctor_machine(doctor, rank)->cpu_model);
}

const char **variable_names(const struct doctor *doctor, int *count)
{
    const char **names = NEW_ARRAY(const char *, MOST_VARIABLE_NAMES);
    *count = 0;
    for (int rank = 0; rank < doctor->record->rank_count; rank++) {
        struct variable variable;
        for (int at = 0;
             *count < MOST_VARIABLE_NAMES &&
             variables_next(&doctor_machine(doctor, rank)->variables, &at, &variable);) {
            if (bsearch((const void *)&variable.name, (const void *)names, (size_t)*count,
                        sizeof *names, by_string))
                continue;
            names[(*count)++] = variable.name;
            qsort((void *)names, (size_t)*count, sizeof *names, by_string);
        }
    }
    return names;
}

static void list_silent_ranks(const struct doctor *doctor, const char *name, rank_words *words_of,
                              const char *value)
{
    int *ranks = NEW_ARRAY(int, doctor->record->rank_count), count = 0;
    for (int rank = 0; rank < doctor->record->rank_count; rank++) {
        struct text words = {0};
        words_of(doctor, rank, &words);
        if (words.length == 0)
            ranks[count++] = rank;
        text_free(&words);
    }
    if (count > 0)
        record_add_inventory(doctor->record, name, value, ranks, count);
    free(ranks);
}

// Where a fact could not be read it is listed as `otherwise`, or left out if that is NULL.
static void list(const struct doctor *doctor, const char *name, rank_words *words_of,
                 const char *otherwise)
{
    struct grouping values = group_by_words(doctor, words_of);
    if (values.count == 0 && otherwise)
        record_add_inventory(doctor->record, name, otherwise, NULL, 0);
    else if (otherwise)
        list_silent_ranks(doctor, name, words_of, otherwise);
    bool are_many = values.count > MOST_VALUES_LISTED;
    for (int i = are_many ? values.count - 1 : 0; i < values.count; i++) {
        const struct group *group = &values.groups[i];
        struct text words = {0};
        words_of(doctor, group->ranks[0], &words);
        if (are_many)
            text_add(&words, ", one of %d values", values.count);
        record_add_inventory(doctor->record, name, words.chars, group->ranks, group->count);
        text_free(&words);
    }
    grouping_free(&values);
}

static void say_boot_id(const struct doctor *doctor, int rank, struct text *words)
{
    text_add(words, "%s", doctor_machine(doctor, rank)->boot_id);
}

static void say_visibility(const struct doctor *doctor, int rank, struct text *words)
{
    const struct facts *facts = &doctor->facts[rank];
    if (facts->needs_device)
        text_add(words, "%d%s%s", facts->seat.visible, facts->visibility[0] ? ", with " : "",
                 facts->visibility);
}

static void say_affinity(const struct doctor *doctor, int rank, struct text *words)
{
    const struct affinity *affinity = &doctor_machine(doctor, rank)->affinity;
    if (affinity->cpus > 0)
        text_add(words, "CPU%s %s, of %d", plural(affinity->cpus), affinity->list,
                 affinity->online_cpus);
}

static void say_shm(const struct doctor *doctor, int rank, struct text *words)
{
    const struct machine *machine = doctor_machine(doctor, rank);
    if (machine->shm != SHM_UNKNOWN)
        text_add(words, "%s",
                 machine->shm == SHM_UNUSABLE       ? "unusable"
                 : machine->shm_bytes == UINT64_MAX ? "unlimited"
                                                    : label_bytes(machine->shm_bytes).chars);
}

static void say_memlock(const struct doctor *doctor, int rank, struct text *words)
{
    const struct machine *machine = doctor_machine(doctor, rank);
    if (machine->memlock != LIMIT_UNKNOWN)
        text_add(words, "%s",
                 machine->memlock == LIMIT_NONE ? "unlimited"
                                                : label_bytes(machine->memlock_bytes).chars);
}

static void say_interfaces(const struct doctor *doctor, int rank, struct text *words)
{
    const struct machine *machine = doctor_machine(doctor, rank);
    for (int i = 0; i < machine->interface_count; i++) {
        const struct interface *interface = &machine->interfaces[i];
        text_add(words, "%s%s", i ? ", " : "", interface->name);
        if (interface->mbit_s > 0)
            text_add(words, " at %g Gb/s", interface->mbit_s / 1e3);
        if (interface->is_for_library)
            text_add(words, " for %s", software_name(doctor, SOFTWARE_LIBRARY));
    }
}

static void say_ports(const struct doctor *doctor, int rank, struct text *words)
{
    const struct machine *machine = doctor_machine(doctor, rank);
    if (machine->knows_ports && machine->port_count == 0)
        text_add(words, "none");
    for (int i = 0; i < machine->port_count; i++) {
        const struct port *port = &machine->ports[i];
        text_add(words, "%s%s %s", i ? ", " : "", port->name, port->is_active ? "up" : "down");
        if (port->is_active && port->gbit_s > 0)
            text_add(words, " at %g Gb/s", port->gbit_s);
    }
}

void list_machines(const struct doctor *doctor)
{
    static const struct {
        const char *name;
        rank_words *words;
        const char *otherwise;
    } FACTS[] = {
        {"boot id", say_boot_id, "unknown"},
        {"processor", say_cpu_model, "unknown"},
        {"affinity", say_affinity, "unknown"},
        {"/dev/shm", say_shm, "unknown"},
        {"locked memory", say_memlock, "unknown"},
        {"interfaces", say_interfaces, "unknown"},
        {"RDMA ports", say_ports, "unknown"},
        {"preloaded", say_preloaded, "nothing"},
        {"devices in the node", say_node_devices, NULL},
        {"devices visible", say_visibility, NULL},
    };
    for (size_t i = 0; i < COUNT_OF(FACTS); i++)
        list(doctor, FACTS[i].name, FACTS[i].words, FACTS[i].otherwise);
    int count;
    const char **names = variable_names(doctor, &count);
    for (int i = 0; i < count; i++) {
        struct doctor about = doctor_about(doctor, names[i]);
        list(&about, names[i], say_variable, NULL);
    }
    free((void *)names);
}

static void say_health(const struct doctor *doctor, int rank, struct text *words)
{
    const struct health *health = &doctor->facts[rank].health;
    const struct {
        const char *name;
        int64_t value;
    } figures[] = {{"PCIe lanes", health->lanes},
                   {"NVLinks", health->nvlinks},
                   {"uncorrected ECC errors", health->uncorrected_errors}};
    for (size_t i = 0; health->is_read && i < COUNT_OF(figures); i++)
        text_add(words, "%s%s %s", i ? ", " : "", figures[i].name,
                 figures[i].value == NONE ? "unknown" : label_count(figures[i].value).chars);
}

static void say_nvml_failure(const struct doctor *doctor, int rank, struct text *words)
{
    const struct facts *facts = &doctor->facts[rank];
    const bool *is_after_tests = doctor->subject;
    const char *failure = *is_after_tests ? facts->health_after.failure : facts->health.failure;
    if (*failure)
        text_add(words, "unknown: %s", failure);
}

void list_nvml_failures(const struct doctor *doctor, bool is_after_tests)
{
    struct doctor about = doctor_about(doctor, &is_after_tests);
    list(&about, is_after_tests ? "NVML after the tests" : "NVML", say_nvml_failure, NULL);
}

static void say_pml(const struct doctor *doctor, int rank, struct text *words)
{
    text_add(words, "%s", doctor->facts[rank].pml);
}

static void say_device_ports(const struct doctor *doctor, int rank, struct text *words)
{
    const struct device_ports *ports = &doctor->facts[rank].device_ports;
    if (ports->count > 0)
        text_add(words, "%d of %d up", ports->active, ports->count);
}

void list_software(const struct doctor *doctor)
{
    bool has_devices = doctor->facts[0].needs_device;
    list(doctor, "device", say_device_model, NULL);
    list(doctor, "device health", say_health, has_devices ? "unknown" : NULL);
    list(doctor, "device ports", say_device_ports,
         doctor->library == LIBRARY_HCCL ? "unknown" : NULL);
    list(doctor, "Open MPI's PML", say_pml, NULL);
    for (enum software_kind kind = 0; kind < SOFTWARE_COUNT; kind++) {
        struct doctor about = doctor_about(doctor, &kind);
        bool is_cudas = kind == SOFTWARE_DRIVER_API || kind == SOFTWARE_RUNTIME;
        bool must_exist = kind == SOFTWARE_DRIVER || (is_cudas && doctor->library != LIBRARY_HCCL);
        list(&about, software_name(doctor, kind), say_version_and_path,
             must_exist && has_devices ? "unknown" : NULL);
    }
}

static void say_network(const struct doctor *doctor, int rank, struct text *words)
{
    text_add(words, "%s", doctor->facts[rank].nccl.network);
}

void list_network(const struct doctor *doctor)
{
    if (doctor->is_alone)
        return;
    list(doctor, "network", say_network, "unknown");
    struct grouping networks = group_by_words(doctor, say_network);
    struct text all = {0};
    for (int i = networks.count - 1; i >= 0; i--)
        text_add(&all, "%s%s", all.length ? " and " : "",
                 doctor->facts[networks.groups[i].ranks[0]].nccl.network);
    if (all.length == 0 && doctor->record->nodes > 1)
        text_add(&all, "an unknown network");
    PUT(doctor->record->network, "%s", text_chars(&all));
    text_free(&all);
    grouping_free(&networks);
}

static void say_paths(const struct doctor *doctor, int rank, struct text *words)
{
    nccl_log_name_paths(doctor->facts[rank].nccl.paths, words);
}

void list_paths(const struct doctor *doctor)
{
    list(doctor, "NCCL connected by", say_paths, NULL);
}
