#!/bin/bash
# Usage: start.sh UNPACKED_PACKAGES SERVER PORT [mvee and its options...]
# Sets a server up in the current directory, and becomes it. It listens on loopback only. The web
# servers serve the folder www/. Started as root, a server that can drops to the user nobody.
set -eu
packages=$1 server=$2 port=$3
shift 3

nginx_command() {
  local processes=$1 listen=${2:-} certificate=${3:-}
  cat >nginx.conf <<EOF
daemon off; $processes
$( ((EUID)) || echo 'user nobody nogroup;')
pid nginx.pid; error_log error.log;
events {}
http {
  $(printf '%s_temp_path temporary; ' client_body proxy fastcgi uwsgi scgi)
  sendfile on; keepalive_requests 100000000; access_log off; $certificate
  server {
    listen 127.0.0.1:$port $listen; root www;
    location = /logged { access_log access.log; return 200 "logged"; }
    include extra*.conf;
  }
}
EOF
  command=("$packages/usr/sbin/nginx" -p "$PWD" -e error.log -c nginx.conf)
}

case $server in
  nginx) nginx_command 'master_process off;' ;;
  nginx_workers) nginx_command 'worker_processes 2;' ;;
  nginx_tls)
    openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test \
      -addext subjectAltName=IP:127.0.0.1 -keyout key.pem -out certificate.pem 2>/dev/null
    nginx_command 'worker_processes 2;' ssl \
      'ssl_certificate certificate.pem; ssl_certificate_key key.pem;'
    ;;
  lighttpd)
    cat >lighttpd.conf <<EOF
server.bind = "127.0.0.1"
server.port = $port
server.document-root = "$PWD/www"
server.pid-file = "$PWD/server.pid"
server.errorlog = "$PWD/error.log"
server.max-keep-alive-requests = 65535
$( ((EUID)) || printf 'server.username = "nobody"\nserver.groupname = "nogroup"')
EOF
    command=("$packages/usr/sbin/lighttpd" -D -f lighttpd.conf -m "$packages/usr/lib/lighttpd")
    ;;
  apache)
    cat >apache.conf <<EOF
LoadModule mpm_event_module /usr/lib/apache2/modules/mod_mpm_event.so
LoadModule authz_core_module /usr/lib/apache2/modules/mod_authz_core.so
Listen 127.0.0.1:$port
ServerName localhost
DocumentRoot www
<Directory />
  AllowOverride None
</Directory>
DefaultRuntimeDir .
PidFile apache.pid
ErrorLog error.log
MaxKeepAliveRequests 0
StartServers 1
MinSpareThreads 5
$( ((EUID)) || printf 'User nobody\nGroup nogroup')
EOF
    command=(/usr/sbin/apache2 -d "$PWD" -f apache.conf -D FOREGROUND)
    ;;
  redis)
    # Debian's redis-server is a link to this binary, which goes by the name that it is given.
    ln -s /usr/bin/redis-check-rdb redis-server
    command=(./redis-server --bind 127.0.0.1 --port "$port" --save '' --logfile error.log)
    ;;
  memcached) command=("$packages/usr/bin/memcached" -l 127.0.0.1 -p "$port" -U 0 -t 4 -u nobody) ;;
  beanstalkd) command=("$packages/usr/bin/beanstalkd" -l 127.0.0.1 -p "$port") ;;
  postgres)
    # It refuses to run as root, and nobody may have no way into the checkout.
    user=()
    ((EUID)) || user=(setpriv --reuid nobody --regid nogroup --clear-groups)
    mkdir -p usr/lib usr/share
    cp -r "$packages/usr/lib/postgresql" usr/lib
    cp -r "$packages/usr/share/postgresql" usr/share
    programs=$(echo "$PWD"/usr/lib/postgresql/*/bin)
    "${user[@]}" "$programs/initdb" --no-sync -A trust -U tester -D data >/dev/null
    command=("${user[@]}" "$programs/postgres" -D data -h 127.0.0.1 -p "$port" -k '' -F
      -c shared_buffers=16MB -c log_min_messages=panic)
    ;;
  *) echo "unknown server '$server'" >&2 && exit 2 ;;
esac
exec "$@" "${command[@]}"
