# shellcheck shell=bash
# Sourced by scripts/bundle: remembers where each file of the current folder came from, and puts
# the licences of those packages beside them.
# shellcheck disable=SC2154 # build_dir is the caller's

declare -A origins packages

# add_file FILE PATH
add_file() {
    origins[$2]=$(realpath -e "$1")
    [[ -d ${2%/*} ]] || mkdir -p "${2%/*}"
    cp "${origins[$2]}" "$2"
}

# Fills `packages` for these files, in one query since it is slow. dpkg may know /usr/lib as /lib.
find_packages() {
    local package file
    while read -r package file; do
        packages[/usr${file#/usr}]=${package%:}
    done < <(dpkg-query --search "$@" "${@#/usr}" 2>/dev/null)
}

files_packaged_with() {
    local file
    file=$(realpath -e "$1")
    find_packages "$file"
    [[ ${packages[/usr${file#/usr}]:-} ]] ||
        die "$file belongs to no package, so its licence is unknown"
    dpkg-query --listfiles "${packages[/usr${file#/usr}]}"
}

# A toolkit that is no Debian package: NVIDIA's installer, its wheels, or conda's package, whose
# licence stays in conda's cache.
cuda_licence() {
    local file cached above=${1%/*}/..
    cached=$(grep -hsoP '"extracted_package_dir": "\K[^"]+' "$above"/../../conda-meta/cuda-cudart_*.json) || true
    for file in "$above"{,/../..}/EULA.txt "$cached/info/licenses/LICENSE" \
        "$above"{/dist-info,/../..}/nvidia_cuda_runtime*/{,licenses/}License.txt; do
        if [[ -s $file ]]; then echo "$file" && return; fi
    done
}

# copy_licence FILE NAME, with the standard texts that it only points to.
copy_licence() {
    local text
    install -D -m 644 "$1" "licences/$2"
    while read -r text; do
        [[ -s $text ]] || die "$1 refers to $text, which is missing; reinstall base-files"
        install -D -m 644 -t licences/common-licenses "$text"
    done < <(grep -o '/usr/share/common-licenses/[-+.[:alnum:]]*[[:alnum:]]' "$1" | sort -u)
}

# licences/INDEX has a line for every file: its path, its licence in that folder, and its source.
add_licences() {
    local path origin package licence name source index=
    local -A sources=()
    find_packages "${origins[@]}"
    while read -r path; do
        origin=${origins[$path]:-}
        package=${packages[/usr${origin#/usr}]:-} name=${package%:*}
        if [[ -z $origin || $origin == "$build_dir"/* ]]; then
            index+=$path$'\t-\tddpbench\n'
            continue
        elif [[ $package ]]; then
            licence=/usr/share/doc/$name/copyright
            source=${sources[$name]:-}
            [[ $source ]] ||
                source=$(dpkg-query --show -f '${source:Package} ${source:Version}' "$package")
        elif [[ $path == lib/libcudart.so.* ]]; then
            licence=$(cuda_licence "$origin") name=cuda-runtime source="the CUDA toolkit"
        else
            die "$origin belongs to no package, so its licence is unknown"
        fi
        [[ -s $licence ]] ||
            die "found no licence for $origin${licence:+ at $licence}; reinstall ${package:-$source}" \
                "with its documentation"
        [[ ${sources[$name]:-} ]] || copy_licence "$licence" "$name"
        sources[$name]=$source
        index+=$path$'\t'$name$'\t'$source$'\n'
    done < <(find . -type f -printf '%P\n' | sort)
    printf %s "$index" >licences/INDEX
}
