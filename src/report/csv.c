// One table: a row for each rank and result, each link and each workload.
#include "report/files.h"

#include "record/curves.h"

// A row is the run, what was measured, the rank, and that rank's own figures. Columns that
// came later follow, so that the others keep their places.
static const char HEADER[] =
    "verdict,exit_code,started,slurm_job_id,backend,verified,"
    "test,collective,dtype,op,in_place,root,group,bytes,count,model,bucket_mb,status,reason,"
    "iterations,verified_iterations,algbw_gb_s,busbw_gb_s,"
    "mark_status,min_busbw_gb_s,max_time_us,baseline_busbw_gb_s,"
    "rank,host,slurm_node,node,local_rank,device_uuid,device_bus_id,device_name,rank_status,"
    "findings,"
    "peer,time_us,wrong,variant,algorithm,protocol,copy_gb_s,compute_tflops\n";

// The strictest limits and the worst status of the marks that judge a row.
struct limits {
    int status; // enum mark_status
    double min_busbw_gb_s, max_time_us, baseline_busbw_gb_s;
};
static const struct limits NO_LIMITS = {NONE, NAN, NAN, NAN};

struct sheet {
    const struct record *record;
    FILE *out;
    bool ok;
    struct result_key key;  // of the present rows
    struct text lead, tail; // the cells before the rank's, and those after its figures
    struct text own;        // all that follow the rank's
    struct text rows;       // not yet written
    struct text *ranks;     // the cells of no rank, and then of each
};

static const char *name_of(const char *const *names, int index)
{
    return index == NONE ? "" : names[index];
}

static struct text rank_cells(const struct rank_record *rank, finding_set findings)
{
    struct text cells = {0}, ids = {0};
    summary_name_findings(&ids, findings);
    csv_add(&cells, "%d,%s,%s,%d,%d,%s,%s,%s,%s,%s,", rank->rank, rank->host, rank->slurm_node,
            rank->node, rank->local_rank, rank->device.uuid, rank->device.bus_id, rank->device.name,
            name_of(rank_status_names, rank->status), text_chars(&ids));
    text_free(&ids);
    return cells;
}

// `workload` is NULL for any other row.
static void begin_rows(struct sheet *sheet, const struct result *row, const char *status,
                       const struct workload *workload, const struct limits *limits)
{
    const struct record *record = sheet->record;
    const struct result_key *key = &row->key;
    const char *in_place = key->in_place ? "true" : "false";
    sheet->key = *key;
    sheet->lead.length = sheet->tail.length = 0;
    csv_add(&sheet->lead, "%s,%d,%s,%s,%s,%s,", verdict_names[record->verdict], record->exit_code,
            record->started, record->slurm_job_id, record->backend,
            record->verified ? "true" : "false");
    csv_add(&sheet->lead, "%s,%s,%s,%s,%s,%d,%d,%" PRId64 ",%" PRId64 ",%s,%.9g,",
            name_of(test_names, key->test), key->collective, name_of(dtype_names, key->dtype),
            name_of(op_names, key->op), key->collective[0] ? in_place : "", key->root, key->group,
            key->bytes, key->count, workload ? workload->model : "",
            workload ? workload->bucket_mb : NAN);
    csv_add(&sheet->lead, "%s,%s,%" PRId64 ",%" PRId64 ",%.9g,%.9g,", status, row->reason,
            row->iterations, row->verified_iterations, row->algbw_gb_s, row->busbw_gb_s);
    csv_add(&sheet->lead, "%s,%.9g,%.9g,%.9g,", name_of(mark_status_names, limits->status),
            limits->min_busbw_gb_s, limits->max_time_us, limits->baseline_busbw_gb_s);
    csv_add(&sheet->tail, "%s,%s,%s,", key->variant, row->method.algorithm, row->method.protocol);
}

static void add_cells(struct text *text, const struct text *cells)
{
    text_add_bytes(text, cells->chars, cells->length);
}

// For each rank from that of the figures to `last`.
static void write_ranks(struct sheet *sheet, struct rank_figures figures, int last, int peer)
{
    const struct result_key *key = &sheet->key;
    sheet->own.length = 0;
    csv_add(&sheet->own, "%d,%.9g,%" PRId64 ",", peer, figures.time_us, figures.wrong);
    add_cells(&sheet->own, &sheet->tail);
    if (summary_is_of_devices(key))
        csv_add(&sheet->own, key->test == TEST_COPY ? "%.9g,\n" : ",%.9g\n",
                summary_device_rate(key, figures.time_us));
    else
        csv_add(&sheet->own, ",\n");
    for (int rank = figures.rank; rank <= last; rank++) {
        add_cells(&sheet->rows, &sheet->lead);
        add_cells(&sheet->rows, &sheet->ranks[rank + 1]);
        add_cells(&sheet->rows, &sheet->own);
        sheet->ok &= text_flush_if_long(&sheet->rows, sheet->out);
    }
}

static void write_row(struct sheet *sheet, struct rank_figures figures, int peer)
{
    write_ranks(sheet, figures, figures.rank, peer);
}

// For what holds for all ranks alike.
static void write_each_rank(struct sheet *sheet, double time_us, int64_t wrong)
{
    int count = sheet->record->rank_count;
    write_ranks(sheet, (struct rank_figures){count > 0 ? 0 : NONE, time_us, wrong}, count - 1,
                NONE);
}

// One for each row. The caller frees them.
static struct limits *limits_of_rows(const struct record *record)
{
    struct limits *all = NEW_ARRAY(struct limits, summary_row_count(record));
    for (int i = 0; i < summary_row_count(record); i++)
        all[i] = NO_LIMITS;
    struct curves curves = curves_of(record);
    for (int i = 0; i < record->mark_count; i++) {
        const struct mark *mark = &record->marks[i];
        const struct result *row = curves_row(&curves, &mark->key);
        if (!row || mark->kind == MARK_FOR_INFORMATION)
            continue;
        struct limits *limits = &all[row - record->results];
        limits->status = mark->status > limits->status ? mark->status : limits->status;
        limits->min_busbw_gb_s = fmax(limits->min_busbw_gb_s, mark->min_busbw_gb_s);
        limits->max_time_us = fmin(limits->max_time_us, mark->max_time_us);
        limits->baseline_busbw_gb_s = fmax(limits->baseline_busbw_gb_s, mark->baseline_busbw_gb_s);
    }
    curves_free(&curves);
    return all;
}

static void write_rows(struct sheet *sheet)
{
    const struct record *record = sheet->record;
    struct limits *limits = limits_of_rows(record);
    for (int i = 0; i < summary_row_count(record); i++) {
        struct result row = summary_row(record, i);
        const struct workload *workload =
            i < record->result_count ? NULL : &record->workloads[i - record->result_count];
        begin_rows(sheet, &row, result_status_names[row.status], workload, &limits[i]);
        for (int k = 0; k < row.rank_count; k++)
            write_row(sheet, row.per_rank[k], NONE);
        if (workload)
            write_row(sheet, (struct rank_figures){NONE, row.time_us, row.wrong}, NONE);
        else if (row.rank_count == 0)
            write_each_rank(sheet, row.time_us, row.wrong == 0 ? 0 : NONE);
    }
    free(limits);
}

static struct result row_without_calls(int test, int64_t bytes)
{
    struct result row =
        result_blank(&(struct result_key){test, "", NONE, NONE, false, NONE, NONE, bytes, NONE});
    row.iterations = row.verified_iterations = NONE;
    return row;
}

static void write_link(struct sheet *sheet, const struct link *link)
{
    struct result row = row_without_calls(TEST_LINKS, link->bytes);
    row.algbw_gb_s = row.busbw_gb_s = link->bandwidth_gb_s;
    begin_rows(sheet, &row, link_status_names[link->status], NULL, &NO_LIMITS);
    double time_us = (double)link->bytes / link->bandwidth_gb_s / 1e3;
    write_row(sheet, (struct rank_figures){link->ranks[0], time_us, NONE}, link->ranks[1]);
}

// So that a run that measured nothing still gives its verdict and its ranks.
static void write_verdict(struct sheet *sheet)
{
    struct result row = row_without_calls(NONE, NONE);
    struct text headline = {0};
    outcome_headline(&headline, sheet->record);
    PUT(row.reason, "%s", text_chars(&headline));
    text_free(&headline);
    begin_rows(sheet, &row, "", NULL, &NO_LIMITS);
    write_each_rank(sheet, NAN, NONE);
}

static bool write_run(const struct record *record, FILE *out)
{
    struct sheet sheet = {record, out, .ok = true,
                          .ranks = NEW_ARRAY(struct text, record->rank_count + 1)};
    struct rank_summary *summaries = summary_ranks(record);
    sheet.ranks[0] = rank_cells(
        &(struct rank_record){.rank = NONE, .node = NONE, .local_rank = NONE, .status = NONE}, 0);
    for (int rank = 0; rank < record->rank_count; rank++)
        sheet.ranks[rank + 1] = rank_cells(&record->ranks[rank], summaries[rank].findings);
    free(summaries);

    for (int i = 0; i < record->link_count; i++)
        write_link(&sheet, &record->links[i]);
    write_rows(&sheet);
    if (sheet.lead.length == 0)
        write_verdict(&sheet);

    for (int at = 0; at <= record->rank_count; at++)
        text_free(&sheet.ranks[at]);
    free(sheet.ranks);
    text_free(&sheet.lead);
    text_free(&sheet.tail);
    text_free(&sheet.own);
    return text_flush(&sheet.rows, out) && sheet.ok;
}

bool render_csv(const struct record *record, FILE *out)
{
    bool written = fputs(HEADER, out) != EOF;
    int count;
    for (const struct record *run = record_runs(record, &count); written && count-- > 0; run++)
        written = write_run(run, out);
    return written;
}
