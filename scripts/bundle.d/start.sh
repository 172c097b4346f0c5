# shellcheck shell=bash
# The bundle's lib/start.sh, through which each of its programs starts. Every rank and daemon runs
# it for itself, since ssh and srun bring no settings of ours.

top=$(realpath "${BASH_SOURCE[0]%/*}/..") || exit 1

refuse() {
    echo "${0##*/}: $*" >&2
    exit 2
}

use_own_open_mpi() {
    [[ $top != *[:\;,\$]* ]] ||
        refuse "Open MPI cannot work from $top; move it to a path without ':', ';', ',' or '\$'"
    local notices=${OPAL_OUTPUT_STDERR_FD:-2} # ddpbench -g sets it
    unset "${!OPAL_@}" PMIX_DESTDIR {OMPI,PMIX}_MCA_mca_{base_,}component_path
    export OPAL_OUTPUT_STDERR_FD=$notices
    export OPAL_PREFIX=$top OPAL_BINDIR=$top/bin OPAL_SYSCONFDIR=$top/etc
    export OPAL_PKGLIBDIR=$top/lib/openmpi OPAL_PKGDATADIR=$top/share/openmpi
    export PMIX_SYSCONFDIR=$top/etc PMIX_PKGLIBDIR=$top/lib/pmix PMIX_PKGDATADIR=$top/share/pmix
    export HWLOC_PLUGINS_PATH=$top/lib/hwloc # there are none
    # A site's module may have chosen transports that only its own Open MPI has.
    [[ ${OMPI_MCA_pml:-ob1} == ob1 ]] || unset OMPI_MCA_{pml,btl,mtl,osc,coll}
    export PATH HOME=${HOME:-/}
}

# The host's driver and NCCL load into our process. Like us, they run on a newer glibc than they
# were built for but not on an older one, so the newer of the two is used.
needs_own_glibc() {
    local ours hosts
    hosts=$(getconf GNU_LIBC_VERSION) ||
        refuse "cannot tell the version of glibc; the bundle needs glibc, and its getconf on PATH"
    IFS=. read -r _ hosts _ <<<"$hosts"
    IFS=. read -r _ ours _ <"$top/lib/glibc/version" || refuse "$top is damaged; unpack it again"
    ((hosts < ours))
}

# run PROGRAM NAME ARGUMENTS...
run() {
    local program=$top/lib/ddpbench/$1
    $own_glibc || exec -a "$2" "$program" "${@:3}"
    exec "$top/lib/ddpbench/ld.so" --argv0 "$2" \
        --library-path "$top/lib/glibc${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}" "$program" "${@:3}"
}

# The loader only lists what it would load.
loader_finds_nccl() {
    [[ $(LD_TRACE_LOADED_OBJECTS=1 LD_PRELOAD=libnccl.so.2 run ddpbench ddpbench 2>/dev/null) == \
        *"libnccl.so.2 => "*/* ]]
}

# print_wheel FOLDER...: the first nvidia-nccl-* wheel in these folders of packages.
print_wheel() {
    local folder
    for folder; do
        [[ $folder == /* && -e $folder/nvidia/nccl/lib/libnccl.so.2 ]] || continue
        echo "$folder"
        return 0
    done
    return 1
}

find_wheel() {
    local folders
    print_wheel "${OMPI_DDPBENCH_WHEELS:-}" ${VIRTUAL_ENV:+"$VIRTUAL_ENV"/lib*/python*/site-packages} \
        ${CONDA_PREFIX:+"$CONDA_PREFIX"/lib/python*/site-packages} && return
    mapfile -t folders < <(python3 -c 'import sys; print(*sys.path, sep="\n")' 2>/dev/null </dev/null)
    print_wheel "${folders[@]}"
}

reaches_other_nodes() {
    [[ ! " $* " =~ \ --host\ localhost:[0-9]+\  ]] || return 1 # as ddpbench -g starts it
    [[ " $* " =~ \ (-H|--?(host|hostfile|default-hostfile|machinefile|rankfile|rf))\  ]] ||
        ((${SLURM_JOB_NUM_NODES:-1} > 1))
}

prepare_mpirun() {
    local folder
    # Open MPI hands the daemon's path to the other nodes' shells as it is.
    if [[ $top == *[][:space:]\'\"\\\`\&\|\<\>\(\)\*\?[]* ]] && reaches_other_nodes "$@"; then
        refuse "Open MPI cannot start other nodes from $top; move it to a path without spaces," \
            "quotes or other characters that a shell reads"
    fi
    export OMPI_MCA_orte_launch_agent=$top/bin/orted
    export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
    # No Python environment is active behind ssh, but every OMPI_ variable reaches the ranks.
    if folder=$(find_wheel); then export OMPI_DDPBENCH_WHEELS=$folder; fi
}

prepare_rank() {
    local folder
    if ! loader_finds_nccl && folder=$(find_wheel); then
        export LD_LIBRARY_PATH=${LD_LIBRARY_PATH:+$LD_LIBRARY_PATH:}$folder/nvidia/nccl/lib
    fi
}

# start PROGRAM ARGUMENTS...
start() {
    local name=$1 own_glibc=false
    use_own_open_mpi
    if needs_own_glibc; then own_glibc=true; fi
    # Given its full path as its name, mpirun would put our folders on the ranks' search paths.
    # ddpbench keeps the name that was typed, which may be one of nccl-tests'.
    case $1 in
    mpirun) prepare_mpirun "${@:2}" ;;
    orted) ;;
    *) name=$0 && prepare_rank ;;
    esac
    run "$1" "$name" "${@:2}"
}
