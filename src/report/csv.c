// One table: a row for each rank and result, each link and each workload.
#include "report/files.h"

#include "base/alloc.h"
#include "report/escape.h"
#include "report/summary.h"
#include "report/sweeps.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

// A row is the run, what was measured, the rank, and that rank's own figures. Columns that
// came later follow, so that the others keep their places.
static const char HEADER[] =
    "verdict,exit_code,started,slurm_job_id,backend,verified,"
    "test,collective,dtype,op,in_place,root,group,bytes,count,model,bucket_mb,status,reason,"
    "iterations,verified_iterations,algbw_gb_s,busbw_gb_s,"
    "mark_status,min_busbw_gb_s,max_time_us,baseline_busbw_gb_s,"
    "rank,host,slurm_node,node,local_rank,device_uuid,device_bus_id,device_name,rank_status,"
    "findings,"
    "peer,time_us,wrong,variant,algorithm,protocol\n";

struct table {
    const struct record *record;
    FILE *out;
    bool ok;
    struct text lead;   // the cells before the rank's
    struct text tail;   // and those after its figures
    struct text *ranks; // the cells of each rank, and at the end those of no rank
};

struct measurement {
    struct result row;
    const char *status, *model;
    double bucket_mb;
    struct mark mark;
};

static void add_text(struct text *cells, const char *chars)
{
    csv_add_field(cells, chars);
    text_add(cells, ",");
}

static void add_name(struct text *cells, const char *const *names, int index)
{
    add_text(cells, index == NONE ? "" : names[index]);
}

static struct label integer(int64_t value)
{
    struct label label = {""};
    if (value != NONE)
        PUT(label.chars, "%" PRId64, value);
    return label;
}

static struct label real(double value)
{
    struct label label = {""};
    if (isfinite(value))
        PUT(label.chars, "%.9g", value);
    return label;
}

static struct text rank_cells(const struct rank_record *rank, uint64_t findings)
{
    struct text cells = {0}, ids = {0};
    text_add(&cells, "%s,", integer(rank->rank).chars);
    add_text(&cells, rank->host);
    add_text(&cells, rank->slurm_node);
    text_add(&cells, "%s,%s,", integer(rank->node).chars, integer(rank->local_rank).chars);
    add_text(&cells, rank->device.uuid);
    add_text(&cells, rank->device.bus_id);
    add_text(&cells, rank->device.name);
    add_name(&cells, rank_status_names, rank->status);
    summary_name_findings(&ids, findings);
    add_text(&cells, text_chars(&ids));
    text_free(&ids);
    return cells;
}

static struct measurement measurement_of(int test, int64_t bytes)
{
    struct result_key key = {test, "", NONE, NONE, false, NONE, NONE, bytes, NONE};
    struct measurement measurement = {result_blank(&key), "", "", NAN, marks_none()};
    measurement.row.iterations = measurement.row.verified_iterations = NONE;
    return measurement;
}

static void begin_rows(struct table *table, const struct measurement *measurement)
{
    const struct record *record = table->record;
    const struct result *row = &measurement->row;
    const struct result_key *key = &row->key;
    const struct mark *mark = &measurement->mark;
    struct text *cells = &table->lead;
    text_free(cells);
    text_add(cells, "%s,%s,", verdict_names[record->verdict], integer(record->exit_code).chars);
    add_text(cells, record->started);
    add_text(cells, record->slurm_job_id);
    add_text(cells, record->backend);
    add_text(cells, record->verified ? "true" : "false");
    add_name(cells, test_names, key->test);
    add_text(cells, key->collective);
    add_name(cells, dtype_names, key->dtype);
    add_name(cells, op_names, key->op);
    add_text(cells, !key->collective[0] ? "" : key->in_place ? "true" : "false");
    text_add(cells, "%s,%s,%s,%s,", integer(key->root).chars, integer(key->group).chars,
             integer(key->bytes).chars, integer(key->count).chars);
    add_text(cells, measurement->model);
    text_add(cells, "%s,%s,", real(measurement->bucket_mb).chars, measurement->status);
    add_text(cells, row->reason);
    text_add(cells, "%s,%s,%s,%s,", integer(row->iterations).chars,
             integer(row->verified_iterations).chars, real(row->algbw_gb_s).chars,
             real(row->busbw_gb_s).chars);
    add_name(cells, mark_status_names, mark->status);
    text_add(cells, "%s,%s,%s,", real(mark->min_busbw_gb_s).chars, real(mark->max_time_us).chars,
             real(mark->baseline_busbw_gb_s).chars);
    text_free(&table->tail);
    add_text(&table->tail, key->variant);
    add_text(&table->tail, row->method.algorithm);
    csv_add_field(&table->tail, row->method.protocol);
}

static void write_row(struct table *table, struct rank_figures figures, int peer)
{
    int at = figures.rank == NONE ? table->record->rank_count : figures.rank;
    table->ok = table->ok &&
                fprintf(table->out, "%s%s%s,%s,%s,%s\n", table->lead.chars, table->ranks[at].chars,
                        integer(peer).chars, real(figures.time_us).chars,
                        integer(figures.wrong).chars, table->tail.chars) > 0;
}

// For what holds for all ranks alike.
static void write_each_rank(struct table *table, int64_t wrong)
{
    for (int rank = 0; rank < table->record->rank_count; rank++)
        write_row(table, (struct rank_figures){rank, NAN, wrong}, NONE);
    if (table->record->rank_count == 0)
        write_row(table, (struct rank_figures){NONE, NAN, wrong}, NONE);
}

static void write_results(struct table *table)
{
    struct mark_index marks = mark_index_of(table->record);
    for (int i = 0; i < table->record->result_count; i++) {
        const struct result *row = &table->record->results[i];
        begin_rows(table, &(struct measurement){*row, result_status_names[row->status], "", NAN,
                                                marks_for(&marks, &row->key)});
        for (int k = 0; k < row->rank_count; k++)
            write_row(table, row->per_rank[k], NONE);
        if (row->rank_count == 0)
            write_each_rank(table, row->wrong == 0 ? 0 : NONE);
    }
    mark_index_free(&marks);
}

static void write_link(struct table *table, const struct link *link)
{
    struct measurement measurement = measurement_of(TEST_LINKS, link->bytes);
    measurement.status = link_status_names[link->status];
    measurement.row.algbw_gb_s = measurement.row.busbw_gb_s = link->bandwidth_gb_s;
    begin_rows(table, &measurement);
    double time_us = (double)link->bytes / link->bandwidth_gb_s / 1e3;
    write_row(table, (struct rank_figures){link->ranks[0], time_us, NONE}, link->ranks[1]);
}

static void write_workload(struct table *table, const struct workload *workload)
{
    struct measurement measurement = measurement_of(workload->test, workload->bytes);
    measurement.status = result_status_names[workload->status];
    measurement.model = workload->model;
    measurement.bucket_mb = workload->bucket_mb;
    struct result *row = &measurement.row;
    row->key.dtype = workload->dtype;
    PUT(row->reason, "%s", workload->reason);
    row->iterations = workload->steps;
    row->verified_iterations = workload->verified_steps;
    row->algbw_gb_s = workload->algbw_gb_s;
    row->busbw_gb_s = workload->busbw_gb_s;
    begin_rows(table, &measurement);
    write_row(table, (struct rank_figures){NONE, workload->step_time_us, workload->wrong}, NONE);
}

// So that a run that measured nothing still gives its verdict and its ranks.
static void write_verdict(struct table *table)
{
    struct measurement measurement = measurement_of(NONE, NONE);
    struct text headline = {0};
    summary_headline(&headline, table->record);
    PUT(measurement.row.reason, "%s", text_chars(&headline));
    text_free(&headline);
    begin_rows(table, &measurement);
    write_each_rank(table, NONE);
}

bool render_csv(const struct record *record, FILE *out)
{
    struct table table = {record, out, .ok = fputs(HEADER, out) != EOF,
                          .ranks = NEW_ARRAY(struct text, record->rank_count + 1)};
    struct rank_summary *summaries = summary_ranks(record);
    for (int rank = 0; rank < record->rank_count; rank++)
        table.ranks[rank] = rank_cells(&record->ranks[rank], summaries[rank].findings);
    free(summaries);
    table.ranks[record->rank_count] = rank_cells(
        &(struct rank_record){.rank = NONE, .node = NONE, .local_rank = NONE, .status = NONE}, 0);

    for (int i = 0; i < record->link_count; i++)
        write_link(&table, &record->links[i]);
    write_results(&table);
    for (int i = 0; i < record->workload_count; i++)
        write_workload(&table, &record->workloads[i]);
    if (table.lead.length == 0)
        write_verdict(&table);

    for (int at = 0; at <= record->rank_count; at++)
        text_free(&table.ranks[at]);
    free(table.ranks);
    text_free(&table.lead);
    text_free(&table.tail);
    return table.ok;
}
