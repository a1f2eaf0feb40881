#!/bin/sh
# shellcheck disable=SC2154 # inputs are environment variables
set -eu
install -d -m 700 "/opt/$service"
install server.py "/opt/$service/server.py"
