#!/usr/bin/env bash
# Runs the demo with Prometheus, Alertmanager and, if it is installed, the mail sink Mailpit, until Ctrl-C.
# It needs no containers, listens only on loopback, and leaves nothing behind.
#
# LOADWATCH   the program, if it is not on PATH
# DEMO_PORTS  five ports: the agent, Prometheus, Alertmanager, Mailpit's page and its SMTP
set -euo pipefail

here=$(dirname "$(realpath "$0")")
read -r agent prometheus alertmanager inbox smtp <<<"${DEMO_PORTS:-19733 9090 9093 8025 1025}"
host=127.0.0.1

fail() {
  echo "demo.sh: $*" >&2
  exit 2
}

remedy='is not installed. On Debian or Ubuntu: apt-get install prometheus prometheus-alertmanager'
loadwatch=$(command -v "${LOADWATCH:-loadwatch}") || fail "${LOADWATCH:-loadwatch} is not found: set LOADWATCH to its path"
command -v prometheus >/dev/null || fail "Prometheus $remedy"
notifier=$(command -v alertmanager || command -v prometheus-alertmanager) || fail "Alertmanager $remedy"

work=$(mktemp -d)
declare -A names
finish() {
  kill "${!names[@]}" 2>/dev/null || true
  wait
  rm -rf "$work"
}
trap finish EXIT
trap 'exit 0' INT TERM

start() {
  "${@:2}" >"$work/$1.log" 2>&1 &
  names[$!]=$1
}

# Ends the demo if any of its programs has ended.
check() {
  for id in "${!names[@]}"; do
    kill -0 "$id" 2>/dev/null && continue
    tail -n 3 "$work/${names[$id]}.log" >&2
    fail "${names[$id]} has stopped. If its port is taken, choose others: DEMO_PORTS='29733 29090 29093 28025 21025'"
  done
}

"$loadwatch" generate "$work" --only rules,alertmanager >/dev/null
cp "$work/alerts/loadwatch.rules.yml" "$work"
sed -e "s|loadwatch:19733|$host:$agent|" -e "s|alertmanager:9093|$host:$alertmanager|" \
  "$here/compose/prometheus.yml" >"$work/prometheus.yml"
sh "$here/to-mail-sink.sh" "$work/alerts" "$host:$smtp" >"$work/routing.yml"

if command -v mailpit >/dev/null; then
  start Mailpit mailpit --listen "$host:$inbox" --smtp "$host:$smtp" --database "$work/mail.db" \
    --disable-version-check --smtp-disable-rdns
  mail="http://$host:$inbox"
  cp "$work/routing.yml" "$work/alertmanager.yml"
else
  mail='none is sent: install Mailpit to see it'
  sed 's|receiver: .*|receiver: nobody|' "$work/routing.yml" >"$work/alertmanager.yml"
fi
start loadwatch "$loadwatch" demo "$work/demo" "--web.listen-address=$host:$agent" "--web.external-url=http://$host:$agent"
start Alertmanager "$notifier" "--config.file=$work/alertmanager.yml" "--storage.path=$work/alertmanager" \
  "--web.listen-address=$host:$alertmanager" "--web.external-url=http://$host:$alertmanager" --cluster.listen-address=
# Prometheus comes last, so that it never sends alerts to a stranger on a port that was taken.
sleep 2
check
start Prometheus prometheus "--config.file=$work/prometheus.yml" "--storage.tsdb.path=$work/prometheus" \
  "--web.listen-address=$host:$prometheus" "--web.external-url=http://$host:$prometheus"
sleep 1
check

cat <<TEXT
Status page   http://$host:$agent
Prometheus    http://$host:$prometheus/alerts
Alertmanager  http://$host:$alertmanager
Mail          $mail

The first page comes within about two minutes. Ctrl-C stops everything.
TEXT
wait -n || true
check
