// Trace-event JSON: a process for each node, a thread for each rank, and one track for the run.
#include "report/files.h"

#include "base/decimal.h"
#include "record/json.h"

#include <jansson.h>

enum { MOST_SPANS_A_RANK = 64 };

// Viewers take 0 for the idle task, and a thread with a process's number for its main thread. So
// threads count from 1, the run comes after them, and the nodes after it.
struct track {
    int pid, tid;
};

// Events are written one by one, since a tree of them all would take a kilobyte for each.
struct trace {
    const struct record *record;
    FILE *out;
    struct text text; // not yet written
    struct track run;
    double end_us;
    int events;
    bool ok;
};

// Whole, so that rounding cannot make neighbours overlap, which makes a viewer drop one.
static double whole_us(double us)
{
    return isfinite(us) ? round(fmin(fmax(us, 0), 0x1p53)) : 0;
}

// The caller frees it.
static char *safe_copy(const char *raw)
{
    struct text copy = {escape_printable(raw), strlen(raw)};
    // Perfetto takes the quote after a backslash for an escaped one, and refuses the whole file.
    if (copy.length > 0 && raw[copy.length - 1] == '\\')
        text_add(&copy, " ");
    return copy.chars;
}

static json_t *string_of(const char *raw)
{
    char *chars = safe_copy(raw);
    json_t *string = json_string(chars);
    free(chars);
    return string;
}

// Empties `text`.
static json_t *string_from(struct text *text)
{
    json_t *string = string_of(text_chars(text));
    text_free(text);
    return string;
}

// Adds the keys of `object`, which it takes over, and ends the object that is open.
static void end_with(struct trace *trace, json_t *object)
{
    char *keys = alloc_checked(json_dumps(object, JSON_COMPACT | JSON_REAL_PRECISION(9)));
    text_add(&trace->text, ",%s", keys + 1);
    free(keys);
    json_decref(object);
}

static void add_string(struct trace *trace, const char *lead, const char *chars)
{
    text_add_bytes(&trace->text, lead, strlen(lead));
    json_add_string(&trace->text, chars);
}

static void add_integer(struct trace *trace, const char *lead, int64_t value)
{
    text_add_bytes(&trace->text, lead, strlen(lead));
    decimal_add_integer(&trace->text, value);
}

static void begin_event(struct trace *trace, const char *phase, const char *name,
                        struct track track, double at_us)
{
    trace->ok &= text_flush_if_long(&trace->text, trace->out);
    add_string(trace, trace->events++ ? ",\n{\"ph\":" : "{\"traceEvents\":[\n{\"ph\":", phase);
    char *chars = safe_copy(name);
    add_string(trace, ",\"name\":", chars);
    free(chars);
    add_integer(trace, ",\"pid\":", track.pid);
    add_integer(trace, ",\"tid\":", track.tid);
    add_integer(trace, ",\"ts\":", (int64_t)whole_us(at_us));
}

// Takes over `rest`, which holds the keys that are particular to the phase.
static void add_event(struct trace *trace, const char *phase, const char *name, struct track track,
                      double at_us, json_t *rest)
{
    begin_event(trace, phase, name, track, at_us);
    end_with(trace, rest);
}

static void name_track(struct trace *trace, const char *of, struct track track, json_t *name)
{
    add_event(trace, "M", of, track, 0, json_pack("{s{so}}", "args", "name", name));
}

// Without an order, Perfetto puts the busiest process first.
static void add_process(struct trace *trace, int pid, json_t *name)
{
    name_track(trace, "process_name", (struct track){pid, pid}, name);
    add_event(trace, "M", "process_sort_index", (struct track){pid, pid}, 0,
              json_pack("{s{si}}", "args", "sort_index", pid));
}

// Returns the track of each rank.
static struct track *add_tracks(struct trace *trace)
{
    struct track *tracks = NEW_ARRAY(struct track, trace->record->rank_count);
    struct node_list nodes = summary_nodes(trace->record);
    for (int node = 0; node < nodes.count; node++) {
        int pid = trace->run.pid + 1 + node;
        struct text name = {0};
        summary_name_node(&name, nodes.nodes[node].ranks[0]);
        add_process(trace, pid, string_from(&name));
        for (int i = 0; i < nodes.nodes[node].rank_count; i++) {
            const struct rank_record *rank = nodes.nodes[node].ranks[i];
            tracks[rank->rank] = (struct track){pid, rank->rank + 1};
            name_track(trace, "thread_name", tracks[rank->rank],
                       json_sprintf("rank %d (%s)", rank->rank, rank_status_names[rank->status]));
        }
    }
    node_list_free(&nodes);
    return tracks;
}

// Without a tree, since there can be millions.
static void add_span(struct trace *trace, const char *name, const char *kind, struct track track,
                     double start_us, double end_us)
{
    begin_event(trace, "X", name, track, start_us);
    add_integer(trace, ",\"dur\":", (int64_t)whole_us(end_us - start_us));
    add_string(trace, ",\"cat\":", kind);
    add_integer(trace, ",\"args\":{\"rank\":", track.tid - 1);
    text_add_bytes(&trace->text, "}}", 2);
}

static void add_spans(struct trace *trace, const struct record *record)
{
    struct track *tracks = add_tracks(trace);
    struct {
        int spans;
        double end_us;
    } *ranks = alloc_array((size_t)record->rank_count, sizeof *ranks);
    for (int i = 0; i < record->span_count; i++) {
        const struct span *span = &record->timeline[i];
        if (!isfinite(span->start_us) || ranks[span->rank].spans++ >= MOST_SPANS_A_RANK)
            continue;
        double start_us = whole_us(span->start_us),
               end_us = whole_us(span->start_us + fmax(span->duration_us, 0)),
               *outer_end_us = &ranks[span->rank].end_us;
        bool is_part = summary_enclosing_span(record, i);
        if (is_part) {
            end_us = fmin(end_us, *outer_end_us);
        } else {
            start_us += start_us + 1 == *outer_end_us;
            *outer_end_us = end_us;
        }
        const char *kind = is_part                                      ? "wait"
                           : name_index(test_names, span->name) == NONE ? "phase"
                                                                        : "test";
        add_span(trace, span->name, kind, tracks[span->rank], start_us, end_us);
    }
    // A span is recorded at its end, so the one in which a job was stopped is not in the timeline.
    struct text name = {0};
    text_add(&name, "unfinished");
    for (int test = 0; test < TEST_COUNT; test++)
        if (record->tests[test] == TEST_STARTED)
            text_add(&name, " %s", test_names[test]);
    for (int rank = 0; record->was_stopped && rank < record->rank_count; rank++)
        if (ranks[rank].spans < MOST_SPANS_A_RANK && ranks[rank].end_us < trace->end_us)
            add_span(trace, name.chars, "unfinished", tracks[rank], ranks[rank].end_us,
                     trace->end_us);
    text_free(&name);
    free(ranks);
    free(tracks);
}

// A soak counts its time from there.
static double start_of_tests_us(const struct record *record)
{
    for (int i = 0; i < record->span_count; i++)
        if (name_index(test_names, record->timeline[i].name) != NONE)
            return record->timeline[i].start_us;
    return 0;
}

// The end of the test, or of the stretch of a soak, that first showed it. Else the end of the run.
static double time_found_us(const struct record *record, const struct finding *finding,
                            double end_us)
{
    if (finding->test == NONE)
        return end_us;
    for (int i = 0; finding->first_cycle == 1 && i < record->span_count; i++)
        if (strcmp(record->timeline[i].name, test_names[finding->test]) == 0)
            return fmin(record->timeline[i].start_us + record->timeline[i].duration_us, end_us);
    for (int i = 0; i < record->epoch_count; i++) {
        const struct epoch *epoch = &record->history[i];
        if (finding->first_cycle >= epoch->first_cycle &&
            finding->first_cycle - epoch->first_cycle < epoch->cycles)
            return fmin(start_of_tests_us(record) + 1e6 * epoch->elapsed_s, end_us);
    }
    return end_us;
}

static void add_counter(struct trace *trace, const char *name, double at_us, double value)
{
    if (isfinite(value))
        add_event(trace, "C", name, trace->run, at_us,
                  json_pack("{s{sf}}", "args", "value", value));
}

// The verdict in words, and under each test's name its outcome, rows and notes.
static json_t *describe_run(struct trace *trace, const struct record *record)
{
    struct text words = {0};
    outcome_headline(&words, record);
    json_t *args = json_pack("{so}", "summary", string_from(&words));
    for (int test = NONE; test < TEST_COUNT; test++) {
        enum outcome outcome = outcome_of(record, test);
        if (outcome == OUTCOME_NOT_ASKED)
            continue;
        text_add(&words, "%s\n", outcome_names[outcome]);
        outcome_describe(&words, record, test, false);
        outcome_notes(&words, record, test);
        trace->ok &= json_object_set_new(args, outcome_test_name(test), string_from(&words)) == 0;
    }
    return args;
}

static void add_run(struct trace *trace, const struct record *record)
{
    add_process(trace, trace->run.pid, json_string("ddpbench"));
    name_track(trace, "thread_name", trace->run, json_string("the run"));
    struct label name;
    PUT(name.chars, "verdict: %s", verdict_names[record->verdict]);
    add_event(trace, "X", name.chars, trace->run, 0,
              json_pack("{sI ss so}", "dur", (json_int_t)whole_us(trace->end_us), "cat", "run",
                        "args", describe_run(trace, record)));
    for (int i = 0; i < record->finding_count; i++) {
        const struct finding *finding = &record->findings[i];
        add_event(trace, "i", finding_names[finding->id], trace->run,
                  time_found_us(record, finding, trace->end_us),
                  json_pack("{ss ss s{ss so so}}", "s", "p", "cat", "finding", "args", "severity",
                            severity_names[finding->severity], "message",
                            string_of(finding->message), "remedy", string_of(finding->remedy)));
    }
    // A viewer holds a value until the next, so each stands at the start of its stretch.
    double soak_start_us = start_of_tests_us(record);
    for (int i = 0; i < record->epoch_count; i++) {
        const struct epoch *epoch = &record->history[i];
        double at_us = soak_start_us + (i > 0 ? 1e6 * epoch[-1].elapsed_s : 0);
        add_counter(trace, "busbw_gb_s", at_us, epoch->busbw_gb_s);
        add_counter(trace, "latency_us", at_us, epoch->latency_us);
        add_counter(trace, "faulty_cycles", at_us, (double)epoch->faulty_cycles);
    }
}

bool render_trace(const struct record *record, FILE *out)
{
    double end_us = fmax(1e6 * record->elapsed_s, 1);
    for (int i = 0; i < record->span_count; i++)
        end_us = fmax(end_us, record->timeline[i].start_us + record->timeline[i].duration_us);
    int run = record->rank_count + 1;
    struct trace trace = {record, out, .run = {run, run}, whole_us(end_us), .ok = true};
    add_run(&trace, record);
    add_spans(&trace, record);
    text_add(&trace.text, "\n],\n\"displayTimeUnit\":\"ms\"");
    end_with(&trace,
             json_pack("{s{ss si sb so so so so}}", "otherData", "verdict",
                       verdict_names[record->verdict], "exit_code", record->exit_code, "verified",
                       record->verified, "version", string_of(record->version), "backend",
                       string_of(record->backend), "started", string_of(record->started),
                       "slurm_job_id", string_of(record->slurm_job_id)));
    text_add(&trace.text, "\n");
    return text_flush(&trace.text, out) && trace.ok;
}
