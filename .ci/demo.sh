#!/usr/bin/env bash
# Runs deploy/demo.sh as a newcomer would, until the sync that dies has paged by mail.
set -euo pipefail
source .ci/environment.sh

ports=$(free_ports 5)
read -r agent prometheus _ inbox _ <<<"$ports"
LOADWATCH=$target_dir/debug/loadwatch DEMO_PORTS=$ports bash deploy/demo.sh &
demo=$!
trap 'kill $demo; wait' EXIT

has_paged() {
  kill -0 $demo || fail 'the demo has ended'
  page_has "$inbox/api/v1/messages" '\[critical\] opportunities died'
}
eventually 240 'the page about the fatal run' has_paged
page_has "$prometheus/api/v1/query?query=loadwatch:agent_up" '"1"' || fail 'Prometheus does not see the agent'

trap - EXIT
kill $demo
wait $demo
! page_has "$agent/-/ready" . || fail 'the agent has outlived the demo'
