#!/bin/sh
rm -rf "/opt/${service:?}"
