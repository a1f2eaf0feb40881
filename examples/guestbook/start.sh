#!/bin/sh
# Starts a service, and waits until it listens. A real one would have a systemd unit.
# shellcheck disable=SC2154,SC2016 # inputs are environment variables
set -eu
cd "/opt/$service"
# The lock is held while the service runs, so starting it twice starts one.
setsid flock -n lock sh -c 'echo $$ >pid; exec python3 server.py' </dev/null >>log 2>&1 &
until python3 -c 'import os, socket; socket.create_connection(("127.0.0.1", int(os.environ["port"])))' 2>/dev/null; do
	sleep 0.1
done
