#!/usr/bin/env bash
# The steps of action.yml that put ulpgate, and a Python with $PACKAGES, on the job's PATH.
# The argument names the step.
set -euo pipefail

# Where GitHub's cache restores a build, and saves it from.
staged=$RUNNER_TEMP/ulpgate-build

refuse() {
    echo "ulpgate: $2" >&2
    exit "$1"
}

# The CUDA toolkit's installer leaves nvcc off the PATH, and a user's own build may need it too.
find_nvcc() {
    local folder=${CUDA_HOME:-/usr/local/cuda}/bin
    if ! command -v nvcc && [[ -x $folder/nvcc ]]; then
        PATH=$PATH:$folder
        echo "$folder" >>"$GITHUB_PATH"
    fi
}

digest() { sha256sum | cut -c -24; }

describe_source() {
    cd "$GITHUB_ACTION_PATH"
    find . \( -path ./build -o -path ./dist -o -name '.?*' \) -prune -o -type f -print0 |
        LC_ALL=C sort -z | xargs -0 sha256sum
}

# All that a build depends on.
describe_build() {
    describe_source
    grep -E '^(ID|VERSION_ID)=' /etc/os-release
    uname -m
    [[ $CUDA == false ]] || nvcc --version
}

# A release lists its wheels in a file that is named for their source. So a wheel is taken only for
# the very code that the workflow names, whether by tag, branch or commit.
list_wheels() {
    local source
    source=$(describe_source | digest)
    cd "$GITHUB_ACTION_PATH/dist"
    sha256sum -- *.whl >"source-$source.sha256"
}

# Fails if the release has no wheel of that source, none that runs on this machine, or another than
# the one whose SHA-256 the workflow gives.
stage_wheel() (
    version=$(sed -n 's/^#define UG_VERSION "\(.*\)"/\1/p' "$GITHUB_ACTION_PATH/base/version.h")
    release=$GITHUB_SERVER_URL/$ACTION_REPOSITORY/releases/download/v$version
    get=(curl --fail --silent --show-error --location --retry 3 --connect-timeout 10 --max-time 300)
    rm -rf "$staged" && mkdir "$staged" && cd "$staged" &&
        line=$("${get[@]}" "$release/source-$1.sha256" | grep -m 1 "_$(uname -m)\.whl$") &&
        [[ $WHEEL == true || $WHEEL == "${line%% *}" ]] &&
        "${get[@]}" --output wheel.zip "$release/${line##* }" &&
        sha256sum --check --quiet <<<"${line%% *}  wheel.zip" &&
        python3 -I -m zipfile --extract wheel.zip wheel && rm wheel.zip &&
        ln -s wheel/ulpgate/_native/* . && chmod +x bin/ulpgate && bin/ulpgate --version &&
        touch complete
)

# Gives the outputs `key`, unless an ulpgate is on the PATH, and `kept`, if the machine has that
# wheel or build.
identify() {
    [[ $MODE =~ ^(gate|install|resend)$ ]] ||
        refuse 2 "the action's mode \"$MODE\" is not one of gate, install, resend"
    [[ $CUDA =~ ^(true|false)$ ]] || refuse 2 "the action's cuda \"$CUDA\" is not true or false"
    [[ $WHEEL =~ ^(true|false|[0-9a-f]{64})$ ]] ||
        refuse 2 "the action's wheel \"$WHEEL\" is not true, false or a SHA-256"
    [[ $MODE != gate || ${GITHUB_EVENT_NAME-} != pull_request_target ]] ||
        refuse 2 "under pull_request_target a fork's kernels would run beside your secrets: use pull_request"
    find_nvcc
    if command -v ulpgate; then
        return
    fi
    local key source
    if [[ $WHEEL == true && $ACTION_REF =~ ^[0-9a-fA-F]{40,}$ ]]; then
        echo "A commit does not pin a release's wheel: to take that and not build, set wheel to its SHA-256."
    elif [[ $WHEEL != false && $ACTION_REPOSITORY ]]; then
        source=$(describe_source | digest)
        key=wheel-$source-$(uname -m)-$WHEEL
        if [[ -d $RUNNER_TOOL_CACHE/ulpgate/$key ]] || stage_wheel "$source"; then
            printf 'key=%s\nkept=true\n' "$key" >>"$GITHUB_OUTPUT"
            return
        fi
        rm -rf "$staged"
        echo "$ACTION_REPOSITORY has no such wheel of this source for this machine: it will be built."
    fi
    [[ $CUDA == false ]] || command -v nvcc ||
        refuse 3 "the cuda target needs nvcc: install the CUDA toolkit on this runner, or set CUDA_HOME"
    key=$(describe_build | digest)
    echo "key=$key" >>"$GITHUB_OUTPUT"
    [[ ! -d $RUNNER_TOOL_CACHE/ulpgate/$key ]] || echo kept=true >>"$GITHUB_OUTPUT"
}

# With its libraries bundled, a build runs on a fresh machine that has installed nothing.
build() {
    local source=$RUNNER_TEMP/ulpgate-source
    rm -rf "$source" "$staged"
    mkdir "$source"
    tar --create --directory "$GITHUB_ACTION_PATH" --exclude=./build --exclude='./.?*' . |
        tar --extract --directory "$source"
    "$source/dev" build -DULPGATE_TESTS=OFF "-DULPGATE_CUDA=$CUDA"
    cmake --install "$source/build" --prefix "$staged" >/dev/null
    cmake "-DCMAKE_INSTALL_PREFIX=$staged" -P "$source/packaging/bundle.cmake"
    touch "$staged/complete"
    echo built=true >>"$GITHUB_OUTPUT"
}

# The tool cache outlasts the job on a machine of one's own, where several runners may share it.
place() {
    local home=$RUNNER_TOOL_CACHE/ulpgate/$KEY
    mkdir -p "${home%/*}"
    exec 9>"$home.lock"
    flock 9
    if [[ ! -d $home ]]; then
        [[ -e $staged/complete ]] || build
        rm -rf "$home.part"
        cp -a "$staged" "$home.part"
        mv "$home.part" "$home"
    fi
    echo "$home/bin" >>"$GITHUB_PATH" # by which CMake's find_package(ulpgate) finds it too
    echo "PKG_CONFIG_PATH=${PKG_CONFIG_PATH:+$PKG_CONFIG_PATH:}$home/lib/pkgconfig" >>"$GITHUB_ENV"
}

# Debian ships venv's installer and Python.h apart from Python. Triton compiles against the second.
is_whole() {
    "$1" -c 'import ensurepip, sysconfig; open(sysconfig.get_path("include") + "/Python.h")' 2>/dev/null
}

# uv picks the build of PyTorch that suits the machine's GPU and driver.
install_packages() {
    local home=$RUNNER_TEMP/ulpgate-python python=python3 words
    local install=("$home/bin/uv" pip install --python "$home/bin/python" --torch-backend=auto)
    read -r -d '' -a words <<<"$PACKAGES" || true
    if ! is_whole python3; then
        "$GITHUB_ACTION_PATH/dev" packages python3-venv python3-dev
        is_whole python3 || python=/usr/bin/python3 # which is the one that those complete
    fi
    command -v cc || "$GITHUB_ACTION_PATH/dev" packages build-essential
    "$python" -m venv "$home"
    "$home/bin/pip" install --quiet uv
    "${install[@]}" "${words[@]}"
    # PyTorch brings the Triton that it was built for, except in its build for the CPU.
    "$home/bin/python" -c 'import triton' 2>/dev/null || "${install[@]}" triton
    echo "$home/bin" >>"$GITHUB_PATH"
}

case $1 in
identify) identify ;;
place) place ;;
list-wheels) list_wheels ;;
packages) install_packages ;;
*) refuse 2 "install.sh has no step \"$1\"" ;;
esac
