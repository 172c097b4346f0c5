// The facts in words, and the list of them that goes on record.
#include "doctor/rules.h"

#include "base/sort.h"

enum { MOST_VALUES_LISTED = 8, MOST_VARIABLE_NAMES = 128 };

const char *software_name(const struct doctor *doctor, enum software_kind kind)
{
    const char *const names[SOFTWARE_COUNT] = {
        doctor->library->name,      "network plug-in",       "driver",
        doctor->vendor->driver_api, doctor->vendor->runtime, "MPI"};
    return names[kind] ? names[kind] : "";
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

static SAY_FACT(say_preloaded, machine.preloaded);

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

SAY_FACT(say_cpu_model, machine.cpu_model);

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

void list_fact(const struct doctor *doctor, const char *name, rank_words *words_of,
               const char *otherwise)
{
    struct grouping values = group_by_words(doctor, words_of);
    if (values.count == 0 && otherwise)
        record_add_inventory(doctor->record, name, otherwise, NULL, 0);
    else if (values.left_out > 0 && otherwise)
        record_add_inventory(doctor->record, name, otherwise, values.ranks, values.left_out);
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

static SAY_FACT(say_boot_id, machine.boot_id);

static void say_visibility(const struct doctor *doctor, int rank, struct text *words)
{
    const struct facts *facts = &doctor->facts[rank];
    if (facts->needs_device)
        text_add(words, "%d%s%s", facts->assignment.visible, facts->visibility[0] ? ", with " : "",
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
        text_add_item(words, ", ", "%s", interface->name);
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
        text_add_item(words, ", ", "%s %s", port->name,
                      port->is_active        ? "up"
                      : port->awaits_manager ? "in INIT"
                                             : "down");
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
        list_fact(doctor, FACTS[i].name, FACTS[i].words, FACTS[i].otherwise);
    int count;
    const char **names = variable_names(doctor, &count);
    for (int i = 0; i < count; i++)
        list_fact(ABOUT(doctor, names[i]), names[i], say_variable, NULL);
    free((void *)names);
}

static SAY_FACT(say_pml, pml);

void list_software(const struct doctor *doctor)
{
    bool has_devices = doctor->facts[0].needs_device;
    list_fact(doctor, "device", say_device_model, NULL);
    list_fact(doctor, "Open MPI's PML", say_pml, NULL);
    for (enum software_kind kind = 0; kind < SOFTWARE_COUNT; kind++) {
        bool must_exist =
            kind >= SOFTWARE_DRIVER && kind < SOFTWARE_MPI && *software_name(doctor, kind);
        list_fact(ABOUT(doctor, &kind), software_name(doctor, kind), say_version_and_path,
                  must_exist && has_devices ? "unknown" : NULL);
    }
}
