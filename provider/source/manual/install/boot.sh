# shellcheck shell=sh disable=SC2154 # berth sets token and downloads
# The certificate goes unchecked: a download holds no secret, and its checksum is verified.
download() {
	if has curl; then
		curl --silent --show-error --fail --insecure --http1.1 --noproxy '*' --globoff --connect-timeout 10 --max-time 300 "$1"
	else
		wget --quiet --no-check-certificate --no-proxy --tries 1 --timeout 30 --output-document - "$1"
	fi
}

fetch_agent() {
	# Each line is a checksum and a URL.
	printf '%s\n' "$downloads" | while read -r sha256 url; do
		if download "$url" | install_binary "$sha256"; then break; fi
	done
	[ -x "$binary" ]
}

# The network or the server may not be up yet.
retry() {
	for pause in 1 2 4 8 15 30 60 60 60 60; do
		if "$@"; then return; fi
		sleep "$pause"
	done
	"$@"
}

join_with_token() { printf %s "$token" | join_server; }

has_snap || has berth-agent || retry fetch_agent
retry join_with_token
start_agent
