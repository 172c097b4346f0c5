# shellcheck shell=bash
# Sourced by scripts/bundle: puts programs in the current folder, with the libraries that they need.

binaries=()

# add_binary FILE PATH
add_binary() {
    add_file "$1" "$2"
    binaries+=("$2")
}

library_path() {
    realpath -e "/usr/lib/$(cc -print-multiarch)/$1" ||
        die "the build needs $1, which is not among the system's libraries; install its package"
}

# A library gets a name of its own, so that it and the host's cannot be taken for one another,
# whatever LD_LIBRARY_PATH says. The CUDA runtime keeps its name, for the simulator to replace it.
# The list grows as it is walked. It comes after add_glibc, whose libraries it leaves alone.
link_binaries() {
    local i binary library needed renames
    for ((i = 0; i < ${#binaries[@]}; i++)); do
        binary=${binaries[i]} renames=()
        needed=$(patchelf --print-needed "$binary")
        for library in $needed; do
            if [[ $library == libcudart.so.* ]]; then
                add_file "$(cached_setting CUDA_cudart_LIBRARY)" "lib/$library"
            elif [[ ! $library =~ ^(libnccl\.|ld-linux) && ! -e lib/glibc/$library ]]; then
                renames+=(--replace-needed "$library" "$library.bundled")
                [[ -e lib/$library.bundled ]] || add_library "$library"
            fi
        done
        strip --strip-unneeded "$binary"
        [[ $binary != *.bundled ]] || patchelf --set-soname "${binary##*/}" "$binary"
        ((${#renames[@]} == 0)) || patchelf "${renames[@]}" "$binary"
        # shellcheck disable=SC2016
        patchelf --set-rpath '$ORIGIN:$ORIGIN/..' "$binary"
    done
}

add_library() {
    local path
    path=$(library_path "$1")
    add_binary "$path" "lib/$1.bundled"
}

# For hosts whose own is older. Its loader lies beside the programs, since they find the GPU
# module from /proc/self/exe.
add_glibc() {
    local file files
    files=$(files_packaged_with "$(library_path libc.so.6)")
    for file in $files; do
        [[ ! $file =~ -gnu/lib[^/]*\.so\.[0-9]+$ ]] || add_file "$file" "lib/glibc/${file##*/}"
    done
    file=$(patchelf --print-interpreter lib/ddpbench/ddpbench)
    add_file "$file" lib/ddpbench/ld.so
    getconf GNU_LIBC_VERSION >lib/glibc/version
}
