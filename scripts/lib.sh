# What the scripts share. Source it from the project's root.
# shellcheck shell=bash

readonly cache=${XDG_CACHE_HOME:-$HOME/.cache}/murre
scratch=$(mktemp -d "${TMPDIR:-/tmp}/murre.XXXXXX")
readonly scratch
background=()
namespaces=()
database_namespace=

clean_up() {
    if ((${#background[@]})); then
        kill "${background[@]}" 2>/dev/null || true
        wait
    fi
    if [[ -f $scratch/postgres/data/postmaster.pid ]]; then
        as_database_user pg_ctl stop --pgdata data --mode immediate --silent
    fi
    while ((${#namespaces[@]})); do
        ip netns delete "${namespaces[0]}"
        namespaces=("${namespaces[@]:1}")
    done
    rm -rf "$scratch"
}
trap clean_up EXIT
trap 'exit 130' INT TERM

step() { printf '\n== %s\n' "$*" >&2; }

die() {
    printf 'error: %s\n' "$*" >&2
    exit 1
}

have() { command -v "$1" >/dev/null; }

need_rust() {
    have cargo || die "Rust is not installed. Get it from https://rustup.rs and run this again."
    have cc || die "there is no C compiler. Install one (Debian: build-essential) and run this again."
}

# It starts no service that the package has.
install_debian() {
    apt-get update -qq
    SYSTEMD_OFFLINE=1 RUNLEVEL=1 DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "$1" >/dev/null
}

# need PROGRAM DEBIAN_PACKAGE CONDA_PACKAGE: puts the program on PATH, installing it if it must.
need() {
    local program=$1 debian=$2 conda=$3 folder
    for folder in "$cache/$conda/bin" /usr/lib/postgresql/*/bin /usr/sbin; do
        if ! have "$program" && [[ -x $folder/$program ]]; then PATH=$folder:$PATH; fi
    done
    if have "$program"; then return; fi
    [[ ${4-} != installed ]] || die "$program is still missing after its package was installed."
    step "Installing $program"
    if [[ -n $debian ]] && have apt-get && ((EUID == 0)); then
        install_debian "$debian"
    elif [[ -n $conda ]] && have micromamba; then
        micromamba create --yes --quiet --prefix "$cache/$conda" --override-channels --channel conda-forge "$conda"
    else
        die "$program is missing. Install it (Debian: ${debian:-see conda-forge})${conda:+, or micromamba,} and run this again."
    fi
    need "$program" "$debian" "$conda" installed
}

# Prints a port of loopback that nothing listens on, below those that the system hands out.
free_port() {
    local port=$((20000 + RANDOM % 8000))
    while (exec 3<>"/dev/tcp/127.0.0.1/$port") 2>/dev/null; do port=$((port + 1)); done
    echo "$port"
}

# await WHAT LOG COMMAND...: waits until the command succeeds, while the newest background process lives.
await() {
    local what=$1 log=$2 tries
    shift 2
    for ((tries = 0; tries < 1200; tries++)); do
        if "$@" >/dev/null 2>&1; then return; fi
        kill -0 "${background[${#background[@]} - 1]}" 2>/dev/null || break
        sleep 0.1
    done
    tail -n 20 "$log" >&2
    die "$what did not start; its last words are above."
}

# add_namespace NAME: makes a network namespace with nothing but loopback, which is deleted at the end.
add_namespace() {
    ip netns add "$1"
    namespaces+=("$1")
    ip -netns "$1" link set lo up
}

# PostgreSQL refuses to run as root.
as_database_user() (
    cd "$scratch/postgres" || exit
    if ((EUID == 0)); then set -- setpriv --reuid nobody --regid nogroup --clear-groups "$@"; fi
    if [[ -n ${database_namespace-} ]]; then set -- ip netns exec "$database_namespace" "$@"; fi
    exec "$@"
)

# start_postgres SETTING [NAMESPACE]: starts an empty PostgreSQL with that setting, and sets $postgres_url.
# It listens on loopback, or on every address of that network namespace.
start_postgres() {
    local port listen=127.0.0.1
    database_namespace=${2-}
    need initdb postgresql postgresql
    port=$(free_port)
    mkdir "$scratch/postgres"
    if ((EUID == 0)); then chmod 711 "$scratch" && chown nobody "$scratch/postgres"; fi
    as_database_user initdb --pgdata data --username murre --auth trust --encoding UTF8 --no-locale --no-sync >/dev/null
    if [[ -n $database_namespace ]]; then
        listen=0.0.0.0
        echo "host all all samenet trust" >>"$scratch/postgres/data/pg_hba.conf"
    fi
    as_database_user pg_ctl start --pgdata data --log log --silent \
        --options "-c listen_addresses=$listen -c port=$port -c unix_socket_directories= -c max_connections=400 -c $1"
    # shellcheck disable=SC2034 # The caller reads it.
    postgres_url=postgres://murre@127.0.0.1:$port/postgres
}

# Installs other people's MCP servers, clients and test suite beside a copy of tests/peers, and sets $peers.
install_peers() {
    peers=$cache/peers
    mkdir -p "$peers"
    if ! have node || (($(node --print 'parseInt(process.versions.node)') < 24)); then
        if [[ ! -x $cache/node-24/bin/node ]]; then
            have micromamba || die "the tests' peers need Node.js 24 or newer. Install it, or micromamba, and run this again."
            step "Installing Node.js 24"
            micromamba create --yes --quiet --prefix "$cache/node-24" --override-channels --channel conda-forge nodejs=24
        fi
        PATH=$cache/node-24/bin:$PATH
    fi
    need python3 python3-venv python
    cp tests/peers/* "$peers"
    if ! cat tests/peers/{package.json,requirements*.txt} | cmp --silent - "$peers/installed"; then
        step "Installing the tests' peers"
        npm install --prefix "$peers" --no-audit --no-fund --loglevel error
        python3 -m venv "$peers/venv"
        "$peers/venv/bin/pip" install --quiet --disable-pip-version-check --requirement "$peers/requirements.txt"
        "$peers/venv/bin/pip" install --quiet --disable-pip-version-check --upgrade --target "$peers/mcp1" --requirement "$peers/requirements-mcp1.txt"
        cat tests/peers/{package.json,requirements*.txt} >"$peers/installed"
    fi
    PATH=$peers/node_modules/.bin:$peers/venv/bin:$PATH
}
