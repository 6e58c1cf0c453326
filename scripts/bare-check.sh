#!/usr/bin/env bash
# Installs the wheel of dist/ in a new Debian root that has only Python, and runs it. With --source,
# it then runs the README's two commands on this checkout's last commit there, and the wheel beside
# PyTorch. It needs root and debootstrap, and keeps the root in build-bare/.
# usage: scripts/bare-check.sh [--source]
set -euo pipefail
cd "$(dirname "$0")/.."

wheels=(dist/*manylinux*.whl)
[[ -f ${wheels[-1]} ]] || { echo "dist/ has no wheel; run scripts/wheel.sh" >&2 && exit 2; }
root=$PWD/build-bare
rm -rf --one-file-system "$root"
# shellcheck source=/dev/null
release=$(. /etc/os-release && echo "$VERSION_CODENAME")
debootstrap --variant=minbase --include=python3-venv,ca-certificates "$release" "$root" >/dev/null
# The root reaches the network as this machine does.
cp -L /etc/{resolv.conf,hosts} "$root/etc/"
cp -L /etc/ssl/certs/ca-certificates.crt "$root/etc/ssl/host.crt"
cp "${wheels[-1]}" "$root/"

# Its mounts end with the command.
inside() {
    # shellcheck disable=SC2016 # The inner shell expands these.
    unshare --mount --fork sh -c 'mount -t proc proc "$1/proc" && mount --rbind /dev "$1/dev" &&
        exec chroot "$@"' - "$root" env -i HOME=/root PATH=/usr/sbin:/usr/bin \
        {PIP_CERT,SSL_CERT_FILE}=/etc/ssl/host.crt HF_HUB_DISABLE_XET=1 bash -euc "$1"
}

inside 'python3 -m venv /venv && /venv/bin/pip install -q /*.whl
    /venv/bin/logitcheck selftest && /venv/bin/logitcheck demo >/dev/null
    /venv/bin/python -c "import logitcheck, numpy; x = numpy.eye(3); assert logitcheck.compare(x, x)"'
echo "the wheel runs with Python alone"
[[ ${1:-} == --source ]] || exit 0

git clone -q . "$root/logitcheck"
inside 'cd /logitcheck && scripts/demo.sh >/dev/null && scripts/test.sh'
echo "the README's commands pass"

# In either order of loading, each OpenMP runtime must keep working.
# shellcheck disable=SC2016 # The root's shell expands it.
inside 'cd / && /logitcheck/.venv/bin/uv pip install -q --python /logitcheck/.venv/bin/python /*.whl
    for modules in torch,logitcheck logitcheck,torch; do
        /logitcheck/.venv/bin/python -c "import $modules
for _ in range(3):
    x = torch.randn(512, 256) @ torch.randn(256, 8192)
    assert logitcheck.compare(x, x + 1) and not logitcheck.compare(x, -x)"
    done'
echo "the wheel runs beside PyTorch"
