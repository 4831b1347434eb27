#!/bin/sh
# Runs Maven, installing it first if need be: from conda-forge if micromamba is on PATH, else from the system's packages.
# Both check what they download. All that this script says goes to stderr.
set -eu

oldest=3.6.3
cache=${XDG_CACHE_HOME:-${HOME:-}/.cache}/pgtandem

fail() {
    echo "mvnw: $1" >&2
    exit 1
}

has() {
    command -v "$1" >/dev/null 2>&1
}

is_new_enough() {
    has "$1" || return 1
    version=$("$1" -B --version 2>/dev/null | sed -n 's/.*Apache Maven \([0-9][0-9.]*\).*/\1/p')
    [ "$(printf '%s\n' "$oldest" "$version" | sort -t . -k 1,1n -k 2,2n -k 3,3n | head -n 1)" = "$oldest" ]
}

find_maven() {
    for maven in mvn "$cache/maven/bin/mvn" /usr/bin/mvn; do
        if is_new_enough "$maven"; then return 0; fi
    done
    return 1
}

# The link appears only once the install is whole, so an interrupted or concurrent one does no harm.
install_from_conda_forge() {
    echo "Installing Maven from conda-forge in $cache"
    mkdir -p "$cache"
    folder=$(mktemp -d "$cache/maven.XXXXXX")
    # --no-deps leaves out conda-forge's JDK: the build uses yours.
    if micromamba create -q -y --no-deps -p "$folder/home" -c conda-forge maven; then
        ln -sfn "$folder/home" "$cache/maven"
    else
        rm -rf "$folder"
        return 1
    fi
}

as_root() {
    if [ "$(id -u)" != 0 ]; then set -- sudo "$@"; fi
    echo "  $*"
    "$@"
}

install_from_system() {
    echo "Installing Maven with the system's package manager"
    if has apt-get; then
        as_root apt-get update -q &&
            as_root env DEBIAN_FRONTEND=noninteractive apt-get install -q -y --no-install-recommends maven
    elif has dnf; then as_root dnf install -q -y maven
    elif has zypper; then as_root zypper -n install maven
    elif has apk; then as_root apk add maven
    elif has pacman; then as_root pacman -S --needed --noconfirm maven
    elif has brew; then brew install maven
    fi
}

# A packaged Maven may prefer the Java that it came with, which can be too old or lack a compiler.
if [ -z "${JAVA_HOME:-}" ]; then
    has javac || fail "there is no javac on PATH. Install a JDK, version 17 or later, or set JAVA_HOME."
    JAVA_HOME=$(javac -J-XshowSettings:properties -version 2>&1 | sed -n 's/^ *java\.home = //p')
    export JAVA_HOME
fi
[ -x "$JAVA_HOME/bin/javac" ] || fail "JAVA_HOME ($JAVA_HOME) is not a JDK. Point it to version 17 or later."

if ! find_maven; then
    { has micromamba && install_from_conda_forge; } >&2 || install_from_system >&2 || true
    find_maven || fail "could not install Maven. Put version $oldest or later on PATH."
fi
exec "$maven" "$@"
