# shellcheck shell=bash
# Sourced, in the repository's root, by each script of CI.

cache=${LOADWATCH_CI_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/loadwatch-ci}
target_dir=$(realpath -m "${CARGO_TARGET_DIR:-target}")
export PATH=$cache/bin:$PATH

fail() {
  echo "failed: $*" >&2
  exit 1
}

# Runs a command until it succeeds: eventually SECONDS WHAT COMMAND...
eventually() {
  local deadline=$((SECONDS + $1))
  until "${@:3}"; do
    ((SECONDS < deadline)) || fail "waited $1 s for $2"
    sleep 0.5
  done
  echo "ok: $2"
}

# Succeeds if a page on loopback has a line that matches: page_has PORT/PATH PATTERN
page_has() {
  local page
  page=$(curl --silent --fail --max-time 10 --noproxy '*' "http://127.0.0.1:$1") && grep -Eq -- "$2" <<<"$page"
}

# Prints that many free ports. They lie below those that the tests and outgoing connections take.
free_ports() {
  local used
  used=$(cat /proc/net/tcp*)
  for port in $(shuf --input-range 4000-8999 --head-count 100); do
    [[ $used == *":$(printf %04X "$port") "* ]] || echo "$port"
  done | sed -n "1,$1p" | xargs
}

# Starts another target directory with the compiled dependencies, so that its cargo neither repeats them nor waits
# for this one's lock. Nothing of loadwatch itself is copied: cargo could take that for up to date.
copy_dependencies() {
  [[ -d $1/debug ]] && return
  mkdir -p "$1"
  tar -C "$target_dir" -c --format=posix --exclude={'*loadwatch*','it-*','real-*','speed-*'} \
    debug/{.fingerprint,build,deps} | tar -C "$1" -x
}

# Writes a Data Loader run with two rows loaded and none failed: write_run FOLDER STAMP
write_run() {
  mkdir -p "$1"
  printf '"ID","LASTNAME","STATUS"\n' >"$1/success$2.csv"
  printf '"00300000000000%dAAA","Name","Item Created"\n' 1 2 >>"$1/success$2.csv"
  printf '"LASTNAME","ERROR"\n' >"$1/error$2.csv"
}
