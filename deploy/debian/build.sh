#!/usr/bin/env bash
# Packs a loadwatch binary that runs on this machine into a .deb, and prints the package's path.
# Usage: deploy/debian/build.sh BINARY OUTPUT_DIR     Needs dpkg-dev.
# DEBFULLNAME and DEBEMAIL name its maintainer, as for Debian's own tools. Without them it gives no address.
set -euo pipefail
umask 022

usage='usage: build.sh BINARY OUTPUT_DIR'
binary=$(realpath "${1:?$usage}")
output=$(realpath -m "${2:?$usage}")
here=$(dirname "$(realpath "$0")")
repository=$here/../..
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
root=$work/root
share=$root/usr/share

cd "$work"
"$binary" generate generated >/dev/null
install -D --strip "$binary" "$root/usr/bin/loadwatch"
install -D -m 644 generated/systemd/loadwatch.service "$root/lib/systemd/system/loadwatch.service"
install -D -m 640 "$here/loadwatch.toml" "$root/etc/loadwatch/loadwatch.toml"
install -D -m 644 "$here/default" "$root/etc/default/loadwatch"
install -D -m 644 generated/completions/loadwatch.bash "$share/bash-completion/completions/loadwatch"
install -D -m 644 -t "$share/zsh/vendor-completions" generated/completions/_loadwatch
install -D -m 644 -t "$share/fish/vendor_completions.d" generated/completions/loadwatch.fish
install -D -m 644 -t "$share/man/man1" generated/man/*
gzip -9n "$share"/man/man1/*
install -d "$share/loadwatch" "$share/doc/loadwatch"
cp -r generated/alerts generated/dashboards "$share/loadwatch"
cp -r "$repository/README.md" "$repository/docs" "$share/doc/loadwatch"
cp "$repository/LICENSE" "$share/doc/loadwatch/copyright"

# dpkg-shlibdeps insists on a source package's control file, though it needs nothing from it.
install -D /dev/null debian/control
libraries=$(dpkg-shlibdeps -O "$root/usr/bin/loadwatch" 2>shlibdeps.log) || { cat shlibdeps.log >&2 && exit 1; }
version=$("$binary" --version | cut -d' ' -f2 | tr - '~')
architecture=$(dpkg --print-architecture)

install -D -t "$root/DEBIAN" "$here"/{postinst,prerm,postrm}
printf '%s\n' /etc/loadwatch/loadwatch.toml /etc/default/loadwatch >"$root/DEBIAN/conffiles"
(cd "$root" && find lib usr -type f -exec md5sum {} +) >"$root/DEBIAN/md5sums"
cat >"$root/DEBIAN/control" <<CONTROL
Package: loadwatch
Version: $version
Architecture: $architecture
Maintainer: ${DEBFULLNAME:-The loadwatch authors}${DEBEMAIL:+ <$DEBEMAIL>}
Installed-Size: $(du -sk "$root" | cut -f1)
Depends: ${libraries#shlibs:Depends=}, passwd
Recommends: ca-certificates
Suggests: prometheus, prometheus-alertmanager
Section: admin
Priority: optional
Description: monitoring agent for Salesforce loaders
 Reads the result files that Salesforce loaders leave, and reports stalled or
 failing syncs to Prometheus and OpenTelemetry. Alert rules and Grafana
 dashboards are in /usr/share/loadwatch.
CONTROL

mkdir -p "$output"
package=$output/loadwatch_${version}_$architecture.deb
dpkg-deb --root-owner-group -Zgzip --build "$root" "$package" >&2
echo "$package"
