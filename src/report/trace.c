// Trace-event JSON: a process for each node, a thread for each rank, and one track for the run.
#include "report/files.h"

#include "base/alloc.h"
#include "report/escape.h"
#include "report/summary.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_SPANS_A_RANK = 64 };

// Viewers take 0 for the idle task, and a thread with a process's number for its main thread. So
// threads count from 1, the run comes after them, and the nodes after it.
struct track {
    int pid, tid;
};

static struct track run_track(const struct record *record)
{
    return (struct track){record->rank_count + 1, record->rank_count + 1};
}

// Whole, so that rounding cannot make neighbours overlap, which makes a viewer drop one.
static double whole_us(double us)
{
    return isfinite(us) ? round(fmin(fmax(us, 0), 0x1p53)) : 0;
}

// The caller adds any further keys, and the closing brace.
static void open_event(struct text *out, const char *phase, const char *name, struct track track,
                       double at_us)
{
    json_add(out, ",\n{\"ph\":\"%s\",\"name\":\"%s\",\"pid\":%d,\"tid\":%d,\"ts\":%.0f", phase,
             name, track.pid, track.tid, whole_us(at_us));
}

// Empties `name`.
static void add_name(struct text *out, const char *of, struct track track, struct text *name)
{
    open_event(out, "M", of, track, 0);
    json_add(out, ",\"args\":{\"name\":\"%s\"}}", text_chars(name));
    text_free(name);
}

// Without an order, Perfetto puts the busiest process first.
static void add_order(struct text *out, struct track track)
{
    open_event(out, "M", "process_sort_index", track, 0);
    json_add(out, ",\"args\":{\"sort_index\":%d}}", track.pid);
}

// Returns the track of each rank.
static struct track *add_tracks(struct text *out, const struct record *record)
{
    struct track *tracks = NEW_ARRAY(struct track, record->rank_count);
    struct node_list nodes = summary_nodes(record);
    struct text name = {0};
    text_add(&name, "the run");
    add_name(out, "thread_name", run_track(record), &name);
    add_order(out, run_track(record));
    for (int node = 0; node < nodes.count; node++) {
        int pid = run_track(record).pid + 1 + node;
        summary_name_node(&name, nodes.nodes[node].ranks[0]);
        add_name(out, "process_name", (struct track){pid, pid}, &name);
        add_order(out, (struct track){pid, pid});
        for (int i = 0; i < nodes.nodes[node].rank_count; i++) {
            const struct rank_record *rank = nodes.nodes[node].ranks[i];
            tracks[rank->rank] = (struct track){pid, rank->rank + 1};
            text_add(&name, "rank %d (%s)", rank->rank, rank_status_names[rank->status]);
            add_name(out, "thread_name", tracks[rank->rank], &name);
        }
    }
    node_list_free(&nodes);
    return tracks;
}

static double end_of_run_us(const struct record *record)
{
    double end_us = fmax(1e6 * record->elapsed_s, 1);
    for (int i = 0; i < record->span_count; i++)
        end_us = fmax(end_us, record->timeline[i].start_us + record->timeline[i].duration_us);
    return whole_us(end_us);
}

static void add_span(struct text *out, const char *name, const char *kind, int rank,
                     struct track track, double start_us, double end_us)
{
    open_event(out, "X", name, track, start_us);
    json_add(out, ",\"dur\":%.0f,\"cat\":\"%s\",\"args\":{\"rank\":%d}}",
             fmax(end_us - start_us, 0), kind, rank);
}

// A span is recorded at its end, so the one in which a job was stopped is not in the timeline.
static void name_unfinished(struct text *name, const struct record *record)
{
    text_add(name, "unfinished");
    for (int test = 0; test < TEST_COUNT; test++)
        if (record->tests[test] == TEST_STARTED)
            text_add(name, " %s", test_names[test]);
}

static void add_spans(struct text *out, const struct record *record, const struct track *tracks)
{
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
        add_span(out, span->name, kind, span->rank, tracks[span->rank], start_us, end_us);
    }
    struct text name = {0};
    name_unfinished(&name, record);
    double end_us = end_of_run_us(record);
    for (int rank = 0; record->was_stopped && rank < record->rank_count; rank++)
        if (ranks[rank].spans < MOST_SPANS_A_RANK && ranks[rank].end_us < end_us)
            add_span(out, name.chars, "unfinished", rank, tracks[rank], ranks[rank].end_us, end_us);
    text_free(&name);
    free(ranks);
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

static void add_counter(struct text *out, const struct record *record, const char *name,
                        double at_us, double value)
{
    if (!isfinite(value))
        return;
    open_event(out, "C", name, run_track(record), at_us);
    json_add(out, ",\"args\":{\"value\":%.9g}}", value);
}

static void add_run(struct text *out, const struct record *record)
{
    double end_us = end_of_run_us(record);
    struct text name = {0}, headline = {0};
    text_add(&name, "verdict: %s", verdict_names[record->verdict]);
    summary_headline(&headline, record);
    open_event(out, "X", name.chars, run_track(record), 0);
    json_add(out, ",\"dur\":%.0f,\"cat\":\"run\",\"args\":{\"summary\":\"%s\"}}", end_us,
             text_chars(&headline));
    text_free(&name);
    text_free(&headline);

    for (int i = 0; i < record->finding_count; i++) {
        const struct finding *finding = &record->findings[i];
        open_event(out, "i", finding_names[finding->id], run_track(record),
                   time_found_us(record, finding, end_us));
        json_add(out,
                 ",\"s\":\"p\",\"cat\":\"finding\",\"args\":{\"severity\":\"%s\","
                 "\"message\":\"%s\",\"remedy\":\"%s\"}}",
                 severity_names[finding->severity], finding->message, finding->remedy);
    }
    // A viewer holds a value until the next, so each stands at the start of its stretch.
    double soak_start_us = start_of_tests_us(record);
    for (int i = 0; i < record->epoch_count; i++) {
        const struct epoch *epoch = &record->history[i];
        double at_us = soak_start_us + (i > 0 ? 1e6 * epoch[-1].elapsed_s : 0);
        add_counter(out, record, "busbw_gb_s", at_us, epoch->busbw_gb_s);
        add_counter(out, record, "latency_us", at_us, epoch->latency_us);
        add_counter(out, record, "faulty_cycles", at_us, (double)epoch->faulty_cycles);
    }
}

bool render_trace(const struct record *record, FILE *out)
{
    struct text json = {0};
    struct track run = run_track(record);
    json_add(&json,
             "{\"traceEvents\":[\n{\"ph\":\"M\",\"name\":\"process_name\",\"pid\":%d,\"tid\":%d,"
             "\"ts\":0,\"args\":{\"name\":\"ddpbench\"}}",
             run.pid, run.tid);
    add_run(&json, record);
    struct track *tracks = add_tracks(&json, record);
    add_spans(&json, record, tracks);
    free(tracks);
    json_add(
        &json,
        "\n],\n\"displayTimeUnit\":\"ms\",\n\"otherData\":{\"verdict\":\"%s\",\"exit_code\":%d,"
        "\"verified\":%s,\"version\":\"%s\",\"backend\":\"%s\",\"started\":\"%s\","
        "\"slurm_job_id\":\"%s\"}}\n",
        verdict_names[record->verdict], record->exit_code, record->verified ? "true" : "false",
        record->version, record->backend, record->started, record->slurm_job_id);
    return text_flush(&json, out);
}
