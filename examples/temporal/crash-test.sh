#!/usr/bin/env bash
# Starts Temporal's dev server, a payment provider and two workers on loopback, kills a worker in
# mid-charge, and checks the provider's ledger. Then it checks each other kind of failure.
set -euo pipefail
cd "$(dirname "$0")"

fail() {
    echo "FAILED: $*" >&2
    exit 1
}

for tool in cargo curl jq python3 temporal; do
    command -v "$tool" >/dev/null || fail "$tool is not on PATH; see README.md"
done
program=$(cargo build --message-format json-render-diagnostics | jq -r '.executable // empty')

dir=$(mktemp -d)
stop() {
    local status=$? pid
    for pid in $(jobs -pr); do kill -9 "$pid" || true; done
    wait 2>/dev/null
    [ "$status" = 0 ] || tail -n 5 "$dir"/*.log >&2
    rm -rf "$dir"
}
trap stop EXIT

# eventually WHAT COMMAND...
eventually() {
    local limit=$((SECONDS + 90))
    until "${@:2}" >/dev/null 2>&1; do
        ((SECONDS < limit)) || fail "gave up waiting for $1"
        sleep 0.1
    done
}

# expect WHAT WANTED FOUND
expect() {
    [ "$2" = "$3" ] || fail "$1: expected $2, found $3"
    echo "  $1: $3"
}

# The user's own Temporal settings must not redirect anything here.
unset "${!TEMPORAL_@}"
export TEMPORAL_VERSION_CHECK_DISABLED=1
port=$(python3 -c 'import socket; print(socket.create_server(("127.0.0.1", 0)).getsockname()[1])')
cli() { temporal "$@" --address "127.0.0.1:$port" --disable-config-file --command-timeout 90s -o json; }

temporal server start-dev --headless --ip 127.0.0.1 --port "$port" --disable-config-file \
    --dynamic-config-value frontend.enableServerVersionCheck=false >"$dir/temporal.log" 2>&1 &
"$program" provider >"$dir/provider.log" &
eventually "the provider" test -s "$dir/provider.log"
provider=$(<"$dir/provider.log")
eventually "Temporal" cli operator namespace describe --namespace default

# ledger LIST CARD [FILTER]: what the provider saw of a card; by default, how many.
ledger() {
    curl -fsS --noproxy '*' "$provider/ledger" | jq -e ".$1 | map(select(.card == \"$2\")) | ${3:-length}"
}

is_polling() {
    cli task-queue describe --task-queue checkout | jq -e "any(.pollers[]; .identity == \"$1\")"
}

start_worker() {
    "$program" worker "http://127.0.0.1:$port" "$provider" "$dir" >>"$dir/workers.log" 2>&1 &
    eventually "a worker" is_polling $!
}

# A workflow is named after its card, which tells the provider how to behave.
order() {
    cli workflow start --task-queue checkout --type Checkout --workflow-id "$1" \
        --input "{\"card\": \"$1\", \"cents\": 1250}" >/dev/null
}

# ending CARD FILTER: waits for the workflow's end. The command fails whenever the workflow did.
ending() { { cli workflow result --workflow-id "$1" 2>>"$dir/cli.log" || true; } | jq -r "$2"; }

# kill_worker_in LIST CARD: once the provider has applied the effect, and before it answers.
kill_worker_in() {
    local pid
    eventually "the provider's $1" ledger "$1" "$2" 'length > 0'
    pid=$(cli workflow describe --workflow-id "$2" | jq -r '.pendingActivities[0].lastWorkerIdentity')
    grep -qxF "$pid" <<<"$(jobs -pr)" || fail "none of these workers is running the activity"
    kill -9 "$pid"
    wait "$pid" 2>/dev/null || true
}

start_worker
start_worker

echo "A worker is killed in mid-charge"
order slow
kill_worker_in charges slow
expect "workflow" COMPLETED "$(ending slow .status)"
expect "requests" 2 "$(ledger requests slow)"
expect "charges" 1 "$(ledger charges slow)"
expect "receipts" 1 "$(ledger receipts slow)"

start_worker
in_doubt='.closeEvent.workflowExecutionFailedEventAttributes.failure.cause
    | .applicationFailureInfo.details[0].in_doubt'

echo "A worker is killed while it sends a receipt, which has no key"
order slow-receipt
kill_worker_in receipts slow-receipt
expect "workflow" FAILED "$(ending slow-receipt .status)"
expect "in doubt" true "$(ending slow-receipt "$in_doubt")"
expect "receipts" 1 "$(ledger receipts slow-receipt)"

for card in busy declined down; do order "$card"; done

echo "The provider asks for a wait of 4 seconds"
expect "workflow" COMPLETED "$(ending busy .status)"
expect "waited that long" true "$(ledger requests busy '.[1].at - .[0].at >= 4')"

echo "The card is declined"
expect "workflow" FAILED "$(ending declined .status)"
expect "in doubt" false "$(ending declined "$in_doubt")"
expect "requests" 1 "$(ledger requests declined)"

echo "The provider is down, and Temporal allows 3 attempts"
expect "workflow" FAILED "$(ending down .status)"
expect "in doubt" true "$(ending down "$in_doubt")"
expect "requests" 3 "$(ledger requests down)"

echo "PASSED"
