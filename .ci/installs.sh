#!/usr/bin/env bash
# Installs loadwatch in each way that the manual offers, and has each copy do its job outside the checkout.
# These are debug builds on a copy of the compiled dependencies, since a release build takes minutes.
set -euo pipefail
source .ci/environment.sh
repository=$PWD
work=$(mktemp -d)
trap 'jobs -p | xargs -r kill; wait; rm -rf "$work"' EXIT
copy_dependencies "$work/target"
export CARGO_TARGET_DIR=$work/target
write_run "$work/status" 010124120000000

does_its_job() {
  local port
  port=$(free_ports 1)
  "$1/bin/loadwatch" generate "$1/files" >/dev/null
  promtool check rules "$1/files/alerts/loadwatch.rules.yml"
  "$1/bin/loadwatch" run status --state.dir "$1/state" --web.listen-address "127.0.0.1:$port" &
  eventually 60 "the rows, from $1" page_has "$port/metrics" '^loadwatch_rows_succeeded_total.* 2$'
  kill $!
  wait $!
}

cargo package --locked --allow-dirty --no-verify --quiet
cd "$work"

cargo install --locked --debug --git "file://$repository" --root from-git loadwatch
does_its_job from-git

mkdir crate
tar -xzf target/package/loadwatch-*.crate -C crate --strip-components=1
cargo install --locked --debug --path crate --root from-crate
does_its_job from-crate

cd "$repository"
package=$(bash deploy/debian/build.sh "$work/from-crate/bin/loadwatch" "$work")
unshare --mount bash .ci/debian-package.sh "$package"
