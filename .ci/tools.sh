#!/usr/bin/env bash
# Installs the programs that CI needs, and skips those that are there. All but Debian's go into the cache folder.
set -euo pipefail
source .ci/environment.sh

debian=(7zip bindfs chromium chromium-driver curl dpkg-dev gcc-mingw-w64-x86-64-win32 libfaketime nasm nginx
  iproute2 openssl prometheus prometheus-alertmanager shellcheck systemd unzip wine wine64)
conda=(actionlint=1.7.12 docker-compose=5.5.1 mailpit=1.30.1)
mapfile -t python <benches/peers/requirements.txt
python+=(mypy==2.5.0 rotel==0.0.1a15 ruff==0.17.8)
node=(azurite@3.35.0)
# Prometheus 3 and the newest Alertmanager, which only Debian unstable has. They are unpacked, not installed.
sid=(prometheus promtool prometheus-alertmanager)

install_debian() {
  local missing=()
  for package in "${debian[@]}"; do
    [[ $(dpkg-query --show --showformat '${db:Status-Status}' "$package" 2>&1) == installed ]] || missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  apt-get update -qq
  DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends -o Dpkg::Use-Pty=0 \
    -o Dpkg::Options::=--force-unsafe-io "${missing[@]}" | tail -n 5
}

install_conda() { micromamba create --yes --quiet --channel conda-forge --prefix "$cache/conda" "$@"; }
install_node() { npm install --prefix "$cache/node" --no-audit --no-fund --ignore-scripts --loglevel=error "$@"; }
install_python() {
  python3 -m venv "$cache/python"
  "$cache/python/bin/pip" install --quiet --disable-pip-version-check "$@"
}

# With package lists of its own, so that the system's are left as they are.
install_sid() (
  mkdir -p "$cache/sid/apt/lists/partial"
  cd "$cache/sid/apt"
  apt-get update -qq
  # shellcheck disable=SC2016 # The variable is apt's own.
  mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | sort -u | tail -n 1)
  echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror sid main" >sources.list
  local apt=(apt-get -qq -o "Dir::Etc::SourceList=$PWD/sources.list" -o Dir::Etc::SourceParts=- -o "Dir::State::Lists=$PWD/lists"
    -o "Dir::Cache=$PWD" -o Dir::State::Status=/dev/null -o APT::Sandbox::User=root -o Acquire::Languages=none)
  "${apt[@]}" update
  "${apt[@]}" download "$@"
  for package in *.deb; do dpkg --extract "$package" ..; done
  rm -rf "$PWD"
)

# Fills a folder of the cache anew, unless it was last filled with just these packages: provide KIND PACKAGE...
provide() {
  local stamp=$cache/$1/.packages
  [[ -e $stamp && $(<"$stamp") == "$*" ]] && return
  rm -rf "${cache:?}/$1"
  "install_$1" "${@:2}"
  echo "$*" >"$stamp"
}

if [[ $1 == debian-tools ]]; then
  install_debian
  exit
fi
for program in micromamba npm python3; do
  command -v $program >/dev/null || fail "$program is not on PATH"
done
mkdir -p "$cache/bin"
provide conda "${conda[@]}"
provide python "${python[@]}"
provide node "${node[@]}"
provide sid "${sid[@]}"
ln -sf -t "$cache/bin" "$cache"/conda/bin/{actionlint,docker-compose,mailpit} "$cache"/python/bin/{mypy,ruff} \
  "$cache"/python/lib/*/site-packages/rotel/rotel-agent "$cache/node/node_modules/.bin/azurite-blob"

# The linters and the real tests both use the dashboards' check, and run side by side.
(cd dashboards/check && npm ci --no-audit --no-fund --loglevel=error && npx tsc)
