#include "measure/session.h"

#include <unistd.h>

// The reporter looks alone first, which spares a shared file system a request from every rank.
static int find_owner(struct job *job, const char *path)
{
    if (job_any(job, job->rank == REPORTER && access(path, R_OK) == 0))
        return REPORTER;
    int first = job_first(job, access(path, R_OK) == 0);
    return first == NONE ? REPORTER : first;
}

static void release_file(void *file)
{
    input_file_free(file);
}

bool shared_file_load(struct session *session, int owner, const char *path, size_t limit,
                      enum audience audience, struct input_file *file, struct text *problem)
{
    struct job *job = session->job;
    if (owner == NONE) {
        *file = (struct input_file){0};
        owner = find_owner(job, path);
        if (job->rank == owner)
            (void)input_file_read(file, path, limit); // the outcome is passed on
    }
    session_hold(session, file, release_file);
    int64_t outcome[] = {(int64_t)file->size, file->error};
    job_broadcast(job, owner, outcome, sizeof outcome);
    if (job->rank != owner) {
        input_file_free(file);
        *file = (struct input_file){.size = (size_t)outcome[0], .error = (int)outcome[1]};
    }
    if (file->error != 0) {
        session_forget(session, file);
        input_file_explain(file, path, limit, problem);
        return false;
    }
    bool is_audience = audience == TO_ALL_RANKS || job_keeps_record(job);
    if (is_audience && !file->bytes)
        file->bytes = NEW_ARRAY(char, file->size);
    if (audience == TO_ALL_RANKS)
        job_broadcast(job, owner, file->bytes, file->size);
    else
        job_send_to_recorders(job, owner, file->bytes, file->size);
    session_forget(session, file);
    if (!is_audience)
        input_file_free(file);
    return true;
}
