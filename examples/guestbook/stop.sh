#!/bin/sh
# shellcheck disable=SC2154 # inputs are environment variables
set -eu
cd "/opt/$service"
flock -n lock true || kill "$(cat pid)"
flock lock true
