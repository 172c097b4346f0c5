#include "report/evidence.h"

#include "cli/table.h"
#include "report/acceptance.h"
#include "report/peers.h"

#include <ctype.h>

enum { PEER_NODES = 3 }; // as many as it takes to show that the fault goes with the node

const char EVIDENCE_FIGURES_NOTE[] =
    "Speeds are in GB/s, compute in TFLOPS and latency in us. A link's figure is with the rank's "
    "best partner, inside its node or between nodes. Peers are the median of the ranks not at "
    "fault.";

static bool is_held_against(const struct node_run *node, enum node_verdict verdict)
{
    return verdict == NODE_REJECT ? of_any_origin(node->faults) != 0
                                  : of_any_origin(node->doubts) || node->cut_short || node->spoiled;
}

struct node_evidence node_evidence_of(const struct record *record)
{
    struct node_evidence evidence = {nodes_judge(record)};
    const struct node_judgement *judgement = &evidence.judgement;
    int index = nodes_find(judgement->nodes, judgement->count, record->shown_node);
    evidence.node = &judgement->nodes[index];
    int most = 0;
    for (int run = 0; run < judgement->run_count; run++)
        most += judgement->runs[run].count;
    evidence.runs = NEW_ARRAY(const struct node_run *, most);
    for (const struct run_nodes *run = judgement->runs;
         run < END_OF(judgement->runs, judgement->run_count); run++)
        for (const struct node_run *node = run->list; node < END_OF(run->list, run->count); node++)
            if (node->node == index)
                evidence.runs[evidence.run_count++] = node;
    for (int i = evidence.run_count; i-- > 0;)
        if (!evidence.main || is_held_against(evidence.runs[i], evidence.node->verdict))
            evidence.main = evidence.runs[i];
    return evidence;
}

void node_evidence_free(struct node_evidence *evidence)
{
    free((void *)evidence->runs);
    node_judgement_free(&evidence->judgement);
}

void evidence_name_place(struct text *text, const struct node_record *node)
{
    text_add(text, "%s", node->host);
    for (int i = 0; i < node->switch_count; i++)
        text_add(text, "%s%s", i ? " > " : ", under ", node->switches[i].chars);
}

// Adds nothing if there is no value.
static void add_fact(struct text *text, const char *lead, const char *value)
{
    if (*value)
        text_add(text, "%s%s", lead, value);
}

void evidence_name_run(struct text *text, const struct node_evidence *evidence,
                       const struct node_run *node)
{
    const struct record *run = node->run->record;
    text_add(text, "Run %d: ", (int)(node->run - evidence->judgement.runs) + 1);
    acceptance_name_tests(text, run);
    text_add(text, "; ");
    summary_name_scale(text, run);
    add_fact(text, "; ", run->library[0] ? run->library : run->mpi_library);
    add_fact(text, "; ", run->started);
    add_fact(text, "; Slurm job ", run->slurm_job_id);
}

void evidence_hardware(struct text *lines, const struct node_run *node)
{
    const struct record *run = node->run->record;
    for (const struct rank_record *rank = run->ranks; rank < END_OF(run->ranks, run->rank_count);
         rank++) {
        const struct device_identity *device = &rank->device;
        if (node->run->of_rank[rank->rank] != node || !(device->is_present || rank->nic.is_present))
            continue;
        struct text facts = {0};
        if (device->is_present) {
            text_add(&facts, ", %s, serial %s", device->name,
                     device->serial[0] ? device->serial : "unknown");
            add_fact(&facts, ", part ", device->part_number);
            add_fact(&facts, ", VBIOS ", device->vbios);
            add_fact(&facts, ", at ", device->bus_id);
            add_fact(&facts, ", ", device->uuid);
        }
        if (rank->nic.is_present) {
            text_add(&facts, "; NIC %s", rank->nic.name);
            add_fact(&facts, ", firmware ", rank->nic.firmware);
            if (rank->nic.gbit_s > 0)
                text_add(&facts, ", %g Gb/s", rank->nic.gbit_s);
        }
        text_make_printable(facts.chars);
        text_add(lines, "%s\t%s\n", label_device(run, rank->rank).chars, facts.chars + 2);
        text_free(&facts);
    }
}

// Of a rank, or else of the peers.
static void add_figures(struct grid *grid, const struct peers *peers, unsigned shown, int rank,
                        bool has_wrong)
{
    const struct record *run = peers->run;
    grid_words(grid, "Device", -11, rank == NONE ? "peers" : label_device(run, rank).chars);
    for (int figure = 0; figure < FIGURE_COUNT; figure++)
        if (shown >> figure & 1)
            grid_figure(grid, figure_kinds[figure].heading, 8,
                        (rank == NONE ? peers->typical : peers->of_rank[rank])[figure]);
    grid_count(grid, "Wrong", 5, rank != NONE && has_wrong ? run->ranks[rank].wrong : NONE);
    bool is_faulty = rank != NONE && run->ranks[rank].status == RANK_FAULTY;
    grid_status(grid, PAGE_ONLY, is_faulty ? TONE_BAD : TONE_NEUTRAL, is_faulty ? "faulty" : "");
}

void evidence_figures(struct grid *grid, const struct node_run *node)
{
    const struct record *run = node->run->record;
    struct peers peers = peers_of(run);
    unsigned shown = 0;
    // Wrong data that another node sent is no evidence against this one.
    bool has_wrong = node->named & FINDING_BIT(FINDING_WRONG_DATA);
    for (int rank = 0; rank < run->rank_count; rank++)
        for (int figure = 0; node->run->of_rank[rank] == node && figure < FIGURE_COUNT; figure++)
            shown |= (unsigned)(peers.of_rank[rank][figure] > 0) << figure;
    for (int rank = 0; (shown || has_wrong) && rank < run->rank_count; rank++)
        if (node->run->of_rank[rank] == node)
            add_figures(grid, &peers, shown, rank, has_wrong);
    if (shown)
        add_figures(grid, &peers, shown, NONE, has_wrong);
    peers_free(&peers);
}

static bool concerns(const struct node_run *node, const struct finding *finding)
{
    for (int k = 0; k < finding->rank_count; k++)
        if (node->run->of_rank[finding->ranks[k]] == node)
            return true;
    return finding->switch_count > 0
               ? node->slow_switches & FINDING_BIT(finding->id)
               : finding->rank_count == 0 && finding->severity == SEVERITY_FAIL;
}

void evidence_findings(struct text *out, const struct node_run *node,
                       void (*show)(struct text *, const struct record *, const struct finding *))
{
    const struct record *run = node->run->record;
    for (int severity = SEVERITY_FAIL; severity <= SEVERITY_INFO; severity++)
        for (int i = 0; i < run->finding_count; i++)
            if (run->findings[i].severity == severity && concerns(node, &run->findings[i]))
                show(out, run, &run->findings[i]);
}

// Whether the digits at `*host` are among the ranges at `*list`. Moves past both.
static bool take_ranges(const char **list, const char **host)
{
    char *end;
    long number = strtol(*host, &end, 10);
    bool is_in = false, is_number = isdigit((unsigned char)**host);
    *host = is_number ? end : *host;
    do {
        long first = strtol(*list + 1, &end, 10);
        long last = *end == '-' ? strtol(end + 1, &end, 10) : first;
        is_in |= is_number && first <= number && number <= last;
        *list = end;
    } while (**list == ',');
    *list += **list == ']';
    return is_in;
}

bool evidence_has_item(const struct node_run *node, const struct inventory_item *item)
{
    const char *list = item->hosts;
    bool matches = !*list;
    while (*list && !matches) {
        const char *host = node->rank->host;
        for (matches = true; *list && *list != ',';) {
            if (*list == '[') {
                matches &= take_ranges(&list, &host);
            } else {
                matches &= *list++ == *host;
                host += *host != '\0';
            }
        }
        matches &= !*host;
        list += *list == ',';
    }
    return matches;
}

// Goes on in a new line where the words would not fit.
static void add_words(struct text *lines, const char *flag, const char *value)
{
    struct text words = {0};
    text_add(&words, "%s%s", flag, *flag && value ? " " : "");
    if (value)
        text_add_shell_word(&words, value);
    const char *line = strrchr(text_chars(lines), '\n');
    size_t used = strlen(line ? line + 1 : text_chars(lines));
    text_add(lines, "%s%s",
             used == 0                                    ? ""
             : used + words.length > TERMINAL_COLUMNS - 8 ? " \\\n    "
                                                          : " ",
             words.chars);
    text_free(&words);
}

static void add_launcher(struct text *lines, const struct node_evidence *evidence)
{
    const struct node_run *own = evidence->main, *chosen[1 + PEER_NODES] = {own};
    int count = 1;
    static const int BEST_FIRST[] = {NODE_ACCEPT, NODE_RETEST};
    for (size_t turn = 0; turn < COUNT_OF(BEST_FIRST); turn++)
        for (const struct node_run *node = own->run->list;
             node < END_OF(own->run->list, own->run->count); node++)
            if (count <= PEER_NODES && node != own && node->ranks == own->ranks &&
                evidence->judgement.nodes[node->node].verdict == BEST_FIRST[turn])
                chosen[count++] = node;
    struct text hosts = {0}, launcher = {0};
    for (int i = 0; i < count; i++)
        text_add(&hosts, own->has_slurm_name ? "%s%s" : "%s%s:%d", i ? "," : "",
                 own->has_slurm_name ? chosen[i]->name : chosen[i]->rank->host, own->ranks);
    if (own->has_slurm_name)
        text_add(&launcher, "srun --mpi=%s -N %d --ntasks-per-node=%d",
                 srun_mpi_type(own->run->record->mpi_library), count, own->ranks);
    else
        text_add(&launcher, "mpirun -np %d", count * own->ranks);
    if (own->has_slurm_name && own->granted_devices > 0)
        text_add(&launcher, " --gpus-per-node=%d", own->granted_devices);
    add_words(lines, launcher.chars, NULL);
    add_words(lines, own->has_slurm_name ? "-w" : "-host", hosts.chars);
    text_free(&hosts);
    text_free(&launcher);
}

void evidence_command(struct text *lines, const struct node_evidence *evidence)
{
    const struct record *run = evidence->main->run->record;
    add_launcher(lines, evidence);
    add_words(lines, run->command == COMMAND_DOCTOR ? "ddpbench doctor" : "ddpbench", NULL);
    for (const struct option_spec *spec = option_table; spec->name; spec++) {
        const char *value = record_setting(run, spec->name);
        char flag[2 * NAME_BYTES];
        PUT(flag, "--%s", spec->name);
        if (value && !spec->is_local && option_suits(spec, COMMAND_RUN) &&
            spec != option_find("--seed") && !(spec->initial && strcmp(value, spec->initial) == 0))
            add_words(lines, flag, spec->type == OPTION_FLAG ? NULL : value);
    }
    struct label seed;
    PUT(seed.chars, "%" PRId64, run->seed);
    if (run->seed != NONE)
        add_words(lines, "--seed", seed.chars);
    add_words(lines, "--json", "retest.json");
    text_add(lines, "\n");
}
