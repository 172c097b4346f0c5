#!/bin/bash
#SBATCH --job-name=ddpbench
#SBATCH --output=ddpbench-%j.out
#SBATCH --exclusive
#SBATCH --no-requeue
#SBATCH --time=30
#SBATCH --signal=B:USR1@180
#
# Accepts the nodes of a Slurm job: each node, then each rail, then the whole.
# sbatch runs a copy of this file from its spool folder, so it relies on no other.
set -uo pipefail

usage() {
    cat <<END
usage: sbatch -N NODES --gpus-per-node=GPUS acceptance.sbatch [OPTIONS] [-- DDPBENCH_OPTIONS]

  --program FILE        ddpbench, at the same path on every node (default: from PATH)
  --launcher COMMAND    srun --mpi=pmix (the default), or mpirun, with any options of its own
  --reports FOLDER      where the reports go (default: the working folder)
  --node-criteria FILE  pass marks for each node
  --rail-criteria FILE  pass marks for each rail
  --criteria FILE       pass marks for the whole
  --baseline-job ID     compare each stage with that job's report in the same folder
  --duration TIME       soak the whole for this long

There is one rank for each task if the job asks for tasks, and else for each GPU.
DDPBENCH_OPTIONS go to every stage. The exit code is that of ddpbench.
END
}

readonly STAGES=(nodes rails whole) USAGE=2 SET_UP=3 ERROR=7 INTERRUPTED=8
readonly PRECEDENCE=(2 4 6 7 3 5 8)

say() { echo "acceptance: $*"; }
refuse() {
    say "$@" >&2
    exit $USAGE
}

read_options() {
    program=ddpbench folder=. baseline_job='' duration='' launcher=(srun --mpi=pmix)
    declare -gA criteria=()
    while (($#)) && [[ $1 != -- ]]; do
        [[ $1 != --*=* ]] || set -- "${1%%=*}" "${1#*=}" "${@:2}"
        case $1 in
        -h | --help) usage && exit ;;
        --program) program=${2-} ;;
        --launcher) read -ra launcher <<<"${2-}" ;;
        --reports) folder=${2-} ;;
        --node-criteria) criteria[nodes]=${2-} ;;
        --rail-criteria) criteria[rails]=${2-} ;;
        --criteria) criteria[whole]=${2-} ;;
        --baseline-job) baseline_job=${2-} ;;
        --duration) duration=${2-} ;;
        *) refuse "$1: unknown option; those of ddpbench go after --" ;;
        esac
        [[ ${2-} == *[^\ ]* ]] || refuse "$1: needs a value"
        shift 2
    done
    common_options=("${@:2}")
    [[ " $* " != *" --json"[\ =]* ]] || refuse "--json: the job names its reports itself; see --reports"
}

# A mistake should show now, and not after two stages have run.
check_inputs() {
    local found stage file
    [[ ${SLURM_JOB_ID-} && ${SLURM_JOB_NUM_NODES-} ]] || refuse "submit this with sbatch; see --help"
    found=$(type -P "$program") || refuse "cannot run $program; give --program FILE"
    [[ $found == /* ]] && program=$found || program=$PWD/$found
    type -P "${launcher[0]}" >/dev/null || refuse "--launcher: cannot run ${launcher[0]}"
    [[ $folder == /* ]] || folder=$PWD/$folder
    { mkdir -p "$folder" && [[ -w $folder ]]; } || refuse "--reports: cannot write in $folder"
    folder=$(realpath -s "$folder")
    stem=$folder/ddpbench-$SLURM_JOB_ID
    for stage in "${STAGES[@]}"; do
        file=${criteria[$stage]-published}
        [[ $file == published || -r $file ]] || refuse "cannot read $file"
        file=$folder/ddpbench-$baseline_job-$stage.json
        [[ ! $baseline_job || -r $file ]] || refuse "--baseline-job: cannot read $file"
    done
}

# The job holds all the GPUs of its nodes, but a step gets only those that were asked for.
count_asked_gpus() {
    local kind kinds count=0
    IFS=, read -ra kinds <<<"${SLURM_GPUS_PER_NODE:-${SLURM_GPUS_ON_NODE:-0}}"
    for kind in "${kinds[@]}"; do count=$((count + ${kind##*:})); done
    echo "$count"
}

plan_launch() {
    local gpus=${SLURM_GPUS_ON_NODE-0} per_node=''
    nodes=$SLURM_JOB_NUM_NODES ranks=${SLURM_NTASKS-}
    if [[ ! $ranks ]]; then
        per_node=${SLURM_NTASKS_PER_NODE:-$(count_asked_gpus)}
        ((per_node > 0)) || refuse "give sbatch --gpus-per-node or --ntasks-per-node"
        ranks=$((per_node * nodes))
        export SLURM_TASKS_PER_NODE="$per_node(x$nodes)" # mpirun takes its slots from this
    fi
    if [[ ${launcher[0]##*/} == srun ]]; then
        # Some versions of srun do not inherit the CPUs per task.
        launcher+=(--kill-on-bad-exit ${per_node:+"--ntasks-per-node=$per_node"}
            ${SLURM_CPUS_PER_TASK:+"--cpus-per-task=$SLURM_CPUS_PER_TASK"})
    fi
    launcher+=(-n "$ranks")
    ((ranks >= gpus * nodes)) || caveat="the job has fewer tasks than GPUs, so some were not tested"
}

# Slurm's warning reaches only this shell. Both launchers pass it on to the ranks.
stop() {
    stopped_by=$1
    [[ ! $launcher_pid ]] || kill "-$1" "$launcher_pid" 2>/dev/null
}

launch() {
    "${launcher[@]}" "$program" "$@" </dev/null &
    launcher_pid=$!
    [[ ! $stopped_by ]] || stop "$stopped_by"
    # A signal ends the wait, but not the launcher.
    while :; do
        wait "$launcher_pid"
        launcher_code=$?
        kill -0 "$launcher_pid" 2>/dev/null || break
    done
    launcher_pid=''
}

run_stage() {
    local stage=$1 options=(${common_options[@]+"${common_options[@]}"})
    # With one node, or one GPU in each, a split leaves every rank alone. That is no fault here.
    case $stage in
    nodes) options+=(--tests bandwidth --split node --waive coverage) ;;
    rails) options+=(--tests bandwidth --split rail --waive coverage) ;;
    whole) options+=(${duration:+--duration "$duration"}) ;;
    esac
    [[ ! ${criteria[$stage]-} ]] || options+=(--criteria "${criteria[$stage]}")
    [[ ! $baseline_job ]] || options+=(--baseline "$folder/ddpbench-$baseline_job-$stage.json")
    launch "${options[@]}" --json "$stem-$stage.json"
}

# write_whole FILE TEXT: leaves all of it there, or no file.
write_whole() {
    printf '%s\n' "$2" >"$1.tmp" && mv "$1.tmp" "$1" && return
    rm -f "$1.tmp"
    codes[files]=$ERROR
}

# Sets the stage's code and outcome from its JSON, since a launcher's own code cannot be trusted.
# False if the stages after it would fare no better.
judge_stage() {
    local stage=$1 report=$stem-$1 text size='([0-9]+) ranks? on ([0-9]+) nodes?'
    if [[ ! -s $report.json ]]; then
        codes[$stage]=$SET_UP
        ((launcher_code != USAGE)) || codes[$stage]=$USAGE
        [[ ! $stopped_by ]] || codes[$stage]=$INTERRUPTED
        outcomes[$stage]="no report; ${launcher[0]} returned $launcher_code"
        return 1
    fi
    # The verdict first, and by itself, so that a full disk cannot change it.
    text=$("$program" report "$report.json")
    codes[$stage]=$?
    if [[ $text ]]; then
        "$program" report "$report.json" --drain "$report.drain" --html "$report.html" >/dev/null
        (($? == codes[$stage])) || codes[files]=$ERROR
        write_whole "$report.txt" "$text"
    fi
    case ${codes[$stage]} in
    0) outcomes[$stage]=pass ;;
    2) outcomes[$stage]='bad usage or input' ;;
    3) outcomes[$stage]='faulty set-up or hardware' ;;
    4) outcomes[$stage]='wrong data' ;;
    5) outcomes[$stage]='too slow' ;;
    6) outcomes[$stage]='a hang or a dead link' ;;
    8) outcomes[$stage]='incomplete' ;;
    *) outcomes[$stage]='an error' codes[$stage]=$ERROR ;;
    esac

    local ran="an unknown number of ranks"
    if [[ ${text%%$'\n'*} =~ $size ]]; then
        [[ ${BASH_REMATCH[1]}:${BASH_REMATCH[2]} != "$ranks:$nodes" ]] || return 0
        ran=${BASH_REMATCH[0]}
    elif ((codes[$stage] != 0)); then
        return 1 # the ranks never met
    fi
    codes[$stage]=$SET_UP
    outcomes[$stage]="wrong rank count: $ran ran, not $ranks on $nodes; check the launcher"
    rm -f "$report.drain"
    return 1
}

# The stages' scripts in turn, unless together they name too many nodes for any one to be blamed.
print_drain_script() {
    local part bad=0
    printf '#!/bin/sh\n# Written by ddpbench for Slurm job %s, from all its stages.\n' "$SLURM_JOB_ID"
    (($# == 0)) || bad=$(sed -n 's/^# Looks bad: //p' "$@" | sort -u | wc -l)
    if (($# == 0)); then
        echo "echo 'ddpbench: nobody is drained: no stage ran as it was asked to'"
    elif ((bad > 1 && 4 * bad > nodes)); then
        grep -h '^# Looks bad: ' "$@" | sort -u
        echo "echo 'ddpbench: nobody is drained: $bad of $nodes nodes look bad, which is over" \
            "a quarter, so look for a cause that they share'"
    else
        echo 'failed=0'
        for part; do
            printf '\necho "== %s"\n(\n' "$(basename "${part##*-}" .drain)"
            sed 1d "$part" || return
            echo ') || failed=1'
        done
        # shellcheck disable=SC2016 # the drain script expands it
        echo 'exit "$failed"'
    fi
}

write_drain_script() {
    local stage script parts=()
    for stage in "${STAGES[@]}"; do
        [[ ! -s $stem-$stage.drain ]] || parts+=("$stem-$stage.drain")
    done
    if script=$(print_drain_script ${parts[@]+"${parts[@]}"}); then
        write_whole "$stem-drain.sh" "$script"
    else
        codes[files]=$ERROR
    fi
    rm -f "$stem"-*.drain
}

conclude() {
    local stage code verdict=FAIL
    echo
    for stage in "${STAGES[@]}"; do say "$stage: ${outcomes[$stage]-not run}"; done
    [[ ! $caveat ]] || say "warning: $caveat"
    [[ ! $stopped_by ]] || say "stopped early, by SIG$stopped_by"
    say "reports: $stem-*"
    [[ ! ${codes[files]-} ]] || say "some reports, perhaps the drain script too, could not be written"
    if grep -qs 'State=DRAIN' "$stem-drain.sh"; then
        say "to drain the nodes at fault: sh $(printf %q "$stem-drain.sh")"
    fi
    for code in "${PRECEDENCE[@]}" 0; do [[ " ${codes[*]} " != *" $code "* ]] || break; done
    ((code != 0)) || verdict=PASS
    ((code != INTERRUPTED)) || verdict=INCOMPLETE
    say "$verdict (job $SLURM_JOB_ID, exit code $code)"
    exit "$code"
}

stopped_by='' launcher_pid='' caveat=''
trap 'stop USR1' USR1
trap 'stop TERM' TERM INT
declare -A codes=([nodes]=$INTERRUPTED [rails]=$INTERRUPTED [whole]=$INTERRUPTED) outcomes=()

read_options "$@"
check_inputs
plan_launch
rm -f "$stem"-{nodes,rails,whole}.{json,txt,html,drain} "$stem-drain.sh" # job ids wrap around
for stage in "${STAGES[@]}"; do
    [[ ! $stopped_by ]] || break
    echo
    say "== $stage"
    run_stage "$stage"
    judge_stage "$stage" || break
done
write_drain_script
conclude
