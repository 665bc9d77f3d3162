#!/usr/bin/env bash
# Runs inside the virtual machine of systemd.sh. It follows docs/install.md, beside a loader of another user.
set -euo pipefail
source .ci/environment.sh
trap '(($? == 0)) || journalctl --no-pager --unit loadwatch' EXIT
metric() { page_has 19733/metrics "^loadwatch_$1"; }
logged() { journalctl --unit loadwatch --grep "$1" >/dev/null; }
agent() { systemctl show --value --property MainPID loadwatch; }
is_new_agent() { [[ $(agent) != "$1" ]] && metric 'rows_succeeded_total.* 4$'; }

useradd --create-home loader
results=/srv/loader/status
install -d -o loader -g loader -m 2770 $results
load() { sudo -u loader bash -c "umask 007 && source .ci/environment.sh && write_run $results $1"; }
load 010124120000000

dpkg --install loadwatch.deb
usermod -aG loader loadwatch
usermod -aG loadwatch loader
printf '[[sync]]\nname = "contacts"\ndir = "%s"\nsettle = "1s"\n' $results >>/etc/loadwatch/loadwatch.toml
sudo -u loadwatch loadwatch check
systemctl enable --now loadwatch
eventually 120 'the rows that were there' metric 'rows_succeeded_total.* 2$'
load "$(date +%m%d%y%I%M%S000)"
eventually 120 "a new run's rows" metric 'rows_succeeded_total.* 4$'

echo 'a password' >/etc/loadwatch/zip.key
printf '[archive]\nafter = "2s"\npassword_file = "zip.key"\n' >>/etc/loadwatch/loadwatch.toml
systemctl reload loadwatch
eventually 120 'the advice on a read-only folder' logged ReadWritePaths
install -D -m 644 <(printf '[Service]\nReadWritePaths=%s\n' $results) /etc/systemd/system/loadwatch.service.d/override.conf
systemctl daemon-reload
systemctl restart loadwatch
is_archived() { [[ $(ls $results) == Archive ]] && compgen -G "$results/Archive/*.zip"; }
eventually 120 'the archive' is_archived

# Only the unit's CAP_LEASE tells that these empty files, another user's, are no longer open. Else it waits for hours.
sudo -u loader touch $results/{success,error}"$(date +%m%d%y%I%M%S001)".csv
eventually 120 'a dead run' metric 'runs_total.*fatal.* 1$'
sudo -u loader loadwatch exec --sync contacts -- false && fail "exec has lost the loader's exit code"
eventually 120 'the report of exec' metric 'runs_total.*fatal.* 2$'

before=$(agent)
kill -KILL "$before"
eventually 120 'a restart after a kill' is_new_agent "$before"
before=$(agent)
dpkg --install loadwatch.deb
eventually 120 'a restart after an upgrade' is_new_agent "$before"
systemctl stop loadwatch
[[ $(systemctl show --value --property Result loadwatch) == success ]] || fail 'the agent did not stop cleanly'
systemctl start loadwatch
dpkg --purge loadwatch
! systemctl is-active loadwatch || fail 'the agent has outlived its package'
echo 'all passed'
