#!/usr/bin/env bash
# The Windows service's life under Wine: refusals, install, exec, stop, boot, upgrade and removal.
set -euo pipefail
source .ci/environment.sh
source .ci/windows-toolchain.sh
start_wine
trap stop_wine EXIT

c=$WINEPREFIX/drive_c
data=$c/ProgramData/loadwatch
key='HKLM\System\CurrentControlSet\Services\loadwatch'
port=$(free_ports 1)
install=(service install "--web.listen-address=127.0.0.1:$port")
mkdir -p "$c/down loads" "$data"
# Wine 8.0 gives services the wrong folder as %ProgramData%.
ln -s "$data" "$c/users/Public/loadwatch"
cp "$windows_target_dir/$windows/debug/loadwatch.exe" "$c/down loads"
cd "$c/down loads"

# Runs a Windows program, and checks its exit code and output: expect CODE TEXT PROGRAM ARGUMENT...
expect() {
  local code=0
  wine "${@:3}" >"$c/output" 2>&1 || code=$?
  ((code == $1)) && grep -qF -- "$2" "$c/output" && echo "ok: ${*:3}" && return
  fail "${*:3} ended with $code, and should end with $1 and say \`$2\`: $(<"$c/output")"
}
rows() { page_has "$port/metrics" "^loadwatch_rows_succeeded_total.*sync=\"$1\".* $2\$"; }
is_stopped() { ! page_has "$port/-/ready" .; }

# Wine finds \\files\loads here, and takes N: for a mapped drive.
share=$WINEPREFIX/dosdevices/unc/files/loads
write_run "$share/status" 010124120000000
ln -s "$share" "$WINEPREFIX/dosdevices/n:"
wine reg add 'HKLM\Software\Wine\Drives' /v n: /d network /f >/dev/null
write_run "$c/loader/status" 010124120000000
halt_wine
boot_wine

expect 2 'loadwatch init' loadwatch.exe "${install[@]}"
expect 2 'is a mapped drive' loadwatch.exe "${install[@]}" 'N:\status'
cat >"$data/loadwatch.toml" <<'TOML'
[[sync]]
name = "local"
dir = 'C:\loader\status'

[[sync]]
name = "share"
dir = '\\files\loads\status'
TOML
expect 2 'cannot find the account' loadwatch.exe "${install[@]}" --loader-account 'no such user'
expect 0 'not installed' loadwatch.exe service uninstall
expect 2 'cannot listen on' loadwatch.exe service install --web.listen-address=127.0.0.1:99999

expect 0 'The service is running' loadwatch.exe "${install[@]}" --loader-account "$(id -un)"
expect 0 '"C:\Program Files\loadwatch\loadwatch.exe" service run' reg query "$key" /v ImagePath
eventually 60 'the rows on the disk' rows local 2
eventually 60 'the rows on the share' rows share 2

printf '@echo failing\r\n@exit /b 3\r\n' >"$c/loader/process.bat"
expect 3 failing 'C:\Program Files\loadwatch\loadwatch.exe' exec --sync local -- 'C:\loader\process.bat'
eventually 60 "exec's report" page_has "$port/metrics" '^loadwatch_runs_total.*fatal.* 1$'

expect 0 '' net stop loadwatch
eventually 60 'a clean stop' grep -q stopped "$data/logs/loadwatch.log"
write_run "$c/loader/status" 010224120000000
halt_wine
boot_wine
eventually 60 'the start at boot, with the run that came meanwhile' rows local 4

# A relative path must outlive the prompt that it was given in.
write_run "more results" 010124120000000
expect 0 'The service is running' loadwatch.exe "${install[@]}" --config.file '..\ProgramData\loadwatch\loadwatch.toml' 'more results'
eventually 60 'the old counts after an upgrade' rows local 4
eventually 60 'the folder that the upgrade added' rows 'more.results' 2

expect 0 'is removed' loadwatch.exe service uninstall
eventually 60 'the end of the service' is_stopped
expect 0 'not installed' loadwatch.exe service uninstall
[[ -e $data/state/ledger.sqlite && -e $data/loadwatch.toml ]] || fail 'the state or the configuration is gone'
