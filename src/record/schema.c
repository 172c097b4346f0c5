// A new key is a member in record.h and a line here; write_manual then documents it.
#include "record/schema.h"

#include "record/record.h"

#define TEST_NAME(ID, name) #name,
const char *const test_names[] = {EACH_TEST(TEST_NAME) NULL};
const char *const verdict_names[] = {"incomplete", "pass", "fail", NULL};
const char *const rank_status_names[] = {"unknown", "ok", "suspect", "faulty", NULL};
const char *const node_verdict_names[] = {"retest", "accept", "reject", NULL};
static const char *const gap_names[] = {
    "cut-short",  "spoiled",          "host-memory",        "untested-devices",
    "unverified", "speed-not-judged", "network-not-judged", "baseline-not-measured",
    NULL};
const char *const result_status_names[] = {"pass", "fail", "skipped", NULL};
const char *const link_scope_names[] = {"intra-node", "inter-node", NULL};
const char *const link_status_names[] = {"not-judged", "ok", "slow", "dead", NULL};
static const char *const test_state_names[] = {"not-asked", "not-run", "started", "finished", NULL};
const char *const mark_kind_names[] = {"criteria", "baseline", "for-information", NULL};
const char *const mark_status_names[] = {"not-measured", "met", "missed", NULL};

// clang-format off
// Each table defines OWNER as its struct. A line ends with a description, then any of these:
#define REQUIRED .is_required = true
#define RANK .is_rank = true
#define SUMMED .is_summed = true
#define DEFAULT(value) .has_default = true, .initial = (value)

#define MEMBER(member) (((OWNER *)0)->member)
#define TYPE_OF(member) _Generic(&MEMBER(member), int *: FIELD_INT, int64_t *: FIELD_INT64, \
    double *: FIELD_REAL, bool *: FIELD_BOOL, char **: FIELD_STRING, \
    char (*)[sizeof MEMBER(member)]: FIELD_CHARS)
#define FIELD(key_, type_, member, ...) \
    {.key = (key_), .type = (type_), .offset = offsetof(OWNER, member), .about = __VA_ARGS__}
#define KEY_AS(key, member, ...) FIELD(key, TYPE_OF(member), member, __VA_ARGS__, \
    .size = sizeof MEMBER(member), \
    .may_be_none = TYPE_OF(member) != FIELD_BOOL && TYPE_OF(member) != FIELD_STRING)
#define KEY(member, ...) KEY_AS(#member, member, __VA_ARGS__)
#define NAME_AS(key, member, names_, ...) FIELD(key, FIELD_NAME, member, __VA_ARGS__, .names = (names_))
#define NAME(member, ...) NAME_AS(#member, member, __VA_ARGS__)
#define SET(member, names_, ...) FIELD(#member, FIELD_SET, member, __VA_ARGS__, .names = (names_))
#define OR_NULL .may_be_none = true // for a name
#define OWN_RANK(about) FIELD("rank", FIELD_INT, rank, about, REQUIRED, RANK)
#define ARRAY(key, type, member, count, members_, ...) FIELD(key, type, member, __VA_ARGS__, \
    .size = sizeof *MEMBER(member), .members = (members_), .count_offset = offsetof(OWNER, count))
#define ONLY(...) ((const struct field[]){{__VA_ARGS__}, {0}})
#define LIST(key, member, count, members_, ...) \
    ARRAY(key, FIELD_LIST, member, count, ONLY(.type = FIELD_OBJECT, .members = (members_)), __VA_ARGS__)
#define COLUMNS(member, ...) ARRAY(#member, FIELD_COLUMNS, member, __VA_ARGS__, OR_NULL)

#define OWNER struct device_identity
static const struct field device_schema[] = {
    KEY(index, "Among the devices that the rank sees.", REQUIRED),
    KEY(uuid, "As in GPU-...", REQUIRED),
    KEY(bus_id, "Its PCI address.", REQUIRED),
    KEY(name, "Its model.", REQUIRED),
    KEY(serial, "Of its board."),
    KEY(part_number, "Of its board."),
    KEY(vbios, "The version of its firmware."),
    KEY(clique, "Equal on devices that NVLink joins, also across nodes."),
    KEY(copy_in_gb_s, "From pinned host memory, with the node's other devices idle."),
    KEY(copy_out_gb_s, "The same, towards the host."),
    KEY(compute_tflops, "In the matrix products of the compute test."),
    {0}};
#undef OWNER

#define OWNER struct nic
static const struct field nic_schema[] = {
    KEY(name, "An RDMA port, or else an interface.", REQUIRED),
    KEY(firmware, "Its version."),
    KEY(gbit_s, "The rate of its link."),
    {0}};
#undef OWNER

#define OWNER struct rank_record
const struct field rank_schema[] = {
    OWN_RANK("Its place in this list."),
    KEY(host, "The host name.", REQUIRED),
    KEY(slurm_node, "Slurm's name for the node.", REQUIRED),
    KEY(node, "Nodes are numbered from 0.", REQUIRED, RANK),
    KEY(local_rank, "Its place in the node.", REQUIRED),
    NAME(status, rank_status_names, "What the findings say of it.", REQUIRED),
    KEY(pid, "Its process."),
    KEY(leaf, "The place in switches of the one that its node hangs off."),
    KEY(domain, "NVLink domains that span nodes are numbered from 0."),
    KEY(numa_node, "The one nearest to its device, or to its CPUs."),
    KEY(granted_devices, "The GPUs that Slurm granted on its node."),
    SET(baseline_tests, test_names, "Those in which its own figures were compared with a baseline's. Of links, those between nodes count if there are several."),
    SET(unmeasured_tests, test_names, "Those that were asked for and gave no figure, though the baseline has one of its device."),
    FIELD("nic", FIELD_OPTIONAL, nic, "The one nearest to its device, of those that the settings leave to the library. UCX may take another, or TCP.", OR_NULL, .members = nic_schema),
    KEY(wrong, "Elements that it saw wrong, in all tests.", SUMMED, DEFAULT(0)),
    FIELD("device", FIELD_OPTIONAL, device, "Null on host memory.", REQUIRED, OR_NULL, .members = device_schema),
    {0}};
#undef OWNER

#define OWNER struct node_record
const struct field node_schema[] = {
    KEY(host, "The host name.", REQUIRED),
    KEY(name, "As Slurm and the lists of nodes have it; null if another node has the same."),
    NAME(verdict, node_verdict_names, "A node is to be retested if nothing convicts it, but its testing was cut short, not judged, or spoiled.", REQUIRED),
    SET(reasons, finding_names, "The findings that convict it, or else that keep it from being accepted.", REQUIRED),
    SET(gaps, gap_names, "What else keeps it from being accepted."),
    SET(warnings, finding_names, "Those that name it."),
    SET(cleared, finding_names, "Findings that convicted it, until a later run repeated their test and it passed."),
    ARRAY("switches", FIELD_LIST, switches, switch_count, ONLY(.type = FIELD_CHARS, .size = HOST_BYTES, OR_NULL),
          "Those above it, root first; empty if they are unknown.", REQUIRED),
    {0}};
#undef OWNER

#define OWNER struct rank_figures
static const struct field figure_schema[] = {
    OWN_RANK("The ranks that took part."),
    KEY(time_us, "The mean per call.", REQUIRED),
    KEY(wrong, "Elements that each saw wrong.", REQUIRED, SUMMED),
    {0}};
#undef OWNER

#define RESULT_KEY(rule) \
    NAME_AS("test", key.test, test_names, "The test that measured it.", rule), \
    KEY_AS("collective", key.collective, "As in --collective, or barrier.", rule), \
    NAME_AS("dtype", key.dtype, dtype_names, "Null for a barrier.", OR_NULL, rule), \
    NAME_AS("op", key.op, op_names, "Null where nothing is reduced.", OR_NULL, rule), \
    KEY_AS("in_place", key.in_place, "The input and the output share a buffer.", rule), \
    KEY_AS("root", key.root, "Of a collective that has one.", rule), \
    KEY_AS("group", key.group, "The node, rail or group of a split run.", rule), \
    KEY_AS("bytes", key.bytes, "The size, as in nccl-tests.", rule), \
    KEY_AS("count", key.count, "Elements, as in nccl-tests.", rule)

#define OWNER struct result
const struct field result_schema[] = {
    RESULT_KEY(REQUIRED),
    KEY_AS("variant", key.variant, "Under --variants, what NCCL was held to, such as Tree/LL."),
    KEY_AS("algorithm", method.algorithm, "The one that NCCL chose, if it said."),
    KEY_AS("protocol", method.protocol, "The one that NCCL chose, if it said."),
    NAME(status, result_status_names, "Of the data. Speed is judged in marks and findings.", REQUIRED),
    KEY(reason, "Why it failed or was skipped.", REQUIRED),
    KEY(iterations, "Calls that were measured.", REQUIRED, SUMMED, DEFAULT(0)),
    KEY(verified_iterations, "Those whose data was checked.", REQUIRED, SUMMED, DEFAULT(0)),
    KEY(wrong, "Wrong elements on all ranks; null if none was checked.", REQUIRED, SUMMED),
    KEY(time_us, "The mean per call on the slowest rank.", REQUIRED),
    KEY(algbw_gb_s, "Bytes divided by time.", REQUIRED),
    KEY(busbw_gb_s, "The bus bandwidth, as in nccl-tests.", REQUIRED),
    KEY(min_us, "The fastest call, where calls are long enough to be timed singly."),
    KEY(p50_us, "Their median."),
    KEY(p90_us, "Their 90th percentile."),
    KEY(p99_us, "Their 99th percentile."),
    KEY(max_us, "The slowest of them."),
    KEY(slowest_rank, "The rank that gave time_us.", RANK),
    COLUMNS(per_rank, rank_count, figure_schema, "Parallel arrays. Null in a correctness row that passed.", REQUIRED),
    {0}};
#undef OWNER

#define OWNER struct link
const struct field link_schema[] = {
    FIELD("ranks", FIELD_PAIR, ranks, "The sender and the receiver.", REQUIRED,
          .size = sizeof(int), .members = ONLY(.type = FIELD_INT, RANK)),
    NAME(scope, link_scope_names, "Inside a node, or between two.", REQUIRED),
    KEY(bytes, "Of one transfer.", REQUIRED),
    KEY(bandwidth_gb_s, "In a soak: over all cycles, or in the one that showed it slow.", REQUIRED),
    NAME(status, link_status_names, "Against its peers.", REQUIRED),
    KEY(tier, "0 in a node or an NVLink domain, 1 under one leaf, 2 and up across leaves."),
    KEY(latency_us, "Of a small message, one way, on an idle fabric."),
    KEY(loaded_latency_us, "The same while other pairs make transfers."),
    {0}};
#undef OWNER

#define OWNER struct network_switch
static const struct field switch_schema[] = {
    KEY(name, "As the topology gives it.", REQUIRED),
    KEY(parent, "The place in this list of the one above it, which comes earlier."),
    KEY(uplink_gb_s, "Of a leaf: what it carried each way with all its nodes sending at once."),
    NAME(status, link_status_names, "Of its uplink, against its peers.", REQUIRED),
    {0}};
#undef OWNER

#define OWNER struct link_coverage
static const struct field coverage_schema[] = {
    KEY(pairs, "Pairs that were measured.", DEFAULT(0)),
    KEY(possible_pairs, "Between nodes, only pairs on one rail count.", DEFAULT(0)),
    KEY(rounds, "Not counting retests.", DEFAULT(0)),
    KEY(resolution_percent, "A link this much slower than its peers would have been caught."),
    KEY_AS("not_judged_reason", not_judged, "Why no speed was judged."),
    {0}};
#undef OWNER

#define OWNER struct finding
const struct field finding_schema[] = {
    NAME(id, finding_names, "As in findings.md.", REQUIRED),
    NAME(severity, severity_names, "Only fail affects the verdict.", REQUIRED),
    NAME(test, test_names, "The test that found it.", OR_NULL),
    ARRAY("ranks", FIELD_LIST, ranks, rank_count, ONLY(.type = FIELD_INT, RANK),
          "Only those at fault; empty if the evidence singles out nobody.", REQUIRED),
    ARRAY("hosts", FIELD_LIST, hosts, host_count, ONLY(.type = FIELD_CHARS, .size = HOST_BYTES, OR_NULL),
          "Of those ranks.", REQUIRED),
    ARRAY("switches", FIELD_LIST, switches, switch_count, ONLY(.type = FIELD_CHARS, .size = HOST_BYTES, OR_NULL),
          "Those at fault. A finding about a switch lists no rank and no host."),
    KEY(names_a_path, "The ranks are the ends of a link, and either may be healthy."),
    KEY(was_warning, "--strict made it a failure."),
    KEY(message, "What was seen. The wording may change.", REQUIRED),
    KEY(remedy, "What to do.", REQUIRED),
    KEY(first_cycle, "The first cycle in which a test found it, from 1."),
    KEY(last_cycle, "The last such cycle."),
    {0}};
#undef OWNER

#define OWNER struct note
static const struct field note_schema[] = {
    NAME(test, test_names, "The test that it concerns.", OR_NULL, REQUIRED),
    KEY(text, "The wording may change.", REQUIRED),
    NAME(mark_kind, mark_kind_names, "Judging again by marks of this kind removes it.", OR_NULL),
    {0}};
#undef OWNER

#define OWNER struct setting
static const struct field setting_schema[] = {
    KEY(name, "The option's long name.", REQUIRED),
    KEY(value, "As it could be typed.", REQUIRED),
    {0}};
#undef OWNER

#define OWNER struct inventory_item
static const struct field inventory_schema[] = {
    KEY(name, "Such as a library or a variable.", REQUIRED),
    KEY(value, "One of its values.", REQUIRED),
    KEY_AS("hostlist", hosts, "Who has it, as in gpu[01-04]; empty for the whole job.", REQUIRED),
    KEY(rank_count, "How many ranks have it.", REQUIRED),
    {0}};
#undef OWNER

#define OWNER struct mark
const struct field mark_schema[] = {
    NAME(kind, mark_kind_names, "A mark that is for information fails nothing.", REQUIRED),
    NAME(status, mark_status_names, "The figures against the limits.", REQUIRED),
    RESULT_KEY(.is_required = false),
    KEY(min_busbw_gb_s, "The limit, after any tolerance."),
    KEY(max_time_us, "The limit, after any tolerance."),
    KEY(baseline_busbw_gb_s, "The baseline's figure."),
    KEY(baseline_time_us, "The baseline's figure."),
    KEY(busbw_gb_s, "As measured."),
    KEY(time_us, "As measured."),
    KEY(min_tflops, "The limit of a compute mark."),
    KEY(tflops, "As measured."),
    KEY(within_noise, "A baseline's figure was missed, but only as healthy reruns miss it."),
    KEY(source, "Where the limit comes from."),
    {0}};
#undef OWNER

#define OWNER struct workload_call
static const struct field call_schema[] = {
    KEY(collective, "As in --collective.", REQUIRED),
    KEY(bytes, "Of the whole, unsharded buffer.", REQUIRED),
    KEY(time_us, "The mean over steps, on the slowest rank."),
    {0}};
#undef OWNER

#define OWNER struct workload
static const struct field workload_schema[] = {
    NAME(test, test_names, "The test that replayed it.", REQUIRED),
    KEY(model, "Its name.", REQUIRED),
    NAME(dtype, dtype_names, "Of the gradients."),
    KEY(bucket_mb, "In MiB; null for PyTorch's own limits, and for fsdp."),
    NAME(status, result_status_names, "Of the data."),
    KEY(reason, "Why it failed or was skipped."),
    KEY(parameters, "Of the model."),
    KEY(bytes, "Of all the calls of one step."),
    KEY(steps, "Steps that were timed.", SUMMED),
    KEY(verified_steps, "Those whose data was checked.", SUMMED),
    KEY(wrong, "Wrong elements on all ranks; null if none was checked.", SUMMED),
    KEY(step_time_us, "The mean over steps of each step's slowest rank.", REQUIRED),
    KEY(fastest_step_us, "The least of those times."),
    KEY(slowest_step_us, "The greatest of them."),
    KEY(fastest_rank_us, "The mean over steps of each step's fastest rank."),
    KEY(slowest_rank, "The rank that took longest.", RANK),
    KEY(slowest_call, "An index into calls."),
    KEY(algbw_gb_s, "Bytes divided by the time of a step."),
    KEY(busbw_gb_s, "The bus bandwidth of a step."),
    LIST("calls", calls, call_count, call_schema, "Of one step, in the order of issue.", REQUIRED),
    {0}};
#undef OWNER

#define OWNER struct epoch
static const struct field epoch_schema[] = {
    KEY(first_cycle, "From 1.", SUMMED),
    KEY(cycles, "How many it holds.", SUMMED),
    KEY(ended, "UTC."),
    KEY(elapsed_s, "At its end, since the tests began."),
    KEY(busbw_gb_s, "The mean at the sweep's largest size."),
    KEY(worst_busbw_gb_s, "The same in its worst cycle."),
    KEY(latency_us, "The mean at the sweep's smallest size, or else of the barrier."),
    KEY(worst_latency_us, "The same in its worst cycle."),
    KEY(faulty_cycles, "Cycles in which a test found a fault.", SUMMED),
    {0}};
#undef OWNER

#define OWNER struct span
static const struct field span_schema[] = {
    OWN_RANK("Where it ran."),
    KEY(name, "The phase or the test.", REQUIRED),
    KEY(start_us, "From the start of the job.", REQUIRED),
    KEY(duration_us, "How long it took.", REQUIRED),
    {0}};
#undef OWNER

#define OWNER struct record
#define TEST_STATE(ID, name) \
    NAME_AS(#name, tests[TEST_##ID], test_state_names, "How far it got.", DEFAULT(TEST_NOT_ASKED)),
static const struct field test_schema[] = {EACH_TEST(TEST_STATE) {0}};

static const struct field scope_schema[] = {
    FIELD("intra_node", FIELD_OBJECT, coverage[SCOPE_INTRA_NODE], "Inside nodes.", .members = coverage_schema),
    FIELD("inter_node", FIELD_OBJECT, coverage[SCOPE_INTER_NODE], "Between nodes.", .members = coverage_schema),
    {0}};

const struct field record_schema[] = {
    FIELD("schema_version", FIELD_INT, schema_version, "1. A reader refuses a newer version.", REQUIRED),
    KEY(version, "Of the ddpbench that made the run."),
    NAME(command, command_names, "A run, the set-up checks alone, or a report that merges runs.", DEFAULT(COMMAND_RUN)),
    NAME(verdict, verdict_names, "It is incomplete until the run has ended or failed.", REQUIRED),
    FIELD("exit_code", FIELD_INT, exit_code, "Trust this, and not a launcher's.", REQUIRED, DEFAULT(EXIT_INTERRUPTED)),
    LIST("findings", findings, finding_count, finding_schema, "What is wrong, and who is at fault.", REQUIRED),
    LIST("notes", notes, note_count, note_schema, "Remarks that do not affect the verdict."),
    KEY(backend, "The back end that really ran.", REQUIRED),
    KEY(backend_reason, "Why auto chose it."),
    KEY(library, "The library under test, with its version."),
    KEY(memory, "Where the buffers were."),
    KEY(network, "What the library chose between nodes."),
    KEY(slurm_job_id, "Null outside Slurm."),
    KEY(set_up_summary, "What the set-up checks saw, if they found nothing."),
    KEY(mpi_library, "Its name and version."),
    KEY(mpi_threads, "The thread level that MPI provided."),
    KEY(seed, "--seed with this value repeats the data.", REQUIRED),
    KEY(run_id, "Random, to tell runs apart."),
    KEY(started, "UTC, as in 2026-01-31T23:59:59Z."),
    KEY(elapsed_s, "Since then.", DEFAULT(0)),
    KEY_AS("node_count", nodes, "How many nodes. Release 0.1.0 had it under the key nodes."),
    KEY(verified, "False with -c 0."),
    KEY(strict, "Warnings fail."),
    NAME(split, split_names, "How the sweep's ranks were grouped.", DEFAULT(SPLIT_NONE)),
    KEY(split_size, "The N of --split block:N or stride:N, or 0.", DEFAULT(0)),
    KEY(groups_inside_nodes, "No group of the split spanned nodes."),
    KEY_AS("drain_limit", drain_limit.count, "As --drain-limit N."),
    KEY_AS("drain_limit_percent", drain_limit.percent, "As --drain-limit PERCENT%."),
    KEY(groups_not_compared, "The groups could not be compared; a note says why."),
    KEY(loopback, "Traffic inside the node went through its NICs."),
    KEY(graph_launches, "As -G.", DEFAULT(0)),
    KEY(registration, "As -R.", DEFAULT(0)),
    KEY(aggregation, "As -m.", DEFAULT(1)),
    KEY(blocking, "As -z.", DEFAULT(0)),
    KEY(average, "As -a, if it was given."),
    KEY(min_mean_busbw_gb_s, "As NCCL_TESTS_MIN_BW, or 0.", DEFAULT(0)),
    KEY(set_up, "The set-up checks were made."),
    KEY(finished, "The run was not cut short."),
    KEY_AS("stopped_by_watchdog", was_stopped, "A watchdog wrote this report."),
    KEY(cycles, "Cycles that were completed.", SUMMED, DEFAULT(0)),
    KEY(interrupted_by, "A signal's name."),
    KEY(usage_error, "Why the run was refused."),
    KEY(output_error, "Why a report could not be written."),
    {.key = "tests", .type = FIELD_OBJECT, .about = "The state of each test.", .members = test_schema},
    {.key = "link_coverage", .type = FIELD_OBJECT, .about = "How much the links test saw.", .members = scope_schema},
    KEY(links_on_few_channels, "NCCL gave a pair between nodes too few channels to be sure of filling a link."),
    LIST("options", settings, setting_count, setting_schema, "Every option that has a value."),
    LIST("ranks", ranks, rank_count, rank_schema, "Every rank, in order.", REQUIRED),
    LIST("runs", runs, run_count, record_schema, "Of a merged report: each run, oldest first, with these same keys and no timeline."),
    LIST("nodes", node_verdicts, node_verdict_count, node_schema, "The verdict on each node, by name.", .is_derived = true),
    LIST("results", results, result_count, result_schema, "What was measured. A soak's cycles merge.", REQUIRED),
    LIST("links", links, link_count, link_schema, "Each direction of each pair that was tested.", REQUIRED),
    LIST("switches", switches, switch_count, switch_schema, "Those above the job's nodes, where they are known."),
    KEY(bisection_gb_s, "What crossed each way between two halves of the leaves, with all nodes sending at once."),
    LIST("workloads", workloads, workload_count, workload_schema, "Replayed training steps.", REQUIRED),
    LIST("marks", marks, mark_count, mark_schema, "Pass marks and baseline figures, beside what was measured."),
    LIST("inventory", inventory, inventory_count, inventory_schema, "Facts about the machines."),
    LIST("history", history, epoch_count, epoch_schema, "The stretches of a soak."),
    COLUMNS(timeline, span_count, span_schema, "Parallel arrays: a phase or a test on one rank."),
    {0}};
// clang-format on
