#!/usr/bin/env bash
# Runs a command with nginx and PostgreSQL on free loopback ports, and stops them afterwards.
#
#   RETRY_TEST_POSTGRES  the database's URL
#                        Any other user needs a password.
#   RETRY_TEST_POSTGRES_ROOT     the certificate that signed its own, for 127.0.0.1
#   RETRY_TEST_POSTGRES_RESTART  a program that crashes it and, after $1 seconds, starts it again
#   RETRY_TEST_NGINX     nginx's base URL:
#     /limited   200 once a second, else 429 with Retry-After; each /limited/NAME counts apart
#     /allowance the same limit, told by OpenAI's headers and no Retry-After
#     /see-other 303 to /too-many, which is a 429
#     /found     302 to a 404
#     /down      502
#     /silent    504 after 200 ms
#
# PostgreSQL does not sync to disk unless RETRY_TEST_FSYNC=on.
set -euo pipefail

fail() {
    echo "with-services: $*" >&2
    exit 2
}

[ $# -gt 0 ] || fail "usage: $0 COMMAND [ARGUMENT...]"

# Debian keeps both servers off an ordinary user's PATH.
search="$PATH:/usr/sbin:$(printf '%s:' /usr/lib/postgresql/*/bin)"
nginx=$(PATH=${search%:} command -v nginx) || fail "nginx is not installed (Debian: apt-get install nginx)"
pg_ctl=$(PATH=${search%:} command -v pg_ctl) || fail "PostgreSQL is not installed (Debian: apt-get install postgresql)"

# Not under TMPDIR, which the postgres user may be unable to enter.
dir=$(mktemp -d /tmp/retry-services.XXXXXX)
chmod 755 "$dir"
mkdir "$dir/postgres"

# PostgreSQL refuses to run as root.
as_owner=()
if [ "$(id -u)" = 0 ]; then
    chown postgres "$dir/postgres"
    as_owner=(runuser -u postgres --)
fi
cat >"$dir/pg_ctl" <<SCRIPT
#!/bin/sh
cd "$dir" && exec ${as_owner[*]-} "$pg_ctl" -s -D "$dir/postgres/data" "\$@"
SCRIPT
cat >"$dir/restart" <<SCRIPT
#!/bin/sh
"$dir/pg_ctl" stop -m immediate && sleep "\$1" && "$dir/pg_ctl" restart -w -l "$dir/postgres/log" 2>/dev/null
SCRIPT
chmod +x "$dir/pg_ctl" "$dir/restart"
postgres() { "$dir/pg_ctl" "$@"; }

certify() {
    openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 "$@" 2>/dev/null ||
        fail "openssl could not make a certificate (Debian: apt-get install openssl)"
}

stop() {
    if [ -s "$dir/nginx.pid" ]; then kill "$(cat "$dir/nginx.pid")" || true; fi
    if [ -e "$dir/postgres/data/postmaster.pid" ]; then postgres stop -m immediate || true; fi
    rm -rf "$dir"
}
trap stop EXIT

start_postgres() {
    postgres start -w -l "$dir/postgres/log" -o "-h 127.0.0.1 -p $port -k $dir/postgres -c ssl=on -c fsync=${RETRY_TEST_FSYNC:-off} -c max_connections=300" ||
        { cat "$dir/postgres/log"; return 1; }
}

start_nginx() {
    cat >"$dir/nginx.conf" <<CONFIG
pid $dir/nginx.pid;
error_log $dir/nginx.log;
events {}
http {
    access_log off;
    client_body_temp_path $dir/body;
    proxy_temp_path $dir/proxy;
    fastcgi_temp_path $dir/fastcgi;
    uwsgi_temp_path $dir/uwsgi;
    scgi_temp_path $dir/scgi;
    limit_req_zone \$uri zone=limited:1m rate=1r/s;
    limit_req_status 429;
    server {
        listen 127.0.0.1:$port;
        # A plain "return" would answer before limit_req is asked.
        location /limited {
            limit_req zone=limited;
            add_header Retry-After 1 always;
            try_files /no-such-file @ok;
        }
        location /allowance {
            limit_req zone=limited;
            try_files /no-such-file @last;
            add_header x-ratelimit-limit-requests 1 always;
            add_header x-ratelimit-remaining-requests 0 always;
            add_header x-ratelimit-reset-requests 1100ms always;
        }
        location @last {
            add_header x-ratelimit-limit-requests 1;
            add_header x-ratelimit-remaining-requests 0;
            add_header x-ratelimit-reset-requests 1100ms;
            return 200 '{"choices":[{"message":{"content":"Hi"},"finish_reason":"stop"}]}';
        }
        location @ok { return 200 "ok\n"; }
        location /see-other { return 303 /too-many; }
        location /found { return 302 /no-such-page; }
        location /too-many { return 429; }
        location /no-such-page { return 404; }
        location /down { proxy_pass http://unix:$dir/nobody.sock; }
        # The upstream is /down, which waits in silence for a body that is promised and never sent.
        location /silent {
            proxy_pass http://127.0.0.1:$port/down;
            proxy_pass_request_body off;
            proxy_set_header Content-Length 1;
            proxy_read_timeout 200ms;
        }
    }
}
CONFIG
    "$nginx" -p "$dir" -e "$dir/nginx.log" -c "$dir/nginx.conf" || return
    # The daemon writes its pid after the command has returned.
    for _ in $(seq 100); do
        [ -s "$dir/nginx.pid" ] && return
        sleep 0.05
    done
    return 1
}

# Sets `port`. Only binding a port shows that it is free.
on_free_port() {
    for _ in 1 2 3 4 5; do
        port=$((20000 + RANDOM % 12000))
        "$1" >"$dir/start.log" 2>&1 && return
    done
    fail "$1 failed: $(cat "$dir/start.log")"
}

postgres initdb -o "--auth=trust --username=postgres --no-sync --no-locale --encoding=UTF8"
data=$dir/postgres/data
certify -subj /CN=root -keyout "$dir/root.key" -out "$dir/root.crt"
certify -subj /CN=server -keyout "$data/server.key" -out "$data/server.crt" -CA "$dir/root.crt" -CAkey "$dir/root.key" \
    -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=critical,CA:FALSE
chown --reference="$data" "$data"/server.*
printf '%s\n' "host all postgres 127.0.0.1/32 trust" "host all all 127.0.0.1/32 scram-sha-256" >"$data/pg_hba.conf"
on_free_port start_postgres
export RETRY_TEST_POSTGRES_ROOT="$dir/root.crt" RETRY_TEST_POSTGRES_RESTART="$dir/restart"
export RETRY_TEST_POSTGRES="postgres://postgres@127.0.0.1:$port/postgres"
on_free_port start_nginx
export RETRY_TEST_NGINX="http://127.0.0.1:$port"

"$@"
