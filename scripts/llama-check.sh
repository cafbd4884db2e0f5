#!/usr/bin/env bash
# Runs the pipeline and stream examples against a real llama.cpp server: while it loads, with a wrong
# key, with too long a prompt, until a reply needs repair, behind a dead port, and while it is killed.
#
# Usage: scripts/llama-check.sh MODEL.gguf
#
# Needs llama-server, curl and jq on PATH. Use a small model, such as SmolLM2-360M-Instruct: a
# large one may never write an invalid reply. LLAMA_PORT (18080) and LLAMA_THREADS (1) are optional.
# The port after LLAMA_PORT must be free too.
set -euo pipefail

fail() {
  echo "llama-check: $*" >&2
  exit 1
}

[[ $# == 1 ]] || fail "usage: $0 MODEL.gguf"
[[ -f $1 ]] || fail "no such file: $1"
for program in llama-server curl jq; do
  command -v "$program" >/dev/null || fail "$program is not on PATH"
done
model=$(realpath "$1")
port=${LLAMA_PORT:-18080}

cd "$(dirname "$0")/.."
built=$(cargo build --all-features --examples --bins --message-format json-render-diagnostics)
program() {
  jq -r --arg name "$1" 'select(.target.name == $name) | .executable // empty' <<<"$built"
}
pipeline=$(program pipeline) stream=$(program stream) review=$(program retry-review)

work=$(mktemp -d)
server=
# llama-server does not stop on SIGTERM while it holds a request.
trap '[[ -z $server ]] || { kill -9 "$server"; wait "$server"; } 2>/dev/null || true; rm -rf "$work"' EXIT
cd "$work"

export OPENAI_BASE_URL=http://127.0.0.1:$port/v1 OPENAI_API_KEY=right-key OPENAI_MODEL=local
export no_proxy=127.0.0.1 NO_PROXY=127.0.0.1

# Prints the summary's part of the timeline.
summarize() {
  "$pipeline" "$@" | sed -n '/^1\./,/^$/{/^  /p;}'
}

# Usage: expect TITLE PATTERN TIMELINE
expect() {
  printf '\n%s\n%s\n' "$1" "$3"
  grep -Eq "$2" <<<"$3" || fail "$1: expected a line that matches: $2"
}

# Succeeds if the port answers at all; with -f, only once the model is loaded.
health() {
  curl -s -m 5 -o /dev/null "$@" "http://127.0.0.1:$port/health"
}

await_health() {
  until health "$@"; do
    kill -0 "$server" 2>/dev/null || fail "llama-server stopped: $(tail -n 5 server.log)"
    sleep 0.01
  done
}

dead=$((port + 1))
if health || port=$dead health; then fail "port $port or $dead is in use; set LLAMA_PORT"; fi
llama-server -m "$model" --host 127.0.0.1 --port "$port" --offline --no-ui --api-key right-key \
  -c 1024 -n 200 -np 1 -t "${LLAMA_THREADS:-1}" >server.log 2>&1 &
server=$!
await_health
expect "The server is still loading" 'retry +transient \(http_503\)' "$(summarize)"

await_health -f
expect "A wrong key" 'stop +deterministic \(http_401\): ends at attempt 1,' \
  "$(OPENAI_API_KEY=wrong-key summarize)"

seq 2000 >long-notes.txt
expect "Too long a prompt" 'stop +deterministic \(context_length\): ends at attempt 1,' \
  "$(summarize long-notes.txt)"

for run in {1..20}; do
  timeline=$(summarize)
  if grep -q repairable <<<"$timeline"; then break; fi
done
expect "An invalid reply, on run $run" 'retry +repairable' "$timeline"

expect "Its tokens" 'summarize +repairable +[1-9][0-9]* +[1-9][0-9]+ +[1-9][0-9]*$' \
  "$("$review" tally | sed -n '/TOKENS/,/^$/p')"

expect "A failover from a dead port" '^\[whole\]' \
  "$(PROMPT='What is the capital of France?' "$stream" "http://127.0.0.1:$dead/v1" "$OPENAI_BASE_URL")"

PROMPT='Write a long story about the sea.' "$stream" "$OPENAI_BASE_URL" >story.txt &
reader=$!
until (($(wc -c <story.txt) > 20)) || ! kill -0 "$reader" 2>/dev/null; do sleep 0.01; done
kill -9 "$server"
wait "$server" 2>/dev/null || true
server=
wait "$reader"
expect "A stream whose server is killed" 'after 1 attempt \(committed\)' "$(cat story.txt)"

printf '\nAll seven checks passed.\n'
