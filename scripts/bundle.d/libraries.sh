# shellcheck shell=bash
# Sourced by scripts/bundle: puts programs in the current folder, with the libraries that they need.

binaries=()

# add_binary FILE PATH
add_binary() {
    add_file "$1" "$2"
    binaries+=("$2")
}

library_path() {
    local path
    path=$(/sbin/ldconfig -p | sed -n "s#^\t$1 (.*) => \(\(/usr\)\?/lib/$(cc -print-multiarch)/.*\)#\1#p")
    [[ $path ]] || die "no package of this system has installed $1; run ldconfig, or install it"
    echo "${path%%$'\n'*}"
}

# A library gets a name of its own, so that it and the host's cannot be taken for one another,
# whatever LD_LIBRARY_PATH says. The CUDA runtime keeps its name, for the simulator to replace it.
# The list grows as it is walked.
link_binaries() {
    local i binary library needed renames glibc
    glibc=$(files_packaged_with "$(library_path libc.so.6)")$'\n'
    for ((i = 0; i < ${#binaries[@]}; i++)); do
        binary=${binaries[i]} renames=()
        needed=$(patchelf --print-needed "$binary")
        for library in $needed; do
            if [[ $library == libcudart.so.* ]]; then
                add_file "$(cached_setting CUDA_cudart_LIBRARY)" "lib/$library"
            elif [[ $library != libnccl.so.* && $glibc != *"/$library"$'\n'* ]]; then
                renames+=(--replace-needed "$library" "$library.bundled")
                [[ -e lib/$library.bundled ]] || add_library "$library"
            fi
        done
        # One kind of change at a time: older versions of patchelf spoil a file otherwise.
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
    local file
    for file in $(files_packaged_with "$(library_path libc.so.6)"); do
        if [[ $file =~ -gnu/lib[^/]*\.so\.[0-9]+$ ]]; then add_file "$file" "lib/glibc/${file##*/}"; fi
    done
    file=$(patchelf --print-interpreter lib/ddpbench/ddpbench)
    add_file "$file" lib/ddpbench/ld.so
    getconf GNU_LIBC_VERSION >lib/glibc/version
}
