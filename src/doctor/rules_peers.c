// What must be the same on every rank: options, settings, software and hardware.
#include "doctor/rules.h"

#include <string.h>

enum { MOST_VARIABLES_TOLD = 6 };

// If the ranks differ, says how, blames the odd ones and returns true. Frees the grouping.
static bool tell_difference(const struct doctor *doctor, struct grouping grouping, const char *what,
                            rank_words *words_of, struct new_finding *finding)
{
    bool differs = grouping.count > 1;
    if (differs) {
        text_add_item(&finding->message, " ", "The ranks differ in %s.", what);
        grouping_tell(doctor, &grouping, words_of, &finding->message);
        blame_odd_ones(doctor, &grouping, finding);
    }
    grouping_free(&grouping);
    return differs;
}

// Adds the finding if anything has been told.
static void conclude(const struct doctor *doctor, struct new_finding *finding, const char *remedy)
{
    text_add(&finding->remedy, "%s", remedy);
    if (finding->message.length > 0)
        record_add_finding(doctor->record, finding);
    finding_discard(finding);
}

static uint64_t options_key(const struct doctor *doctor, int rank)
{
    return doctor->facts[rank].options_hash | 1;
}

static void say_options(const struct doctor *doctor, int rank, struct text *words)
{
    const char *options = doctor->facts[rank].options;
    text_add(words, "%s", *options ? options : "the defaults");
}

bool check_options(const struct doctor *doctor)
{
    struct new_finding finding = finding_start(FINDING_OPTION_MISMATCH, NONE);
    bool differ =
        tell_difference(doctor, group_by_key(doctor, options_key),
                        "their options, and would not make the same calls", say_options, &finding);
    conclude(doctor, &finding, "Give every rank the same command line.");
    return !differ;
}

static uint64_t variable_key(const struct doctor *doctor, int rank)
{
    const struct variables *variables = &doctor_machine(doctor, rank)->variables;
    struct variable variable = variables_find(variables, doctor->subject);
    return variable.name ? variable.fingerprint | 2 : !variables->is_partial;
}

static void say_variable_or_unset(const struct doctor *doctor, int rank, struct text *words)
{
    say_variable(doctor, rank, words);
    if (words->length == 0)
        text_add(words, "not set");
}

void check_variables(const struct doctor *doctor)
{
    struct new_finding finding = finding_start_warning(FINDING_ENV_MISMATCH);
    text_add(&finding.remedy, "Export the settings where you launch, and forward them: mpirun");
    int count, differing = 0;
    const char **names = variable_names(doctor, &count);
    for (int i = 0; i < count; i++) {
        if (variable_may_differ(doctor->library, names[i]))
            continue;
        const struct doctor *about = ABOUT(doctor, names[i]);
        struct grouping values = group_by_key(about, variable_key);
        if (values.count > 1)
            text_add(&finding.remedy, " -x %s", names[i]);
        if (values.count > 1 && differing++ >= MOST_VARIABLES_TOLD) {
            blame_odd_ones(doctor, &values, &finding);
            text_add(&finding.message, " Also in %s.", names[i]);
            grouping_free(&values);
        } else {
            tell_difference(about, values, names[i], say_variable_or_unset, &finding);
        }
    }
    free((void *)names);
    text_add(&finding.remedy, " ..., or srun --export=ALL.");
    const char *file = doctor->library->settings_file;
    if (file)
        text_add(&finding.remedy, " Keep /etc/%s and ~/.%s the same on every node.", file, file);
    conclude(doctor, &finding, "");
}

static SAY_FACT(second_copy, second_copy);

// Vendors' images preload an allocator, and some sites a command logger. Neither touches MPI.
static void say_injected(const struct doctor *doctor, int rank, struct text *words)
{
    static const char HARMLESS[] = "libtcmalloc,libjemalloc,libmimalloc,libtbbmalloc,libsnoopy";
    char list[SENTENCE_BYTES], *rest = NULL;
    PUT(list, "%s", doctor_machine(doctor, rank)->preloaded);
    for (char *path = strtok_r(list, ", ", &rest); path; path = strtok_r(NULL, ", ", &rest))
        if (!name_list_selects(HARMLESS, basename(path), 0))
            text_add_item(words, ", ", "%s", path);
}

void check_preloads(const struct doctor *doctor, const char *remedy)
{
    const struct check checks[] = {
        {FINDING_PRELOAD, SEVERITY_WARN, second_copy,
         "One process holds two copies of a library, and each may be initialised.",
         "Take one of them off LD_PRELOAD and LD_LIBRARY_PATH. LD_DEBUG=files shows what loads "
         "it."},
        {FINDING_PRELOAD, SEVERITY_WARN, say_injected,
         "Libraries are injected, and can change what MPI and others do.", remedy,
         .blames = BLAME_UNLESS_ALL},
    };
    doctor_apply(doctor, checks, COUNT_OF(checks));
}

static void say_port_count(const struct doctor *doctor, int rank, struct text *words)
{
    const struct machine *machine = doctor_machine(doctor, rank);
    if (machine->knows_ports)
        text_add(words, "%d", machine->port_count);
}

static uint64_t wanted_ports_key(const struct doctor *doctor, int rank)
{
    const struct machine *machine = doctor_machine(doctor, rank);
    return machine->knows_ports ? (uint64_t)wanted_ports(doctor, rank, false) + 1 : 0;
}

// An adapter more or less is of no account if the settings keep the library off it.
static bool wanted_ports_differ(const struct doctor *doctor)
{
    struct grouping counts = group_by_key(doctor, wanted_ports_key);
    bool differ = doctor->record->nodes > 1 && counts.count > 1;
    grouping_free(&counts);
    return differ;
}

void check_hardware(const struct doctor *doctor)
{
    bool has_devices = doctor->facts[0].needs_device;
    const struct {
        const char *what;
        rank_words *words;
        bool matters;
    } aspects[] = {
        {"their device", say_device_model, has_devices},
        {"the number of devices in their node", say_node_devices, has_devices},
        {"the number of RDMA ports in their node", say_port_count, wanted_ports_differ(doctor)},
        {"their processor", say_cpu_model, !has_devices},
    };
    struct new_finding finding = finding_start_warning(FINDING_HARDWARE_MISMATCH);
    for (size_t i = 0; i < COUNT_OF(aspects); i++)
        if (aspects[i].matters)
            tell_difference(doctor, group_by_words(doctor, aspects[i].words), aspects[i].what,
                            aspects[i].words, &finding);
    conclude(doctor, &finding,
             "The slowest sets the pace, so test like nodes together (srun --constraint, or "
             "--exclude). If a part has gone missing, look in lspci and dmesg on that node.");
}

static bool tell_versions(const struct doctor *doctor, enum software_kind kind,
                          struct new_finding *finding)
{
    const struct doctor *about = ABOUT(doctor, &kind);
    char what[2 * NAME_BYTES];
    PUT(what, "their %s", software_name(doctor, kind));
    return tell_difference(about, group_by_words(about, say_version), what, say_version_and_path,
                           finding);
}

static uint64_t plugin_build_key(const struct doctor *doctor, int rank)
{
    return doctor->facts[rank].plugin_build;
}

// One build under two names is the same plug-in, and two builds of one version may well work
// together. True if the versions differ.
static bool tell_plugins(const struct doctor *doctor, struct new_finding *fatal,
                         struct new_finding *doubtful)
{
    struct grouping builds = group_by_key(doctor, plugin_build_key);
    bool is_one_build = builds.count == 1 && builds.groups[0].count == doctor->record->rank_count;
    if (!is_one_build && tell_versions(doctor, SOFTWARE_PLUGIN, fatal)) {
        grouping_free(&builds);
        return true;
    }
    tell_difference(ABOUT(doctor, &(enum software_kind){SOFTWARE_PLUGIN}), builds,
                    "the build of their network plug-in", say_version_and_path, doubtful);
    return false;
}

bool check_versions(const struct doctor *doctor)
{
    static const char REMEDY[] =
        "Install the same version on every node. If the paths differ, forward the search path: "
        "mpirun -x LD_LIBRARY_PATH ...";
    struct new_finding fatal = finding_start(FINDING_VERSION_MISMATCH, NONE);
    struct new_finding doubtful = finding_start_warning(FINDING_VERSION_MISMATCH);
    bool is_fatal = doctor->library->needs_one_version;
    bool must_stop =
        tell_versions(doctor, SOFTWARE_LIBRARY, is_fatal ? &fatal : &doubtful) && is_fatal;
    must_stop |= tell_plugins(doctor, &fatal, &doubtful);
    for (int kind = SOFTWARE_DRIVER; kind < SOFTWARE_COUNT; kind++)
        tell_versions(doctor, kind, &doubtful);
    conclude(doctor, &fatal, REMEDY);
    conclude(doctor, &doubtful, REMEDY);
    return !must_stop || record_waives(doctor->record, FINDING_VERSION_MISMATCH);
}
