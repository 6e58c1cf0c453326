#!/usr/bin/env bash
# Holds the C sources to the layout of docs/internals/architecture.md: a folder includes only those before it,
# and no headers include each other in a circle.
set -euo pipefail
cd "$(dirname "$0")/.."

# A folder stands for its subfolders too, except host: each of its folders must be named here.
layers=(include core cuda golden preprocess host/cpu host host/model host/case host/tensors
    host/compare host/inputs host/diagnose host/check host/report suite cli)
# Programs of their own, which may include anything, and which nothing above may include.
layers+=(python tests bench examples)

sources=('*.c' '*.h' '*.cpp' '*.cu' '*.cuh')

# Prints "FILE HEADER" for each include of ours. Only public headers name a neighbour without a path.
list_includes() {
    git grep --untracked -oP '^\s*#\s*include ("[^"]+"|<logitcheck/[^>]+>)' -- "${sources[@]}" |
        sed -E 's/:.*["<](.*)[">]$/ \1/; s| logitcheck/| include/logitcheck/|
                s|^(.*/)([^/ ]+) ([^/]+)$|\1\2 \1\3|'
}

check_order() {
    { git ls-files --cached --others --exclude-standard -- "${sources[@]}" && list_includes; } |
        awk -v layers="${layers[*]}" '
            function rank(path, parts, depth, folder) {
                depth = split(path, parts, "/")
                folder = parts[1] == "host" && depth > 2 ? "host/" parts[2] : parts[1]
                return folder in ranks && path !~ /\.\.\// ? ranks[folder] : 0
            }
            function complain(message) { print message; failed = 1 }
            BEGIN { for (i = split(layers, names); i > 0; i--) ranks[names[i]] = i }
            !rank($NF) { complain($NF " is in a folder that has no place in the layout"); next }
            NF == 2 && rank($1) && rank($1) <= ranks["cli"] && rank($2) > rank($1) {
                complain($1 " includes " $2 ", which comes after it in the layout")
            }
            END { exit failed }' >&2
}

problems=0
check_order || problems=1
if ! list_includes | tsort >/dev/null; then
    echo "the headers above include each other in a circle" >&2
    problems=1
fi
if git grep --untracked -nP '^\s*#\s*include <(cuda|cub)' -- "${sources[@]}" \
    ':!cuda' ':!tests' ':!bench' ':!examples'; then
    echo "only cuda/ may see a CUDA header" >&2
    problems=1
fi
exit "$problems"
