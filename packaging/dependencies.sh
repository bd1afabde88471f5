# shellcheck shell=bash disable=SC2034
# The Debian packages that ./dev needs, and how it gets them.

# Debian 12's default Boost is too old; later releases and Ubuntu have one name for it.
boost=
[[ $(cat /etc/debian_version 2>/dev/null) == 12.* ]] && boost=1.81

build_packages=(
  clang-19 g++ cmake ninja-build pkgconf "libboost$boost-dev"
  "libboost-json$boost-dev" "libboost-url$boost-dev" libssl-dev libhiredis-dev
  librdkafka-dev libxxhash-dev libcli11-dev libtomlplusplus-dev libfmt-dev libspdlog-dev
  prometheus-cpp-dev libcpp-httplib-dev libgtest-dev libgmock-dev
)
test_packages=(
  git openssl python3-pytest python3-pytest-xdist python3-selenium python3-websocket
  python3-confluent-kafka redis-server nginx caddy prometheus chromium chromium-driver
  python3-clang-19 mandoc curl nutcracker
)
lint_packages=(clang-format-19 clang-tidy-19 shellcheck flake8 mypy)
bench_packages=(
  wrk haproxy linux-perf pv kcat
  golang-go golang-golang-x-time-dev libguava-java default-jdk-headless
)

# From conda-forge. The lower bounds keep its solver from settling a conflict with an old release.
newest_packages=(
  "gxx_linux-$([[ $(uname -m) == aarch64 ]] && echo aarch64 || echo 64)>=15"
  "libboost-devel>=1.91" "fmt>=12" "spdlog>=1.17" "cpp-httplib>=0.43" "cli11>=2.6" tomlplusplus
  prometheus-cpp librdkafka libhiredis xxhash openssl zlib gtest gmock pkg-config
)

# Installs those of its arguments that are missing.
need() {
  if ! command -v apt-get >/dev/null; then
    say "this system has no apt-get; if the next step fails, install its equivalents of: $*"
    return
  fi
  local package missing=() as_root=()
  for package; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] ||
      missing+=("$package")
  done
  [[ ${#missing[@]} -eq 0 ]] && return
  if [[ $EUID -ne 0 ]]; then
    command -v sudo >/dev/null || { say "as root, run: apt-get install ${missing[*]}"; exit 1; }
    as_root=(sudo)
  fi
  say "installing ${missing[*]}"
  "${as_root[@]}" apt-get update -qq </dev/null >&2
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -y -qq --no-install-recommends "${missing[@]}" </dev/null >&2

  # The tests start servers of their own, so those installed just now should not stay running.
  for package in "${missing[@]}"; do
    if [[ -d /run/systemd/system && $package =~ ^(redis-server|nginx|caddy|prometheus|haproxy|nutcracker)$ ]]; then
      say "turning off the $package service that its package started"
      "${as_root[@]}" systemctl disable --now "$package" >&2
    fi
  done
}
