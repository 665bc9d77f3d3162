#!/usr/bin/env bash
# Boots a fresh Debian in QEMU, with no network, and has systemd-guest.sh try the .deb there under a real systemd.
# It takes minutes, so .ci/run leaves it out: run it, as root, after a change to the unit or the package.
# Usage: .ci/systemd.sh PACKAGE     Needs debootstrap, e2fsprogs and qemu-system-x86.
set -euo pipefail
source .ci/environment.sh
package=${1:?usage: .ci/systemd.sh PACKAGE}
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

debian=$cache/debian-bookworm
if [[ ! -e $debian/vmlinuz ]]; then
  rm -rf "$debian"
  unshare --mount debootstrap --variant=minbase --include=systemd-sysv,dbus,curl,sudo,linux-image-cloud-amd64 \
    bookworm "$debian" >"$work/debootstrap.log" || fail "$(tail "$work/debootstrap.log")"
fi
cp -a "$debian" "$work/root"
echo localhost >"$work/root/etc/hostname"
echo '127.0.0.1 localhost' >"$work/root/etc/hosts"
install -D -t "$work/root/trial/.ci" .ci/{environment,systemd-guest}.sh
cp "$package" "$work/root/trial/loadwatch.deb"
cat >"$work/root/etc/systemd/system/trial.service" <<UNIT
[Unit]
Requires=multi-user.target
After=multi-user.target
SuccessAction=poweroff-force
FailureAction=poweroff-force

[Service]
Type=oneshot
User=root
WorkingDirectory=/trial
ExecStart=/trial/.ci/systemd-guest.sh
StandardOutput=tty
TTYPath=/dev/ttyS0
UNIT
mkfs.ext4 -q -d "$work/root" "$work/disk" 2G

timeout 900 qemu-system-x86_64 -accel tcg -m 1G -display none -serial stdio -nic none -no-reboot \
  -drive "file=$work/disk,format=raw,if=virtio,cache=unsafe" -kernel "$debian/vmlinuz" -initrd "$debian/initrd.img" \
  -append 'root=/dev/vda rw console=ttyS0 quiet panic=-1 systemd.unit=trial.service systemd.mask=getty.target' \
  </dev/null | tee "$work/console"
grep -q '^all passed' "$work/console" || fail 'see above'
