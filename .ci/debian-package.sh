#!/usr/bin/env bash
# Installs the .deb, runs the agent with the unit's user and capability beside a loader of another user, and removes
# it. Run it under `unshare --mount`: every change goes into overlays, and the machine stays as it was.
set -euo pipefail
source .ci/environment.sh
package=$1
[[ $(readlink /proc/self/ns/mnt) != "$(readlink "/proc/$PPID/ns/mnt")" ]] || fail 'run this under unshare --mount'

mount -t tmpfs -o mode=755 tmpfs /run
for folder in etc usr var; do
  mkdir -p /run/overlay/$folder/{upper,work}
  mount -t overlay -o "lowerdir=/$folder,upperdir=/run/overlay/$folder/upper,workdir=/run/overlay/$folder/work" \
    overlay /$folder
done
trap 'jobs -p | xargs -r kill; wait' EXIT
cd /

# Slim systems are set to drop manuals, and others take long to index them.
dpkg() { command dpkg --path-include='/usr/share/*' --no-triggers "$@"; }
dpkg --install "$package"
dpkg --verify loadwatch
zgrep -q 'web.listen' /usr/share/man/man1/loadwatch-run.1.gz || fail 'the man page is not installed'
promtool check rules /usr/share/loadwatch/alerts/loadwatch.rules.yml
ls /usr/share/loadwatch/dashboards/loadwatch-overview.json /usr/share/bash-completion/completions/loadwatch
systemd-analyze verify --recursive-errors=no loadwatch.service

useradd --groups loadwatch loader
as_loader=(setpriv --reuid=loader --regid=loader --init-groups --reset-env)
results=/run/results
install -d -o loader -g loader $results/{done,open}
write_run $results/done 010124120000000
for sync in "done" open; do
  printf '[[sync]]\nname = "%s"\ndir = "%s"\nsettle = "1s"\n' "$sync" "$results/$sync"
done >>/etc/loadwatch/loadwatch.toml

# The loader holds two empty files open, as in a Bulk run.
"${as_loader[@]}" sh -c "exec sleep 600 >$results/open/success.csv 2>$results/open/error.csv" &
loader=$!

port=$(free_ports 1)
read -ra command < <(sed -n 's/^ExecStart=\(.*\) [$]ARGS$/\1/p' /lib/systemd/system/loadwatch.service)
(
  umask 077
  exec setpriv --reuid=loadwatch --regid=loadwatch --init-groups --reset-env --no-new-privs \
    --inh-caps=+lease --ambient-caps=+lease --bounding-set=-all,+lease \
    "${command[@]}" "--web.listen-address=127.0.0.1:$port"
) &
agent=$!
metric() { page_has "$port/metrics" "^loadwatch_$1"; }
fatal_runs() { metric "runs_total.*(fatal.*\"$1\"|\"$1\".*fatal).* $2\$"; }
eventually 60 'the rows' metric 'rows_succeeded_total.* 2$'
eventually 60 'the open run' metric 'open_runs\{sync="open"\} 1$'
sleep 4
fatal_runs open 0 || fail 'files that are held open were judged'
kill $loader
eventually 60 "the verdict once another user's loader is gone" fatal_runs open 1

code=0
(umask 077 && "${as_loader[@]}" loadwatch exec --sync "done" -- sh -c 'exit 3') || code=$?
((code == 3)) || fail "exec ended with $code"
eventually 60 "the report of the loader's user" fatal_runs "done" 1
for path in /var/lib/loadwatch/{,*} /etc/loadwatch/{,loadwatch.toml}; do
  [[ $path != */exec ]] || continue
  ! "${as_loader[@]}" test -w "$path" || fail "the loader's user can write to $path"
  [[ $path == /etc/* ]] || ! "${as_loader[@]}" test -r "$path" || fail "the loader's user can read $path"
done
kill $agent
wait $agent

dpkg --install "$package"
grep -q $results /etc/loadwatch/loadwatch.toml || fail 'an upgrade has lost the configuration'
dpkg --purge loadwatch
[[ ! -e /usr/bin/loadwatch && -e /var/lib/loadwatch/ledger.sqlite ]] || fail 'a purge should leave only the state'
