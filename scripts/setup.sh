#!/usr/bin/env bash
# Names and installs the Debian or Ubuntu packages that are missing.
# usage: scripts/setup.sh [build|test|lint]    each level includes the ones before it
set -euo pipefail

packages=(build-essential cmake pkg-config libcjson-dev libfast-float-dev libjpeg-dev libpng-dev
    libopenblas0-pthread libwebp-dev libyaml-dev zlib1g-dev)
test_packages=(libcmocka-dev locales python3-dev python3-venv)
# Ubuntu has no Chromium but a stub that installs a snap, so the browser tests are skipped there.
if grep -qsx 'ID=debian' /etc/os-release; then
    test_packages+=(chromium)
fi
lint_packages=(ccache git clang-format clang-tidy libomp-dev shellcheck)
case "${1:-build}" in
    build) ;;
    test) packages+=("${test_packages[@]}") ;;
    lint) packages+=("${test_packages[@]}" "${lint_packages[@]}") ;;
    *) echo "usage: $0 [build|test|lint]" >&2 && exit 2 ;;
esac

if ! command -v dpkg-query >/dev/null; then
    echo "This is not Debian or Ubuntu. Install the equivalents of: ${packages[*]}" >&2
    exit 0
fi

missing=()
for package in "${packages[@]}"; do
    if [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) != installed ]]; then
        missing+=("$package")
    fi
done
((${#missing[@]})) || exit 0

echo "Installing: ${missing[*]}"
as_root=()
((EUID == 0)) || as_root=(sudo)
"${as_root[@]}" apt-get update -qq
"${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
