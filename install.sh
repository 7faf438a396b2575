#!/bin/sh
# Installs a release of Murre for this user, or upgrades it. It needs no root.
#
#   MURRE_REPOSITORY  the repository's address; the copy that comes with a release knows its own
#   MURRE_VERSION     such as 0.1.0; the latest unless given
#   MURRE_BIN_DIR     where it goes; ~/.local/bin unless given
set -eu

die() {
    printf 'error: %s\n' "$*" >&2
    exit 1
}

fetch() {
    curl --fail --silent --show-error --location --proto-redir =https --output "$scratch/$1" "$from/$1" ||
        die "$from/$1 cannot be downloaded. Check MURRE_REPOSITORY and MURRE_VERSION."
}

# All is in a function, so that a download that is cut off runs nothing.
main() {
    repository=${MURRE_REPOSITORY:-}
    case $repository in
    https://* | http://127.0.0.1:*) ;;
    *) die "set MURRE_REPOSITORY to the https:// address of Murre's repository." ;;
    esac
    repository=${repository%/}
    from=${repository%.git}/releases/latest/download
    if [ -n "${MURRE_VERSION:-}" ]; then from=${repository%.git}/releases/download/v${MURRE_VERSION#v}; fi
    case $(uname -sm) in
    "Linux x86_64") platform=linux-x86_64 ;;
    "Linux aarch64" | "Linux arm64") platform=linux-aarch64 ;;
    "Darwin x86_64") platform=macos-x86_64 ;;
    "Darwin arm64") platform=macos-aarch64 ;;
    *) die "there is no build for $(uname -sm). Use cargo install, or WSL on Windows." ;;
    esac
    command -v curl >/dev/null || die "curl is missing. Install it, and run this again."

    folder=${MURRE_BIN_DIR:-$HOME/.local/bin}
    mkdir -p "$folder" || die "$folder cannot be made. Set MURRE_BIN_DIR to a folder of your own."
    # Beside the old program, which is then replaced in one step.
    scratch=$(mktemp -d "$folder/.murre.XXXXXX") || die "$folder cannot be written. Set MURRE_BIN_DIR to a folder of your own."
    trap 'rm -rf "$scratch"' EXIT
    trap 'exit 130' INT TERM
    archive=murre-$platform.tar.gz
    fetch "$archive"
    fetch "$archive.sha256"
    case $platform in
    linux-*) sum=$(sha256sum <"$scratch/$archive") ;;
    *) sum=$(shasum -a 256 <"$scratch/$archive") ;;
    esac
    [ "${sum%% *}" = "$(cut -d ' ' -f 1 "$scratch/$archive.sha256")" ] ||
        die "the checksum of $archive is wrong. Nothing was changed; try again."
    tar -xzof "$scratch/$archive" -C "$scratch" murre
    version=$("$scratch/murre" --version) ||
        die "this build does not run here; on Linux it needs glibc 2.34. Nothing was changed; use cargo install."
    mv -f "$scratch/murre" "$folder/murre"

    echo "$version is now $folder/murre. Start it with: murre serve"
    case :$PATH: in
    *:"$folder":*) ;;
    *) echo "First add $folder to your PATH." ;;
    esac
}

main
