# shellcheck shell=sh disable=SC2016 # the $ in single quotes is awk's
#
# Each step checks what Juju has before it acts, so the script can be run again
# after stopping anywhere. It removes nothing. It needs juju and POSIX tools,
# and berth if a container has LXD profiles.
#
#   BERTH_WAIT     seconds to wait for a machine (default 3600)
#   BERTH_POLL     seconds between status checks (default 5)
#   BERTH_SSH_KEY  private key for hosts that are added over SSH; its public key is the same name with .pub
set -eu

log() { printf '%s\n' "$*" >&2; }
die() { log "stopped: $*"; exit 1; }

# begin IMPORTED [MODEL]. The model must be named: Juju's current model is never used.
begin() {
	imported=$1
	model=${2:-$imported}
	case $#:$model in
	[12]:[!-]*) ;;
	*) log "usage: $0 [CONTROLLER:]MODEL, which is the Juju model to deploy to"; exit 2 ;;
	esac
	here=$(CDPATH='' cd -- "$(dirname -- "$0")" && pwd)
	journal=$here/journal
	scratch=$(mktemp -d)
	trap 'rm -rf "$scratch"' EXIT
	trap 'exit 130' HUP INT TERM
	refresh
	found=$(query '$1 == "model" { print $2 }')
	[ -z "$imported" ] || [ "$found" = "${imported##*:}" ] || die "this script is for $imported, not $found"
	found=$(query '$1 == "controller" { print $2 }'):$found
	if [ -s "$journal" ] && [ "$(head -n 1 "$journal")" != "$found" ]; then
		die "an earlier run changed $(head -n 1 "$journal"), not $found; if that was a mistake, remove $journal"
	fi
	# An empty model holds nothing of an earlier run.
	[ -n "$(query '$1 == "machine" || $1 == "application"')" ] || rm -f "$journal"
	target=$found
	settled=no
	: >"$scratch/plan"
}

record() {
	[ -s "$journal" ] || printf '%s\n' "$target" >"$journal"
	printf '%s\n' "$*" >>"$journal"
}

run() {
	log "juju $*"
	verb=$1
	shift
	juju "$verb" -m "$model" "$@"
}

# refresh turns Juju's status into tab-separated lines of facts:
#   machine NUMBER INSTANCE-ID STATE REASON, application NAME, base APPLICATION BASE,
#   unit APPLICATION NUMBER MACHINE, offer NAME, model NAME, controller NAME, version NUMBER,
#   container ID INSTANCE-ID, failed-container ID
refresh() {
	juju status -m "$model" --format yaml >"$scratch/status" || die "cannot read the status of $model"
	awk -v OFS='\t' '
		function bare(text) { gsub(/^[ "\047]+|[ "\047\r]+$/, "", text); gsub(/\t/, " ", text); return text }
		/^ *$/ { next }
		{
			indent = match($0, /[^ ]/)
			while (depth > 0 && indent <= at[depth]) depth--
			line = substr($0, indent) " "
			cut = index(line, ": ")
			if (depth == 4 && key[1] == "machines" && key[4] == "message") {
				reported[key[2], key[3], "message"] = reported[key[2], key[3], "message"] " " bare(line)
				next
			}
			if (!cut || line ~ /^- /) next
			at[++depth] = indent
			key[depth] = bare(substr(line, 1, cut - 1))
			value = bare(substr(line, cut + 2))
		}
		key[1] == "model" && depth == 2 && key[2] == "name" { print "model", value }
		key[1] == "model" && depth == 2 && key[2] ~ /^(controller|version)$/ { print key[2], value }
		key[1] == "offers" && depth == 2 { print "offer", key[2] }
		key[1] == "applications" && key[3] == "base" && depth == 4 { based[key[2]]; base[key[2], key[4]] = value }
		key[1] == "machines" && depth == 2 { machines[++count] = key[2]; id[key[2]] = "pending" }
		key[1] == "machines" && depth == 3 && key[3] == "instance-id" { id[key[2]] = value }
		key[1] == "machines" && depth == 4 { reported[key[2], key[3], key[4]] = value }
		key[1] == "machines" && key[3] == "containers" && depth == 5 && key[5] == "instance-id" { print "container", key[4], value }
		key[1] == "machines" && key[3] == "containers" && depth == 6 && key[6] == "current" && value == "provisioning error" { print "failed-container", key[4] }
		key[1] == "applications" && depth == 2 { print "application", key[2] }
		key[1] == "applications" && key[3] == "units" && depth == 4 { units[key[4]] = "" }
		key[1] == "applications" && key[3] == "units" && depth == 5 && key[5] == "machine" { units[key[4]] = value }
		END {
			for (i = 1; i <= count; i++) {
				n = machines[i]
				state = reported[n, "juju-status", "current"]
				if (reported[n, "machine-status", "current"] == "provisioning error") state = "error"
				reason = reported[n, "machine-status", "message"]
				if (reason == "") reason = reported[n, "juju-status", "message"]
				sub(/^[|>][-+]? /, "", reason)
				if (reported[n, "juju-status", "life"] !~ /dying|dead/) print "machine", n, id[n], state, reason
			}
			for (name in based) { split(base[name, "channel"], part, "/"); print "base", name, base[name, "name"] "@" part[1] }
			for (unit in units) { split(unit, part, "/"); print "unit", part[1], part[2], units[unit] }
		}' "$scratch/status" >"$scratch/facts"
	grep -q '^model' "$scratch/facts" || die "cannot understand the status of $model"
}

# query PROGRAM [A [B [C]]] runs awk on the facts, with the texts in a, b and c.
query() {
	A=${2-} B=${3-} C=${4-} awk -F '\t' 'BEGIN { a = ENVIRON["A"] ""; b = ENVIRON["B"] ""; c = ENVIRON["C"] "" } '"$1" "$scratch/facts"
}

number_of() { query '$1 == "machine" && $3 == a { n = $2 } END { print n }' "$1"; }
field_of() { query '$1 == "machine" && $2 == a { print $(b + 0) }' "$1" "$2"; }
base_of() { query '$1 == "base" && $2 == a { print $3 }' "$1"; }
has_application() { [ -n "$(query '$1 == "application" && $2 == a' "$1")" ]; }

# expect_machine NAME ID NUMBER
expect_machine() {
	[ "$(field_of "$3" 3)" = "$2" ] ||
		die "machine $3 of $model is not $1 ($2): this is another model, or it has changed and must be imported again"
}

# expect_application NAME
expect_application() {
	has_application "$1" || die "$model has no application $1: this is another model, or it has changed and must be imported again"
}

# expect_only APPLICATION...
expect_only() {
	found=$(query '$1 == "application" && !index(" " a " ", " " $2 " ") { print $2; exit }' "$*")
	[ -z "$found" ] || die "$model runs $found, which the plan knows nothing of: this is another model, or it must be imported first"
}

# expect_juju MAJOR-VERSION WHAT
expect_juju() {
	found=$(query '$1 == "version" { print $2 }')
	case $found in
	'' | "$1".*) ;;
	*) die "the plan needs Juju $1 for $2, and $model runs $found" ;;
	esac
}

# expect_readable. The snap is confined to its own folders, and those in the home folder that are not hidden.
expect_readable() {
	case $(command -v juju) in */snap/bin/juju) ;; *) return 0 ;; esac
	home=$(CDPATH='' cd -- "${HOME:-/}" && pwd -P)
	case $(cd "$here" && pwd -P)/ in
	"$home"/ | "$home"/[!.]* | "$home"/.local/share/juju/* | /var/snap/juju/*) ;;
	*) die "Juju's snap cannot read $here: move that folder into $home" ;;
	esac
}

# expect_one_base APPLICATION...
expect_one_base() {
	for name in "$@"; do
		[ "$(base_of "$name")" = "$(base_of "$1")" ] ||
			die "$1 and $name need one base to share machines, but Juju chose $(base_of "$1") and $(base_of "$name"): remove them from $model, and state a base in the bundle"
	done
}

# find_ssh_keys. Juju may write authorized_keys anew, and keeps the operator's key there only if it is given the public one.
find_ssh_keys() {
	private_key=${BERTH_SSH_KEY-}
	case $private_key in '') return 0 ;; /*) ;; *) private_key=$PWD/$private_key ;; esac
	[ -r "$private_key" ] || die "cannot read $private_key, which BERTH_SSH_KEY names"
	public_key=$private_key.pub
	[ ! -s "$public_key" ] || return 0
	public_key=$here/ssh-key.pub
	ssh-keygen -y -f "$private_key" >"$public_key" || die "BERTH_SSH_KEY needs its public key in $private_key.pub"
}

# model_arch ARCH adds an architecture to the model's constraints, and leaves alone one that is there.
model_arch() {
	current=$(juju model-constraints -m "$model") || die "cannot read the constraints of $model"
	case " $current " in
	*" arch=$1 "*) ;;
	*" arch="*) die "the new subordinates need arch=$1, but $model has the constraints $current: change them with juju set-model-constraints" ;;
	*) run set-model-constraints "${current:+$current }arch=$1" || die "Juju did not set the constraints of $model" ;;
	esac
}

poll() {
	[ "$(date +%s)" -lt "$deadline" ] || die "$1, after ${BERTH_WAIT:-3600} seconds; run this again to go on waiting"
	[ "$1" = "${waiting-}" ] || log "waiting: $1"
	waiting=$1
	sleep "${BERTH_POLL:-5}"
	refresh
}

# requested_number ID prints the machine number in the journal, if Juju still has that machine.
requested_number() {
	[ ! -s "$journal" ] || query 'BEGIN { while ((getline line <b) > 0) if (index(line, a " is ") == 1) n = substr(line, length(a) + 5) }
		$1 == "machine" && $2 == n "" { print n }' "$1" "$journal"
}

# is_missing ID. An interrupted run may have requested a machine without recording
# its number, so this first waits until every pending machine has an instance id.
# One that has failed, or that the journal accounts for, cannot be that machine.
is_missing() {
	[ -z "$(number_of "$1")$(requested_number "$1")" ] || return 1
	deadline=$(($(date +%s) + ${BERTH_WAIT:-3600}))
	while [ "$settled" = no ]; do
		found=$(query 'BEGIN { while ((getline line <a) > 0) if (sub(/^.* is /, "", line)) recorded[line] }
			$1 == "machine" && $3 == "pending" && $4 != "error" && $4 != "down" && !($2 in recorded) { print $2; exit }' "$journal")
		if [ -z "$found" ]; then settled=yes; else poll "machine $found has no instance yet, and may be from an earlier run"; fi
	done
	[ -z "$(number_of "$1")" ]
}

# add_machine NAME ID PLACEMENT [FLAG...]
add_machine() {
	name=$1 id=$2
	shift 2
	is_missing "$id" || return 0
	case $1 in ssh:*) [ -z "$private_key" ] || set -- "$@" --private-key "$private_key" --public-key "$public_key" ;; esac
	run add-machine "$@" 2>&1 | tee "$scratch/output" >&2
	number=$(sed -n 's/^.*created machine \([0-9][0-9]*\).*$/\1/p' "$scratch/output" | tail -n 1)
	[ -n "$number" ] || die "Juju did not add $name"
	record "$id is $number"
}

# add_machine_for APPLICATION NAME ID PLACEMENT [FLAG...] adds a machine with the base that Juju chose for the application.
add_machine_for() {
	base=$(base_of "$1")
	shift
	add_machine "$@" ${base:+--base "$base"}
}

# add_with_disks NAME ID PLACEMENT APPLICATION. Juju gives a unit MAAS's disks only
# if it acquires the machine for that unit; on a machine that it has, it refuses them.
add_with_disks() {
	is_missing "$2" || return 0
	run add-unit "$4" --to "$3" || die "Juju did not add $1"
	refresh
	number=$(query '$1 == "unit" && $2 == a && $3 + 0 >= last { last = $3 + 0; n = $4 } END { print n }' "$4")
	[ -n "$number" ] || die "Juju gave the new unit of $4 no machine"
	record "$2 is $number"
}

# await NAME ID
await() {
	deadline=$(($(date +%s) + ${BERTH_WAIT:-3600}))
	while :; do
		number=$(number_of "$2")
		[ -n "$number" ] || number=$(requested_number "$2")
		[ -n "$number" ] || die "the machine for $1 is gone from $model; run this again to add it"
		found=$(field_of "$number" 3) state=$(field_of "$number" 4)
		advice="Remove it with 'juju remove-machine -m $model $number' and run this again, or use berth replace $1 and export again."
		case $state:$found in
		error:*) die "machine $number failed to become $1 ($2): $(field_of "$number" 5). $advice" ;;
		*:pending) poll "machine $number is not $1 yet" ;;
		# An interrupted add-machine over SSH leaves a machine whose agent never starts.
		pending:manual:*) poll "the agent of machine $number ($1) has not started" ;;
		*:"$2") log "$1 is machine $number" && return ;;
		*) die "machine $number is instance $found, not the planned $1 ($2). $advice" ;;
		esac
	done
}

# deploy FILE APPLICATIONS [FLAG...]. It is not done twice, since that would also refresh the charms.
deploy() {
	file=$here/$1
	lacking=$(query '$1 == "application" && index(" " a " ", " " $2 " ") { n++ } END { print split(a, all, " ") - n }' "$2")
	shift 2
	stamp="deployed $(cksum <"$file")"
	if [ "$lacking" -gt 0 ] || ! grep -qsxF "$stamp" "$journal"; then
		run deploy "$file" --dry-run "$@" || die "Juju would not deploy $file"
		run deploy "$file" "$@" || die "Juju did not deploy $file"
		record "$stamp"
		refresh
	fi
}

# run_on_controller VERB ARGUMENT... is for the commands that take no model.
run_on_controller() {
	log "juju $*"
	verb=$1
	shift
	juju "$verb" -c "${target%%:*}" "$@"
}

# offer NAME APPLICATION:ENDPOINTS
offer() {
	[ -n "$(query '$1 == "offer" && $2 == a' "$1")" ] || run_on_controller offer "${model#*:}.$2" "$1" || die "Juju did not offer $1"
}

# grant OFFER USER ACCESS
grant() {
	run_on_controller grant "$2" "$3" "${model#*:}.$1" 2>"$scratch/output" || grep -q 'already has' "$scratch/output" || die "$(cat "$scratch/output")"
}

# These four write the plan that compare_units reads.
#   imported_unit NAME MACHINE     a unit that Juju has
#   new_unit APPLICATION ID PLACE  one to add on that instance. PLACE is host, the id of a container that
#                                  Juju has, or lxd:LABEL or kvm:LABEL; units with one label share a new container
#   no_others APPLICATION NUMBER   each of its units from that number on must be in the plan
#   vacated ID                     but for those on this instance, which was replaced
plan() { printf '%s\t%s\t%s\t%s\n' "$1" "$2" "${3-}" "${4-}" >>"$scratch/plan"; }
imported_unit() { plan imported "$@"; }
new_unit() { plan new "$@"; }
no_others() { plan others "$@"; }
vacated() { plan vacated "$@"; }

# compare_units early|late matches Juju's units with the plan's, and stops if one is out of place. It writes
# "APPLICATION TO PLACE" to $scratch/next for the units that can be added now, and counts all that are missing in $missing.
# Early, the machines may not be there yet.
#
# An application's units are added in the plan's order. So, on each host, its lowest-numbered unit
# that is not matched yet is the next one of the plan, which also tells which container has which label.
compare_units() {
	awk -F '\t' -v when="$1" '
		function wrong(text) { print "wrong", text; exit }
		function is_at(machine, host, place,    part) {
			if (place == "host") return machine == host
			if (place !~ /:/) return machine == place
			if (place in container) return machine == container[place]
			split(machine, part, "/")
			return !(machine in known) && index(place, part[2] ":") == 1
		}
		$1 == "machine" { id[$2] = $3; number[$3] = $2 }
		$1 == "unit" { split($4, part, "/"); at[$2 "/" $3] = $4; on[$2, part[1] ""] = on[$2, part[1] ""] " " $3 }
		$1 == "imported" { imported[$2] = $3; known[$3] }
		$1 == "new" { app[++rows] = $2; instance[rows] = $3; place[rows] = $4; if ($4 !~ /:/) known[$4] }
		$1 == "others" { from[$2] = $3 }
		$1 == "vacated" { vacated[$2] }
		END {
			for (unit in imported) {
				if (at[unit] "" != imported[unit] "") wrong(unit " is not on machine " imported[unit] ", as it was: import the model again")
				matched[unit]
			}
			for (r = 1; r <= rows; r++) {
				if (!(instance[r] in number)) continue
				host = number[instance[r]] ""
				best = ""
				for (i = split(on[app[r], host], units, " "); i > 0; i--) {
					unit = app[r] "/" units[i]
					if (!(unit in matched) && is_at(at[unit] "", host, place[r]) && (best == "" || units[i] + 0 < best + 0)) best = units[i]
				}
				if (best == "") continue
				unit = app[r] "/" best
				matched[unit]
				placed[r]
				if (place[r] ~ /:/) { container[place[r]] = at[unit]; known[at[unit]]; made[at[unit]] }
			}
			for (unit in at) {
				split(unit, name, "/")
				if (unit in matched || !(at[unit] in made) && !(name[1] in from && name[2] + 0 >= from[name[1]] + 0)) continue
				if (!split(at[unit], part, "/")) wrong(unit " has no machine: remove that unit")
				if (!(part[1] in id) || id[part[1]] in vacated || when == "early" && id[part[1]] == "pending") continue
				wrong(unit " on machine " at[unit] " (" id[part[1]] ") is not in the plan: remove that unit, or import the model first")
			}
			for (r = 1; r <= rows && when == "late"; r++) {
				if (r in placed) continue
				if (!(instance[r] in number)) wrong("instance " instance[r] " is gone: run this again to add it")
				to = place[r]
				# The id of a container that is made in this round is known only in the next.
				if (to in making) waits[app[r]]
				if (app[r] in waits) { print "later"; continue }
				if (to == "host") to = number[instance[r]]
				else if (to in container) to = container[to]
				else if (to ~ /:/) { making[to]; to = substr(to, 1, index(to, ":")) number[instance[r]] }
				print "next", app[r], to, place[r]
			}
		}' "$scratch/facts" "$scratch/plan" >"$scratch/compared"
	found=$(sed -n 's/^wrong //p' "$scratch/compared")
	[ -z "$found" ] || die "in $model, $found"
	sed -n 's/^next //p' "$scratch/compared" >"$scratch/next"
	missing=$(($(wc -l <"$scratch/compared")))
}

# prepare_place PLACE comes before a unit of $name is added to $to, which it may change.
# A script for containers with LXD profiles defines it anew.
prepare_place() { :; }

# add_units returns only when Juju's status shows every unit of the plan in its place.
add_units() {
	compare_units late
	while [ "$missing" -gt 0 ]; do
		before=$missing
		while read -r name to place <&3; do
			prepare_place "$place" 3<&-
			run add-unit "$name" --to "$to" 3<&- || die "Juju did not add a unit of $name"
		done 3<"$scratch/next"
		refresh
		compare_units late
		[ "$missing" -lt "$before" ] || die "Juju does not show the units that it added: see juju status -m $model"
	done
}

# relate ENDPOINT ENDPOINT
relate() {
	run relate "$1" "$2" 2>"$scratch/output" || grep -q 'already exists' "$scratch/output" || die "$(cat "$scratch/output")"
	log "$1 is related to $2"
}

# replaced NAME ID
replaced() {
	number=$(number_of "$2")
	[ -n "$number" ] || return 0
	[ -z "${replaced_before-}" ] || log "Then, once the applications are well again:"
	replaced_before=yes
	units=$(query '$1 == "unit" && index($4 "/", a "/") == 1 { print $2 "/" $3 }' "$number" | sort | tr '\n' ' ')
	# Units on a machine that is up leave in good order, where --force would skip their hooks.
	if [ "$(field_of "$number" 4)" = started ] && [ -n "$units" ]; then
		log "$1 was replaced. Once its data is safe elsewhere: juju remove-unit -m $model ${units% }"
		log "  and, if the machine outlasts them: juju remove-machine -m $model $number"
	else
		log "$1 was replaced. Once its data is safe elsewhere: juju remove-machine -m $model $number --force"
	fi
}

# finish MODEL
finish() {
	log "Done. To confirm it: juju status -m $model --format json | berth import - --model $1"
}
