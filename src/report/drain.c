// A shell script that drains the rejected nodes.
#include "report/files.h"

#include "report/drain_plan.h"
#include "report/fabric.h"

static const char *const EXEMPTION_WORDS[EXEMPTION_COUNT] = {
    [EXEMPTION_WARNING] = "a warning, or a waived finding, shows no node to be faulty",
    [EXEMPTION_SET_UP] = "that is a fault of the set-up or the software, not of a node",
    [EXEMPTION_OUTSIDE_TEST] = "it happened at start-up or teardown, not in a test",
    [EXEMPTION_LINK] = "it concerns a link, and the node at either end may be healthy",
    [EXEMPTION_SUSPECT] = "it names only suspects, and their nodes may be healthy",
    [EXEMPTION_SWITCH] = "it concerns a switch, and the nodes under it may all be healthy",
    [EXEMPTION_NOBODY_NAMED] = "the evidence singles out no node",
    [EXEMPTION_NO_NAME] = "the node has no name of its own, so find it by its rank",
    [EXEMPTION_EXPLAINED] = "the slowness may come from the finding ",
};

// A node's state is read when the script is run, which may be long after it was written.
static const char HELPERS[] =
    "status=0\n"
    "fail() { printf 'ddpbench: %s is not drained: %s\\n' \"$1\" \"$2\" >&2; status=1; }\n"
    "\n"
    "# True unless the node is out of service already, in which case its reason must stay.\n"
    "may_drain() {\n"
    "    node=$(scontrol show node \"$1\" 2>&1) || { fail \"$1\" \"$node\"; return 1; }\n"
    "    shows() { printf '%s\\n' \"$node\" | grep -Eq \"(^| )$1\"; }\n"
    "    # Slurm reads some names as lists of nodes.\n"
    "    if printf '%s\\n' \"$node\" | sed -n 's/^NodeName=\\([^ ]*\\).*/\\1/p' |\n"
    "        grep -Fqvx -e \"$1\"; then\n"
    "        fail \"$1\" 'Slurm takes that name for other nodes'\n"
    "        return 1\n"
    "    fi\n"
    "    # A node that Slurm itself has set down would return to service when it answers again.\n"
    "    if shows 'State=[^ ]*(DRAIN|FAIL)' ||\n"
    "        { shows 'State=DOWN' && ! shows 'Reason=Not responding'; }; then\n"
    "        printf 'ddpbench: %s is left as it is, out of service already: %s\\n' \"$1\" \\\n"
    "            \"$(printf '%s\\n' \"$node\" | sed -n 's/.*Reason=//p')\"\n"
    "        return 1\n"
    "    fi\n"
    "}\n"
    "\n"
    "report() {\n"
    "    if [ \"$1\" = 0 ]; then\n"
    "        printf 'ddpbench: %s is drained\\n' \"$2\"\n"
    "    else\n"
    "        fail \"$2\" 'scontrol refused'\n"
    "    fi\n"
    "}\n";

// Makes the script print `sentence`, which is emptied.
static void add_saying(struct text *out, struct text *sentence)
{
    text_add(out, "printf 'ddpbench: %%s\\n' ");
    text_add_shell_word(out, text_chars(sentence));
    text_add(out, "\n");
    text_free(sentence);
}

static void add_faulty_switches(struct text *out, const struct record *record, finding_set standing)
{
    struct node_list nodes = summary_nodes(record);
    struct switch_summary *switches = fabric_switches(record, &nodes);
    for (int i = 0; i < record->switch_count; i++) {
        if (switches[i].status != RANK_FAULTY || !(switches[i].findings & standing))
            continue;
        struct text words = {0};
        summary_name_findings(&words, switches[i].findings);
        text_add(&words, "%s", switches[i].node_count > 0 ? "; above " : "");
        fabric_name_nodes(&words, &switches[i]);
        text_add_line(out, "# Switch at fault: %s (%s)", record->switches[i].name, words.chars);
        text_free(&words);
    }
    fabric_switches_free(switches, record);
    node_list_free(&nodes);
}

static void add_opening(struct text *out, const struct record *record,
                        const struct drain_plan *plan)
{
    text_add(out, "#!/bin/sh\n# Written by ddpbench for the run of ");
    text_add_shell_word(out, record->started);
    if (record->slurm_job_id[0]) {
        text_add(out, ", Slurm job ");
        text_add_shell_word(out, record->slurm_job_id);
    }
    text_add(out, ".\n# Read it, then run it with sh as a Slurm administrator.\n");
    for (int i = 0; i < plan->bad_count; i++)
        text_add(out, "# Looks bad: %s\n", plan->bad[i].node->name);
    int count;
    for (const struct record *run = record_runs(record, &count); count-- > 0; run++)
        add_faulty_switches(out, run, record_findings(record, SEVERITY_FAIL));
    text_add(out, "\n");
}

static void add_exemption(struct text *out, const struct drain_plan *plan, int exemption,
                          const char *lead, finding_set ids)
{
    if (!ids)
        return;
    struct text sentence = {0};
    text_add(&sentence, "%s", lead);
    summary_name_findings(&sentence, ids);
    text_add(&sentence, ": %s", EXEMPTION_WORDS[exemption]);
    if (exemption == EXEMPTION_EXPLAINED) {
        summary_name_findings(&sentence, plan->excuses);
        text_add(&sentence, "; mend that and run again");
    }
    add_saying(out, &sentence);
}

// Of two findings with one id, one may drain a node and the other not.
static void add_exemptions(struct text *out, const struct drain_plan *plan)
{
    finding_set draining = 0;
    for (int i = 0; i < plan->bad_count; i++)
        draining |= plan->bad[i].is_drained ? plan->bad[i].node->reasons : 0;
    for (int exemption = 0; exemption < EXEMPTION_COUNT; exemption++) {
        finding_set ids = plan->exempt[exemption];
        add_exemption(out, plan, exemption, "no drain for ", ids & ~draining);
        add_exemption(out, plan, exemption, "no further drain for other cases of ", ids & draining);
    }
}

static void name_held_back(struct text *sentence, const struct drain_plan *plan)
{
    const char **names = NEW_ARRAY(const char *, plan->bad_count);
    int count = 0;
    for (const struct bad_node *bad = plan->bad; bad < END_OF(plan->bad, plan->bad_count); bad++)
        if (plan->limit == NONE ? bad->signs & plan->shared : bad->node->verdict == NODE_REJECT)
            names[count++] = bad->node->name;
    text_add(sentence, "%d of %d nodes look bad (", count, plan->judgement.count);
    text_add_hosts(sentence, names, count);
    if (plan->limit != NONE)
        text_add(sentence, "), and --drain-limit allows %d", plan->limit);
    else
        text_add(sentence,
                 "), which is over a quarter, so look for a cause that they share, or "
                 "give --drain-limit %d",
                 plan->faulty_count);
    free((void *)names);
}

static void add_why_not(struct text *out, const struct record *record,
                        const struct drain_plan *plan)
{
    struct text sentence = {0};
    text_add(&sentence, "%s",
             plan->drained_count == 0 ? "nobody is drained: " : "some are not drained: ");
    if (plan->drained_count < plan->faulty_count)
        name_held_back(&sentence, plan);
    else
        text_add(&sentence, "%s",
                 record->verdict == VERDICT_PASS ? "the run passed"
                 : record->verdict == VERDICT_FAIL
                     ? "the run failed, but traced no fault to a node"
                     : "the run did not finish, and traced no fault to a node");
    add_saying(out, &sentence);
}

static void add_drain(struct text *out, const struct record *record, const struct bad_node *bad)
{
    struct text name = {0}, reason = {0};
    text_add_shell_word(&name, bad->node->name);
    text_add(&reason, "%s", text_chars(&bad->detail));
    text_add_item(&reason, "; ", "ddpbench: ");
    summary_name_findings(&reason, bad->node->reasons);
    if (record->slurm_job_id[0])
        text_add(&reason, " (job %s)", record->slurm_job_id);

    text_add(out, "\nif may_drain %s; then\n", name.chars);
    text_add(out, "    scontrol update NodeName=%s State=DRAIN Reason=", name.chars);
    text_add_shell_word(out, reason.chars);
    text_add(out, "\n    report $? %s\nfi\n", name.chars);
    text_free(&name);
    text_free(&reason);
}

bool render_drain(const struct record *record, FILE *out)
{
    struct drain_plan plan = drain_decide(record);
    struct text script = {0};
    add_opening(&script, record, &plan);
    add_exemptions(&script, &plan);
    if (plan.drained_count == 0 || plan.drained_count < plan.faulty_count)
        add_why_not(&script, record, &plan);
    if (plan.drained_count > 0) {
        text_add(&script, "%s", HELPERS);
        for (int i = 0; i < plan.bad_count; i++)
            if (plan.bad[i].is_drained)
                add_drain(&script, record, &plan.bad[i]);
        text_add(&script, "exit \"$status\"\n");
    }
    drain_plan_free(&plan);
    return text_flush(&script, out);
}
