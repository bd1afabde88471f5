#!/usr/bin/env bash
# Builds the Dockerfile on a base that debootstrap makes, so that it needs no registry and no
# daemon, and checks what the image promises. It needs root, and takes port 8080 for a moment.
set -euo pipefail
cd "$(dirname "$0")/.."

work=$PWD/build/image
export BUILDAH_ISOLATION=chroot
buildah() { command buildah --root "$work/storage" --storage-driver vfs "$@"; }
fail() {
  echo "the image $*" >&2
  exit 1
}

rm -rf "$work"
mkdir -p "$work"
debootstrap --variant=minbase trixie "$work/base" >"$work/debootstrap.log"
base=$(buildah from scratch)
buildah add -q "$base" "$work/base" /
buildah commit -q --rm "$base" localhost/base
buildah bud --pull-never --build-arg BASE=localhost/base -t localhost/dripgate .

container=$(buildah from --pull-never localhost/dripgate)
[[ $(buildah run "$container" id -u) != 0 ]] || fail "runs as root"
buildah run "$container" sh -c '! command -v clang++-19' || fail "holds the compiler"
# buildah leaves the entry point to the caller.
words='{{range .OCIv1.Config.Entrypoint}}{{.}} {{end}}{{range .OCIv1.Config.Cmd}}{{.}} {{end}}'
read -ra start <<<"$(buildah inspect --type image --format "$words" localhost/dripgate)"
buildah run "$container" timeout --preserve-status 5 "${start[@]}" &
# Another address of this machine, which a listener on 127.0.0.1 would not answer.
greeting=$(curl -sS --retry 20 --retry-connrefused --retry-delay 1 http://127.0.0.2:8080/)
wait $! || fail "does not stop cleanly on SIGTERM"
[[ $greeting == "hello !" ]] || fail "does not say hello"
echo "the image serves on all addresses, and not as root"
