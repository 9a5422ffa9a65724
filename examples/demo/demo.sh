#!/usr/bin/env bash
# Gives the example library a history in git, runs `ulpgate ci` at each commit, and serves it all.
#
#   examples/demo/demo.sh ULPGATE FOLDER [HOST:PORT]
#
# FOLDER/history is made anew. At a terminal it serves until Ctrl-C, and otherwise says how to.
set -euo pipefail
here=$(dirname "$(realpath "$0")")
ulpgate=$(realpath "${1:?the ulpgate program is needed}")
work=$(realpath -m "${2:?a folder to work in is needed}")/history
address=${3:-127.0.0.1:8080}

rm -rf "$work"
mkdir -p "$work"
cp -r "$here/library" "$here/fastexp" "$here/../../kernels/include" "$work"
cd "$work/library"

# Neither the user's settings for git, nor a CI that runs this, belong to the example's history.
unset "${!GIT_@}" "${!GITHUB_@}" "${!CI_@}" ULPGATE_RUNNER
export GIT_CONFIG_GLOBAL=/dev/null GIT_CONFIG_SYSTEM=/dev/null CFLAGS=-I../include
git init --quiet --initial-branch=main
git config user.name demo
git config user.email demo@example.com

# Starts a server, and waits for the line with its address. It ends when this script does.
serve() {
    exec {said}< <(exec setpriv --pdeathsig TERM "$ulpgate" serve --data "$work/data" --listen "$1")
    server=$!
    read -r line <&"$said" || return 1
    ULPGATE_SERVER=$(grep -o 'http://[^/]*' <<<"$line")
}

measure() {
    local status=0
    printf '%s %-58s' "$(git log -1 --format=%h)" "${1:-$(git log -1 --format=%s)}"
    "$ulpgate" ci --seed 1 >../ci.log 2>&1 || status=$?
    if ((status > 1)) || ! grep -q '^dashboard: stored' ../ci.log; then
        cat ../ci.log >&2
        exit 1
    fi
    ((status)) && echo blocked || echo passed
}

commit() {
    git apply "$1"
    git commit --quiet --all --message "$(head -1 "$1")"
}

serve "$address" || serve "${address%:*}:0"
trap 'kill "$server" 2>/dev/null && wait "$server"' EXIT
ULPGATE_TOKEN=$("$ulpgate" token create --data "$work/data" --project demo 2>../ci.log) || {
    cat ../ci.log >&2
    exit 1
}
export ULPGATE_SERVER ULPGATE_TOKEN

git add .
git commit --quiet --message "Add RMSNorm and SwiGLU"
measure
"$ulpgate" accept .ulpgate/report.json >../ci.log
git add ulpgate.lock
for patch in "$here"/history/[0-9]*.patch; do
    commit "$patch"
    measure
done
CFLAGS+=" -DFASTEXP_UPGRADED"
measure "The same commit, with a new release of its dependency"
"$ulpgate" accept .ulpgate/report.json --reason "fastexp 2 gives up a digit for speed" >../ci.log
git commit --quiet --all --message "Accept the precision of fastexp 2"
measure
git switch --quiet --create float32-sums
commit "$here/history/branch.patch"
measure "On a branch: $(git log -1 --format=%s)"

if [[ -t 0 && -t 1 ]]; then
    printf '\nThe dashboard is at %s/ (Ctrl-C stops it)\n' "$ULPGATE_SERVER"
    trap 'exit 0' INT
    wait "$server"
else
    printf '\nTo see the dashboard: %q serve --data %q\n' "$ulpgate" "$work/data"
fi
