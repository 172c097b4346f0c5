# shellcheck shell=bash
# Sourced by run and gpu-check: reads a JSON report on a node that may have neither Python nor jq.
# ddpbench writes each top-level key on a line, and each element of a list on one more.

# report_text REPORT KEY
report_text() { sed -n "s/^ \"$2\": \"\(.*\)\",\$/\1/p" "$1"; }

# report_list REPORT KEY
report_list() { sed -n "/^ \"$2\": \[\$/,/^ \]/s/^  //p" "$1"; }

# The name of each rank's device.
report_devices() { report_list "$1" ranks | sed -n 's/.*"device": {[^}]*"name": "\([^"]*\)".*/\1/p'; }

# The ids of the findings that fail the run.
report_failures() {
    report_list "$1" findings | sed -n '/"severity": "fail"/s/^{"id": "\([^"]*\)".*/\1/p' | sort -u
}

# report_fails_with REPORT ID
report_fails_with() { [[ -s $1 && $'\n'$(report_failures "$1")$'\n' == *$'\n'$2$'\n'* ]]; }

report_passes_a_variant() { [[ $(report_list "$1" results | grep '"variant": "') == *'"status": "pass"'* ]]; }

# judge_report REPORT RANKS: says what it proves of the NCCL back end, or fails and says why not.
judge_report() {
    local verdict backend failures ranks row calls=0 largest=0
    if [[ ! -s $1 ]]; then
        echo "no report"
        return 1
    fi
    verdict=$(report_text "$1" verdict) backend=$(report_text "$1" backend)
    failures=$(report_failures "$1") ranks=$(report_list "$1" ranks | wc -l)
    while read -r row; do
        if [[ $row =~ \"verified_iterations\":\ ([0-9]+) ]]; then calls=$((calls + BASH_REMATCH[1])); fi
        if [[ $row =~ \"bytes\":\ ([0-9]+) ]] && ((BASH_REMATCH[1] > largest)); then
            largest=${BASH_REMATCH[1]}
        fi
    done < <(report_list "$1" results | grep '"status": "pass"')
    if [[ $verdict != pass ]]; then
        echo "verdict ${verdict:-unreadable}${failures:+ (${failures//$'\n'/, })}"
    elif [[ $backend != nccl ]]; then
        echo "the back end was $backend"
    elif ((ranks != $2)); then
        echo "$ranks ranks ran instead of $2"
    elif ((calls == 0)); then
        echo "no call was verified"
    else
        echo "$ranks rank(s), $calls calls verified, up to $largest bytes"
        return 0
    fi
    return 1
}
