# The steps that put berth's agent on a host, and take it off again.
# shellcheck shell=sh disable=SC2154 # berth sets root, binary, unit, unit_path, unit_text and identity
set -eu
umask 022
PATH=$PATH:$root/usr/local/bin:$root/usr/sbin:$root/sbin:$root/snap/bin
# The agent must use the same folder as its service, whatever the login has set.
unset BERTH_AGENT_DIR

# A file here is written before each thing is installed, and says that it is berth's to replace or remove.
records=$root/var/lib/berth-enlist

fail() { echo "$*" >&2; exit 1; }
has() { command -v "$1" >/dev/null; }
owns() { [ -e "$records/$1" ]; }
claim() { mkdir -p "$records"; : >>"$records/$1"; }
digest() { sha256sum <"$1" | cut -d ' ' -f 1; }
verify() { [ "$(digest "$1")" = "$2" ] || fail "the agent that arrived has the wrong checksum"; }
has_systemd() { [ -d "$root/run/systemd/system" ]; }
has_snapd() { has snap && [ -e "$root/run/snapd.socket" ]; }
has_snap() { has_snapd && snap list berth-agent >/dev/null 2>&1; }

agent() {
	if has_snap; then snap run berth-agent "$@"
	elif [ -x "$binary" ]; then "$binary" "$@"
	else berth-agent "$@"
	fi
}

# print_facts prints what berth needs to know of the host, as lines of a key and a value.
print_facts() {
	echo "system $(uname -s)"
	echo "machine $(uname -m)"
	if has_snapd; then echo "snapd yes"; fi
	if [ -d "$records" ]; then echo "enlisted yes"; fi
	if has_snap; then
		echo "packaging snap"
		if owns snap; then echo "ours yes"; echo "sha256 $(cat "$records/snap")"; fi
	elif [ -e "$binary" ] || has berth-agent; then
		echo "packaging binary"
		if owns binary; then echo "ours yes"; echo "sha256 $(digest "$binary")"; fi
	else
		return 0
	fi
	if [ "$(id -u)" = 0 ]; then echo "status $(agent status 2>/dev/null | tr -d '\n')"; fi
}

# probe_once SHA256 runs the agent on standard input. Its file is unlinked before
# it is written, so nothing stays on the host, however this ends.
probe_once() {
	for dir in "${TMPDIR:-/tmp}" /var/tmp /dev/shm /run "${HOME:-/}" /var/lib; do
		file=$(mktemp "$dir/.berth-agent.XXXXXX" 2>/dev/null) || continue
		chmod 700 "$file"
		exec 4>"$file"
		exec 5<"$file"
		rm "$file"
		# This is false on a noexec mount.
		[ -x /proc/self/fd/5 ] || continue
		cat >&4
		exec 4>&-
		verify /proc/self/fd/5 "$1"
		/proc/self/fd/5 probe
		return
	done
	fail "found no folder in which to run the probe: each is read-only or mounted noexec"
}

# receive FILE SHA256 saves standard input beside FILE, in a temporary file whose name it puts in received.
receive() {
	received=$1.new.$$
	trap 'rm -f "$received"' EXIT
	trap 'exit 1' HUP INT PIPE TERM
	mkdir -p "${1%/*}"
	cat >"$received"
	verify "$received" "$2"
}

# install_binary SHA256 keeps the old agent unless the one on standard input is whole, and runs.
install_binary() {
	receive "$binary" "$1"
	chmod 755 "$received"
	"$received" --help >/dev/null || fail "the agent does not run on this host"
	claim binary
	claim restart
	mv -f "$received" "$binary"
}

# install_snap SHA256 installs the snap on standard input.
install_snap() {
	claim snap
	receive "$records/berth-agent" "$1"
	mv "$received" "$received.snap"
	received=$received.snap
	if ! snap install --dangerous "$received" >/dev/null; then
		has_snap || rm "$records/snap"
		exit 1
	fi
	echo "$1" >"$records/snap"
}

# connect_snap prints a line for each interface that it cannot connect.
connect_snap() {
	for plug in hardware-observe kernel-module-observe mount-observe kvm; do
		connect "berth-agent:$plug"
	done
	if snap list lxd >/dev/null 2>&1; then connect berth-agent:lxd lxd:lxd; fi
}

connect() {
	refusal=$(snap connect "$@" 2>&1) || echo "snap connect $* failed: $(printf %s "$refusal" | tr '\n' ' ')"
}

# join_server reads a token, and prints the machine's name.
join_server() {
	[ -d "$identity" ] || has_snap || claim identity
	mkdir -p "$records"
	agent join
}

# adopt records that the agent had joined before berth came, so that whoever did that runs it.
adopt() { claim adopted; }

# start_agent leaves the installed agent running, and prints how.
start_agent() {
	if owns adopted && ! owns binary && ! owns snap; then
		echo external
	elif has_snap; then
		snap start --enable berth-agent >/dev/null
		echo snap
	elif has_systemd; then
		stop_detached
		start_unit
		echo systemd
	else
		if owns restart; then stop_detached; fi
		detached_running || start_detached
		echo detached
	fi
	rm -f "$records/restart"
}

agent_path() { if [ -x "$binary" ]; then echo "$binary"; else command -v berth-agent; fi; }

start_unit() {
	if owns unit || ! systemctl cat "$unit" >/dev/null 2>&1; then
		text=$(printf %s "$unit_text" | sed "s|=$binary |=$(agent_path) |")
		if [ "$(cat "$unit_path" 2>/dev/null)" != "$text" ]; then
			claim unit
			claim restart
			printf '%s\n' "$text" >"$unit_path"
			systemctl daemon-reload
		fi
	fi
	systemctl enable --quiet "$unit"
	if owns restart; then systemctl restart "$unit"; else systemctl start "$unit"; fi
	systemctl is-active --quiet "$unit" || fail "$unit did not start: see journalctl -u $unit"
}

# process_id PID prints the pid, the boot id and the start time, which together no later process can share.
process_id() { echo "$1 $(cat /proc/sys/kernel/random/boot_id) $(sed 's/.*) //; /^Z/d' "/proc/$1/stat" 2>/dev/null | cut -d ' ' -f 20)"; }

# detached_running succeeds, and sets pid, if the agent that start_detached started still runs.
detached_running() {
	owns process && pid=$(cut -d ' ' -f 1 "$records/process") && [ -e "/proc/$pid" ] && [ "$(process_id "$pid")" = "$(cat "$records/process")" ]
}

start_detached() {
	claim log
	path=$(agent_path)
	cd /
	setsid "$path" run </dev/null >"$records/log" 2>&1 &
	process_id $! >"$records/process"
}

stop_detached() {
	tries=0
	while detached_running; do
		case $tries in
		0) kill "$pid" || : ;;
		100) kill -9 "$pid" || : ;;
		150) fail "the agent, process $pid, does not stop" ;;
		esac
		tries=$((tries + 1))
		sleep 0.1
	done
	rm -f "$records/process"
}

# uninstall removes what the records name.
uninstall() {
	stop_detached
	if owns unit; then
		if has_systemd && [ -e "$unit_path" ]; then systemctl disable --quiet --now "$unit"; fi
		rm -f "$unit_path"
		if has_systemd; then systemctl daemon-reload; fi
	fi
	if owns snap && has_snap; then snap remove --purge berth-agent >/dev/null; fi
	if owns binary; then rm -f "$binary"; fi
	if owns identity; then rm -rf "$identity"; fi
	rm -rf "$records"
}
