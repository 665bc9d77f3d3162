#!/bin/sh
# Prints the shipped Alertmanager configuration with its mail sent to a sink that has no TLS.
# Usage: to-mail-sink.sh ALERTS_DIR HOST:PORT     ALERTS_DIR is absolute.
set -eu
sed -e "s|^\(  smtp_smarthost:\).*|\1 $2|" \
  -e 's|^\(  smtp_require_tls:\).*|\1 false|' \
  -e "s|^  - templates/\*.tmpl|  - \"$1/templates/*.tmpl\"|" \
  "$1/alertmanager.yml"
