# shellcheck shell=bash
# Sourced by the scripts: installs packages, builds, and launches on this machine alone.

root=$(dirname "$(dirname "$(realpath "${BASH_SOURCE[0]}")")")
build_dir=$(realpath -m "${DDPBENCH_BUILD_DIR:-$root/build}")

say() { echo "${0##*/}: $*" >&2; }

# 1 is the one code that ddpbench itself never returns.
die() {
    say "$@"
    exit 1
}

# For --help: the comment at the top of the script, and then any further lines.
show_help() {
    sed -n '1d; /^# /!q; s/^# //p' "$0"
    (($# == 0)) || printf '%s\n' "$@"
    exit 0
}

asks_for_help() { [[ ${1:-} == -h || ${1:-} == --help ]]; }

# Shows a command's output only if it fails.
quietly() {
    local output
    output=$("$@" 2>&1 </dev/null) && return
    echo "$output" >&2
    die "failed: $*"
}

# --- Packages. Each need_* adds a Debian package to the list unless what it provides is there.

missing_packages=()

need_command() { PATH=$PATH:/usr/sbin:/sbin command -v "$1" >/dev/null || missing_packages+=("$2"); }

need_header() { cc -E -x c - <<<"#include <$1>" &>/dev/null || missing_packages+=("$2"); }

need_file() { [[ -e $1 ]] || missing_packages+=("$2"); }

# need_python_modules MODULE,... PACKAGE...: one Python must have them all.
need_python_modules() {
    python3 -c "import $1" &>/dev/null || /usr/bin/python3 -c "import $1" &>/dev/null ||
        missing_packages+=("${@:2}")
}

# The tests start their own copies of these daemons, so the packages' own must stay off.
unwanted_services=()

need_daemon() {
    local before=${#missing_packages[@]}
    need_command "$1" "$2"
    ((${#missing_packages[@]} == before)) || unwanted_services+=("$2.service")
}

need_bundle_tools() {
    need_command patchelf patchelf
    need_command strip binutils
}

need_test_tools() {
    need_build_tools
    need_bundle_tools
    need_header cmocka.h libcmocka-dev
    need_header hip/hip_version.h libamdhip64-dev
    need_python_modules pytest,xdist,jsonschema,mpi4py python3-{pytest,pytest-xdist,jsonschema,mpi4py}
    need_command chromium-headless-shell chromium-headless-shell
    need_command hipcc hipcc
    need_command hostname hostname
    need_command ip iproute2
    need_command mount mount
    need_command mpirun.mpich mpich
    need_command nft nftables
    need_command ninja ninja-build
    need_command nm binutils
    need_command sbatch slurm-client
    need_command sysctl procps
    need_command unshare util-linux
    need_daemon munged munge
    need_daemon promtool prometheus
    need_daemon slurmctld slurmctld
    need_daemon slurmd slurmd
    need_file /usr/share/i18n/locales/de_DE locales
}

need_mpich() {
    need_command mpiexec.mpich mpich
    need_file "/usr/include/$(uname -m)-linux-gnu/mpich/mpi.h" libmpich-dev
}

# Where CMakeLists.txt looks.
find_nvcc() { PATH=$PATH:${CUDA_HOME:-}/bin:/usr/local/cuda/bin command -v nvcc; }

need_build_tools() {
    need_command cc gcc
    need_command make make
    need_command cmake cmake
    need_command pkg-config pkg-config
    need_command mpicc libopenmpi-dev
    need_command mpirun openmpi-bin
    need_header stdio.h libc6-dev
    need_header hwloc.h libhwloc-dev
    need_header jansson.h libjansson-dev
    need_header yajl/yajl_parse.h libyajl-dev
    need_header unistr.h libunistring-dev
    if find_nvcc >/dev/null; then need_command g++ g++; fi
}

as_root() { if ((EUID == 0)); then "$@"; else sudo "$@"; fi; }

control_unwanted_services() {
    ((${#unwanted_services[@]})) && [[ -d /run/systemd/system ]] || return 0
    quietly as_root systemctl "$@" "${unwanted_services[@]}"
}

install_missing_packages() {
    ((${#missing_packages[@]})) || return 0
    local names=${missing_packages[*]} apt=(as_root env DEBIAN_FRONTEND=noninteractive apt-get)
    command -v apt-get >/dev/null || die "install your system's equivalents of: $names"
    if ((EUID == 0)); then
        say "installing $names"
    else
        command -v sudo >/dev/null || die "as root, run: apt-get install $names"
        say "installing $names, with sudo"
    fi
    # One unreachable source fails the update, though the packages may come from another.
    "${apt[@]}" update -qq >&2 </dev/null || say "apt-get update failed; trying the lists at hand"
    # Ubuntu has no such package, and the tests of the page are skipped without it.
    local package available=() browser=chromium-headless-shell
    for package in "${missing_packages[@]}"; do
        if [[ $package == "$browser" && -z $(apt-cache show "$browser" 2>/dev/null) ]]; then
            say "this system has no $browser; going on without it"
        else
            available+=("$package")
        fi
    done
    control_unwanted_services mask --runtime
    quietly "${apt[@]}" install -y --no-install-recommends "${available[@]}"
    control_unwanted_services unmask --runtime
    control_unwanted_services disable
    missing_packages=() unwanted_services=()
}

# --- Building

is_configured() { [[ -f $build_dir/cmake_install.cmake ]]; }

cached_setting() { sed -n "s/^$1:[A-Z]*=//p" "$build_dir/CMakeCache.txt" 2>/dev/null || true; }

configure() {
    local options
    read -ra options <<<"${DDPBENCH_CMAKE_ARGS:-}"
    cmake -S "$root" -B "$build_dir" "$@" "${options[@]}"
}

# A new folder gets Ninja, which finds at once that there is nothing to do. Many tests ask.
configure_tests() { CMAKE_GENERATOR=${CMAKE_GENERATOR:-Ninja} configure -DDDPBENCH_TESTS=ON "$@"; }

build() { cmake --build "$build_dir" --parallel "${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}" "$@"; }

lacks_cuda() { [[ $(cached_setting CMAKE_CUDA_COMPILER) == *NOTFOUND ]]; }

# A build folder that exists has found its tools already, perhaps outside PATH.
prepare_build_folder() {
    if ! is_configured; then
        need_build_tools
        if simulator_is_on; then need_header cmocka.h libcmocka-dev; fi
        install_missing_packages
        say "building in $build_dir"
        quietly configure
    elif [[ -n ${DDPBENCH_CMAKE_ARGS:-} ]] || { lacks_cuda && find_nvcc >/dev/null; }; then
        quietly configure
    fi
}

# Builds the targets that match a pattern. Which ones exist depends on whether CUDA was found.
build_matching() {
    local targets list=$build_dir/CMakeFiles/TargetDirectories.txt
    mapfile -t targets < <(sed -nE "s#.*/($1)\.dir\$#\1#p" "$list")
    ((${#targets[@]} == 0)) || quietly build --target "${targets[@]}"
}

# build_product [PATTERN]: with any further targets.
build_product() {
    local pattern="ddpbench[-_a-z]*${1:+|$1}"
    if simulator_is_on; then pattern+='|sim_(cudart|nccl|nvml|rccl|synapse)'; fi
    build_matching "$pattern"
    [[ -x $build_dir/ddpbench ]] || die "the build in $build_dir gave no ddpbench"
}

build_for_gpu_check() { build_product 'cuda_pattern_test|kernel_speed|bare_nccl'; }

# --- GPUs

simulator_is_on() {
    local folder folders
    IFS=: read -ra folders <<<"${LD_LIBRARY_PATH:-}"
    for folder in "${folders[@]}"; do
        [[ $(realpath -m "${folder:-.}") != "$build_dir/sim" ]] || return 0
    done
    return 1
}

# --- Launching

export_default() { [[ -v $1 ]] || export "$1=$2"; }

# Each MPI ignores the others' variables, and a value that the user has set stays.
prepare_local_launch() {
    export_default OMPI_ALLOW_RUN_AS_ROOT 1
    export_default OMPI_ALLOW_RUN_AS_ROOT_CONFIRM 1

    # More ranks than cores, and no rank confined to one core together with its helper threads.
    export_default OMPI_MCA_rmaps_base_oversubscribe 1
    export_default OMPI_MCA_hwloc_base_binding_policy none
    export_default PRTE_MCA_rmaps_default_mapping_policy :oversubscribe
    export_default PRTE_MCA_hwloc_default_binding_policy none

    # Shared memory and loopback only.
    [[ -v OMPI_MCA_oob_tcp_if_exclude ]] || export_default OMPI_MCA_oob_tcp_if_include lo
    if ! compgen -e | grep -E '^OMPI_MCA_(pml|btl|mtl)(_tcp_|$)' >/dev/null; then
        export OMPI_MCA_pml=ob1 OMPI_MCA_btl=^tcp,openib,ofi,uct,usnic
    fi
    export_default HYDRA_IFACE lo
    export_default FI_TCP_IFACE lo
    export_default FI_SOCKETS_IFACE lo
    export_default UCX_NET_DEVICES lo
}

# The launcher of the MPI that the build found; another one may start lone ranks.
find_launcher() {
    local launcher
    launcher=$(cached_setting MPIEXEC_EXECUTABLE)
    [[ -x $launcher ]] || launcher=mpirun
    command -v "${DDPBENCH_MPIRUN:-$launcher}" || die "cannot find ${DDPBENCH_MPIRUN:-$launcher}"
}
