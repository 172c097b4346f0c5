#!/bin/bash
#SBATCH --job-name=ddpbench
#SBATCH --output=ddpbench-%j.out
#SBATCH --exclusive
#SBATCH --no-requeue
#SBATCH --no-kill
#SBATCH --time=30
#SBATCH --signal=B:USR1@180
#
# Accepts the nodes of a Slurm job: each node, then each rail, then the whole. A rejected node is
# left out from then on, and each stage that failed while it took part is run again.
# sbatch runs a copy of this file from its spool folder, so it relies on no other.
set -o pipefail

usage() {
    cat <<END
usage: sbatch -N NODES --gpus-per-node=GPUS acceptance.sbatch [OPTIONS] [-- DDPBENCH_OPTIONS]

  --program FILE        ddpbench, at the same path on every node (default: from PATH)
  --launcher COMMAND    srun --mpi=pmix (the default), or mpirun, with any options of its own
  --reports FOLDER      where the reports go (default: the working folder)
  --node-criteria FILE  pass marks for each node
  --rail-criteria FILE  pass marks for each rail
  --criteria FILE       pass marks for the whole
  --baseline-job ID     compare with that job's reports in the same folder
  --drain-limit N|N%    the drain script drains nobody if more nodes than this are rejected
  --duration TIME       soak the whole for this long

There is one rank for each task if the job asks for tasks, and else for each GPU.
DDPBENCH_OPTIONS go to every stage. The exit code is that of ddpbench.
END
}

readonly STAGES=(nodes rails whole) MOST_RUNS=4 USAGE=2 SET_UP=3 ERROR=7 INTERRUPTED=8
readonly PRECEDENCE=(2 4 6 7 3 5 8)
readonly OUTCOMES=(pass 'an error' 'bad usage or input' 'faulty set-up or hardware' 'wrong data'
    'too slow' 'a hang or a dead link' 'an error' incomplete)
# Stands for the runs that are still to come. Merged with it, no node is accepted.
readonly PENDING='{"schema_version": 1, "verdict": "incomplete", "exit_code": 8, "backend": "",
    "seed": null, "verified": true, "tests": {"bandwidth": "not-run"}, "findings": [],
    "ranks": [], "results": [], "links": [], "workloads": []}'

say() { echo "acceptance: $*"; }
refuse() { say "$@" >&2; exit $USAGE; }

read_options() {
    program=ddpbench folder=. baseline_job='' duration='' limit=() launcher=(srun --mpi=pmix)
    while (($#)) && [[ $1 != -- ]]; do
        [[ $1 != --*=* ]] || set -- "${1%%=*}" "${1#*=}" "${@:2}"
        case $1 in
        -h | --help) usage && exit ;;
        --program) program=$2 ;;
        --launcher) read -ra launcher <<<"$2" ;;
        --reports) folder=$2 ;;
        --node-criteria) criteria[nodes]=$2 ;;
        --rail-criteria) criteria[rails]=$2 ;;
        --criteria) criteria[whole]=$2 ;;
        --baseline-job) baseline_job=$2 ;;
        --drain-limit) limit=("$1" "$2") ;;
        --duration) duration=$2 ;;
        *) refuse "$1: unknown option; those of ddpbench go after --" ;;
        esac
        [[ $2 == *[^\ ]* ]] || refuse "$1: needs a value"
        shift 2
    done
    common_options=("${@:2}")
    [[ " $* " != *" --json"[\ =]* ]] || refuse "--json: the job names its reports itself; see --reports"
}

# A mistake should show now, and not after two stages have run.
check_inputs() {
    local file
    [[ $SLURM_JOB_ID && $SLURM_JOB_NODELIST ]] || refuse "submit this with sbatch; see --help"
    type -P "${launcher[0]}" >/dev/null || refuse "--launcher: cannot run ${launcher[0]}"
    if [[ ${launcher[*]} == *\ --container* ]]; then
        reader=("${launcher[@]}" -N1 -n1 "--nodelist=$SLURMD_NODENAME") # only the image may have it
    else
        file=$(type -P "$program") || refuse "cannot run $program; give --program FILE"
        program=$(realpath -s "$file") reader=()
    fi
    { mkdir -p -- "$folder" && [[ -w $folder ]]; } || refuse "--reports: cannot write in $folder"
    folder=$(realpath -s -- "$folder") && stem=$folder/ddpbench-$SLURM_JOB_ID
    for file in "${criteria[@]}" ${baseline_job:+"$folder/ddpbench-$baseline_job-nodes.json"}; do
        [[ $file == published || -r $file ]] || refuse "cannot read $file"
    done
}

# sbatch passes on the variables of any job that it is called in, so the controller is asked.
plan_launch() {
    local job kind count gpus=0 sizes=' NumTasks=([^ ]*) CPUs/Task=([^ ]*) .* NtasksPerN:B:S:C=([^:]*)'
    job=$(scontrol --oneliner show job "$SLURM_JOB_ID" | grep "^JobId=$SLURM_JOB_ID ")
    [[ $job != *' HetJobId='* ]] || refuse "this job is heterogeneous; submit one for each part"
    [[ $job =~ $sizes ]] || refuse "scontrol does not show job $SLURM_JOB_ID"
    ranks=${BASH_REMATCH[1]} cpus=${BASH_REMATCH[2]#N/A} per_node=${BASH_REMATCH[3]#[0*]}
    mapfile -t nodes < <(scontrol show hostnames "$SLURM_JOB_NODELIST") && job_nodes=${#nodes[@]}
    [[ $job =~ \ TresPerNode=([^ ]*) ]] && for kind in ${BASH_REMATCH[1]//,/ }; do
        [[ $kind =~ [:=]([0-9]+)$ ]] && count=${BASH_REMATCH[1]} || count=1 # as in gres/gpu:h100:8
        [[ $kind: != gres?gpu[:=]* ]] || ((gpus += count))
    done
    # A job that asks for no tasks is shown with one on each node.
    if [[ $ranks == "$SLURM_NTASKS" ]] && ((ranks > job_nodes || gpus == 0)); then
        ((ranks % job_nodes == 0)) && per_node=$((ranks / job_nodes)) || per_node=''
    else
        per_node=${per_node:-$((gpus > 0 ? gpus : SLURM_GPUS_ON_NODE))} ranks=$((per_node * job_nodes))
        ((ranks > 0)) || refuse "give sbatch --gpus-per-node or --ntasks-per-node"
    fi
    unset SLURM_{NPROCS,NTASKS,NTASKS_PER_NODE,CPUS_PER_TASK,GPUS_PER_NODE,HET_SIZE}
    [[ ! $per_node ]] || export SLURM_TASKS_PER_NODE="$per_node(x$job_nodes)" # mpirun's slots
}

# SLURM_JOB_GPUS is of this node alone, so the ranks are told which nodes hold another number.
list_other_gpu_counts() {
    local line node count own kinds gpus='[=,]gpu(:[^:,]+)?:([0-9]+)\(IDX(.*)'
    IFS=, read -ra own <<<"$SLURM_JOB_GPUS"
    export DDPBENCH_NODE_GPUS=''
    while read -r line kinds; do
        [[ $line == Nodes=* ]] || continue
        count=0
        while [[ $kinds =~ $gpus ]]; do count=$((count + BASH_REMATCH[2])) kinds=${BASH_REMATCH[3]}; done
        ((count == 0 || count == ${#own[@]})) || for node in $(scontrol show hostnames "${line#*=}"); do
            DDPBENCH_NODE_GPUS+=,$node=$count
        done
    done < <(scontrol --details show job "$SLURM_JOB_ID")
}

# Slurm's warning reaches only this shell. Both launchers pass it on to the ranks.
stop() {
    stopped_by=$1
    [[ ! $launcher_pid ]] || kill "-$1" "$launcher_pid" 2>/dev/null
}

launch() {
    local IFS=, place=()
    if [[ ${launcher[0]##*/} == srun ]]; then
        place=(--kill-on-bad-exit "--nodelist=${nodes[*]}" ${per_node:+"--ntasks-per-node=$per_node"})
        ((cpus < 2)) || place+=("--cpus-per-task=$cpus")
    elif ((${#nodes[@]} < job_nodes)); then
        place=(-host "${nodes[*]/%/:$per_node}")
    fi
    "${launcher[@]}" "${place[@]}" -n "$ranks" "$program" "$@" </dev/null &
    launcher_pid=$!
    [[ ! $stopped_by ]] || stop "$stopped_by"
    # A signal ends the wait, but not the launcher.
    while wait "$launcher_pid"; launcher_code=$?; kill -0 "$launcher_pid" 2>/dev/null; do :; done
    launcher_pid=''
}

# Sets `text`, and `code`, since a launcher's own cannot be trusted.
report() { text=$(trap '' TERM && "${reader[@]}" "$program" report "$@" </dev/null); code=$?; }

# render STEM COUNT JSON... OPTION...: also writes the page and the text of those COUNT reports.
render() {
    report "${@:3}" --html "$1.html"
    local first=$code
    # A full disk must not change the verdict.
    ((code != USAGE && code != ERROR)) || report "${@:3:$2}" 2>/dev/null
    ((code == first)) || unwritten=$ERROR
    [[ $code == [02-8] ]] || code=$ERROR
    [[ ! $text ]] || { printf '%s\n' "$text" >"$1.tmp" && mv "$1.tmp" "$1.txt"; } || unwritten=$ERROR
    rm -f "$1.tmp"
}

merge() {
    render "$stem" $# "$@" --json "$stem.json" --drain "$stem-drain.sh" "${limit[@]}" \
        --good-nodes "$stem-good-nodes" --bad-nodes "$stem-bad-nodes"
}

# False if the runs after it would fare no better.
run_stage() {
    local name=$stage file size baseline=''
    local options=("${common_options[@]}" ${criteria[$stage]:+--criteria "${criteria[$stage]}"})
    ((++tries[$stage] == 1)) || name+=-${tries[$stage]}
    # With one node, or one GPU in each, a split leaves every rank alone. That is no fault here.
    [[ $stage == whole ]] || options+=(--tests bandwidth --split "${stage%s}" --waive coverage)
    [[ $stage != whole || ! $duration ]] || options+=(--duration "$duration")
    for file in "$folder/ddpbench-$baseline_job-$stage"{,-[2-9]}.json; do
        [[ ! $baseline_job || ! -r $file ]] || baseline=$file # the stage's last run
    done
    [[ $baseline || ! $baseline_job ]] || summary+=("warning: $name is missing from the baseline job")
    echo && say "== $name"
    launch "${options[@]}" ${baseline:+--baseline "$baseline"} --json "$stem-$name.json"
    if [[ ! -s $stem-$name.json ]]; then
        summary+=("$name: no report; ${launcher[0]} returned $launcher_code")
        [[ $stopped_by ]] || fault=$((launcher_code == USAGE ? USAGE : SET_UP))
        return 1
    fi
    render "$stem-$name" 1 "$stem-$name.json"
    size=$(grep -oE '[0-9]+ ranks? on [0-9]+ nodes?' <<<"${text%%$'\n'*}")
    if [[ ($size || $code == 0) && ${size//s/} != "$ranks rank on ${#nodes[@]} node" ]]; then
        size="${size:-others} ran, not $ranks on ${#nodes[@]}"
        summary+=("$name: wrong rank count: $size; check the launcher")
        fault=$SET_UP && return 1
    fi
    summary+=("$name: ${OUTCOMES[code]}")
    [[ ! $text ]] || runs+=("$stem-$name.json")
    failed_on[$stage]=$((code == 0 ? 0 : ${#nodes[@]}))
    # Pass marks may be for the full number of nodes. That must not hide the fault that lowered it.
    [[ $size ]] || ((code == USAGE && ${#nodes[@]} < job_nodes)) || fault=$code
    [[ $size ]]
}

# Unless that would leave too few to test the network.
leave_out_rejected() {
    local left
    mapfile -t left < <(printf '%s\n' "${nodes[@]}" | grep -vxFf "$stem-bad-nodes")
    ((${#left[@]} > 1 && ${#left[@]} < ${#nodes[@]})) || return
    per_node=${per_node:-$((ranks / job_nodes))} nodes=("${left[@]}") ranks=$((per_node * ${#left[@]}))
    # If the node then goes down, Slurm can take the others' GPUs to be in use for good.
    export SLURM_OVERLAP=1 SLURM_JOB_NUM_NODES=${#nodes[@]}
    # Given only a total, Slurm 22.05 may grant a node of the step too few.
    [[ ! ${SLURM_GPUS:-} ]] || export SLURM_GPUS=$ranks SLURM_GPUS_PER_NODE=$per_node
}

# Sets `stage` to the first that has not run, or that failed with a node that is now left out.
next_stage() {
    for stage in "${STAGES[@]}"; do
        ((tries[$stage] == 0)) && return
        ((failed_on[$stage] > ${#nodes[@]} && tries[$stage] < MOST_RUNS)) && return
    done
}

conclude() {
    local line codes=" $code $fault $unwritten " verdict=FAIL
    printf '\n%s\n\n' "$text"
    for stage in "${STAGES[@]}"; do [[ ${tries[$stage]} ]] || summary+=("$stage: not run"); done
    for line in "${summary[@]}" ${stopped_by:+"stopped early, by SIG$stopped_by"}; do say "$line"; done
    say "reports: $stem.html, $stem-*"
    [[ ! $unwritten ]] || say "some reports, perhaps the drain script too, could not be written"
    grep -qs 'State=DRAIN' "$stem-drain.sh" &&
        say "to drain the nodes at fault: sh $(printf %q "$stem-drain.sh")"
    for code in "${PRECEDENCE[@]}" 0; do [[ $codes != *" $code "* ]] || break; done
    ((code != 0)) || { (($(wc -l <"$stem-good-nodes") == job_nodes)) && verdict=PASS; } || verdict=RETEST
    ((code != INTERRUPTED)) || verdict=INCOMPLETE
    say "$verdict (job $SLURM_JOB_ID, exit code $code)"
    exit "$code"
}

stopped_by='' launcher_pid='' fault='' unwritten='' runs=() summary=()
declare -A criteria=() tries=() failed_on=()
trap 'stop USR1' USR1
trap 'stop TERM' TERM INT

read_options "$@"
check_inputs
plan_launch
list_other_gpu_counts
rm -f "$stem"-{nodes,rails,whole}{,-[2-9]}.{json,txt,html} # job ids wrap around
trap 'rm -f "$stem-pending.json"' EXIT
pending=("$stem-pending.json") && echo "$PENDING" >"${pending[0]}" && merge "${pending[@]}"
[[ $code == "$INTERRUPTED" && ! $unwritten ]] || refuse "$program could not begin the reports in $folder"
while [[ ! $stopped_by ]] && next_stage && run_stage; do
    merge "${runs[@]}" "${pending[@]}"
    leave_out_rejected
    next_stage || pending=()
done
merge "${runs[@]}" "${pending[@]}"
conclude
