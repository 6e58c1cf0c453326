# shellcheck shell=bash
# Bash completion. Commands, flags and choices come from --help, so they are always current.

_logitcheck() {
    local program=$1 word=$2 previous=$3 choices=''
    if ((COMP_CWORD == 1)); then
        choices="$("$program" --help | sed -n 's/^  \([a-z][a-z]*\) .*/\1/p') help --help --version"
    elif [[ $word == -* ]]; then
        choices="$("$program" "${COMP_WORDS[1]}" --help 2>/dev/null |
            sed -n 's/^  \(--*[a-z][a-z0-9_-]*\).*/\1/p') --help"
    elif [[ $previous == --* ]]; then
        # Only a value written as a|b|c is a choice. Any other falls back to file names.
        choices=$("$program" "${COMP_WORDS[1]}" --help 2>/dev/null |
            awk -v flag="$previous" '$1 == flag && $2 ~ /^[a-z][a-z0-9-]*\|/ {
                gsub(/\[.*\]/, "", $2); gsub(/\|/, " ", $2); print $2 }')
    fi
    mapfile -t COMPREPLY < <(compgen -W "$choices" -- "$word")
}

complete -o default -F _logitcheck logitcheck
