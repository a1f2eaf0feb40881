package juju

import (
	"bytes"
	_ "embed" // for the script's steps
	"slices"
	"strconv"
	"strings"

	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/constraints"
	"github.com/berth-project/berth/provider/layout"
)

// steps defines the functions that a script calls.
//
//go:embed steps.sh
var steps string

// script is the work of writing one script, and the files that it reads.
type script struct {
	*exporter
	routes map[string]route
	files  map[string][]byte
	text   bytes.Buffer
	steps  int // how many lines may change Juju
}

func quote(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }

// line writes a command, with each argument quoted.
func (s *script) line(command string, args ...string) {
	s.text.WriteString(command)
	for _, arg := range args {
		s.text.WriteString(" " + quote(arg))
	}
	s.text.WriteByte('\n')
}

func (s *script) step(command string, args ...string) {
	s.steps++
	s.line(command, args...)
}

// section heads what write writes, if that is anything.
func (s *script) section(heading string, write func()) {
	start := s.text.Len()
	s.line("\n# " + heading)
	body := s.text.Len()
	if write(); s.text.Len() == body {
		s.text.Truncate(start)
	}
}

func (s *script) write(planned *provider.Model) {
	additions, file, relations := s.additions()
	vacated := s.Vacated()
	s.text.WriteString("#!/bin/sh\n" + Mark + "# It carries out a plan with Juju; the plan is at the end.\n" + steps + "\n")
	s.line("begin " + quote(s.Deployment.Name) + ` "$@"`)
	s.section("Make sure that this is the model that was planned for.", func() { s.check(vacated) })
	s.section("Add the machines, and see that each is the planned one.", func() { s.addMachines(false) })
	s.section("Change the settings that the plan changes, and no others.", func() { s.configure(planned) })
	s.section("Add the machines whose disks a unit must ask for.", func() {
		s.deployForDisks()
		s.addMachines(true)
	})
	s.section("Deploy.", func() { s.deployAll(additions, file) })
	s.section("Relate.", func() { s.relate(relations) })
	s.line("")
	for _, m := range vacated {
		s.line("replaced", m.Name, m.KnownAs)
	}
	s.line("finish", s.Name)
	s.files[ScriptFile] = s.text.Bytes()
}

func (s *script) check(vacated []provider.DeployedMachine) {
	gains := map[string]bool{} // hosts, and applications with a slash
	for _, u := range s.Units {
		if !u.Confirmed {
			gains[u.Host], gains[u.Application()+"/"] = true, true
		}
	}
	var ids, added []string
	anchored := false
	for i := range s.Hosts {
		h := &s.Hosts[i]
		ids = append(ids, s.routes[h.ID].id)
		if h.State == provider.Confirmed && (gains[h.ID] || !anchored) {
			s.line("expect_machine", h.Machine, h.KnownAs, h.ID)
			anchored = true
		}
	}
	for _, m := range vacated {
		ids = append(ids, m.KnownAs)
	}
	for _, app := range s.Applications {
		if s.isNew(app.Name) {
			added = append(added, app.Name)
		} else if gains[app.Name+"/"] {
			s.line("expect_application", app.Name)
		}
	}
	if s.Deployment.Name == "" {
		s.line("expect_only", added...)
	}
	if len(added) > 0 && !s.Kubernetes {
		s.line("expect_units_on", append([]string{strings.Join(added, " ")}, ids...)...)
	}
}

func (s *script) addMachines(withDisks bool) {
	var added []*provider.Host
	for i := range s.Hosts {
		h := &s.Hosts[i]
		r := s.routes[h.ID]
		if r.placement == "" || withDisks != (r.disks != "") {
			continue
		}
		args := []string{h.Machine, r.id, r.placement}
		if added = append(added, h); withDisks {
			s.step("add_with_disks", append(args, r.disks)...)
			continue
		}
		if !strings.HasPrefix(r.placement, "ssh:") {
			if h.Base != "" {
				args = append(args, "--base", string(h.Base))
			}
			// The system id has chosen the machine; more constraints could only turn it down.
			if v := filter(h.Constraints, func(k constraints.Key) bool { return k == constraints.Arch || k == constraints.ImageID }); !v.IsZero() {
				args = append(args, "--constraints", v.String())
			}
		}
		s.step("add_machine", args...)
	}
	if len(added) > 0 {
		s.line("look")
	}
	for _, h := range added {
		s.line("await", h.Machine, s.routes[h.ID].id)
	}
}

func (s *script) configure(planned *provider.Model) {
	options, file := s.optionChanges()
	for i := range planned.Applications {
		app := &planned.Applications[i]
		if options[app.Name] != nil {
			s.files[OptionsFile] = file
			s.step(`run config --file "$here/`+OptionsFile+`"`, app.Name)
		}
		if v, changed := s.newConstraints(app); changed {
			args := []string{app.Name}
			for _, term := range v.Terms() {
				args = append(args, term.String())
			}
			s.step("run set-constraints", args...)
		}
	}
}

func (s *script) deploy(part *provider.Model, file string) {
	if s.files[file] == nil {
		s.files[file] = s.bundleOf(part)
	}
	args := []string{file, strings.Join(layout.SortedKeys(byName(part.Applications)), " ")}
	// Juju refuses a bundle that asks for trust unless the command line gives it too.
	if slices.ContainsFunc(part.Applications, func(a provider.Application) bool { return decode[bool](a.Kept[keyTrust]) }) {
		args = append(args, "--trust")
		s.notice("the script deploys %s with --trust, as its applications ask for the cloud's credentials", file)
	}
	s.step("deploy", args...)
}

func (s *script) deployForDisks() {
	wanted := map[string]bool{}
	for _, r := range s.routes {
		wanted[r.disks] = true
	}
	part := s.part(func(name string) bool { return wanted[name] && s.isNew(name) }, func(*provider.Unit) bool { return false })
	if len(part.Applications) > 0 {
		s.deploy(part, DisksFile)
	}
}

// deployAll adds units itself both before and after the bundle. Juju finishes a
// half-deployed application by counting, which can put a unit on a new machine.
func (s *script) deployAll(additions *provider.Model, file string) {
	hasUnits := !s.Kubernetes && slices.ContainsFunc(s.Units, func(u provider.Unit) bool { return !u.Confirmed })
	if hasUnits {
		s.line("units() {")
		s.listUnits()
		s.line("}")
	}
	if len(additions.Applications) > 0 {
		if hasUnits {
			s.line("units")
		}
		ids := make(map[string]string, len(s.keys))
		for id, key := range s.keys {
			ids[key] = s.routes[id].id
		}
		for _, h := range additions.Hosts {
			s.line("map", h.ID, ids[h.ID])
		}
		s.deploy(additions, file)
	}
	if hasUnits {
		s.line("pass=last\nunits")
	} else if s.Kubernetes {
		s.scale()
	}
}

// listUnits writes the units that Juju lacks: last, those that join a container which another makes.
func (s *script) listUnits() {
	type place struct {
		application, host string
		inContainer       bool
	}
	counts := map[place]int{}
	count := func(u *provider.Unit) string {
		p := place{u.Application(), u.Host, u.Container != ""}
		counts[p]++
		return strconv.Itoa(counts[p])
	}
	where := map[string]string{"": "host"}
	for _, c := range s.Containers {
		if where[c.ID] = string(c.Type); c.State == provider.Confirmed {
			where[c.ID] = c.ID
		}
	}
	write := func(u *provider.Unit) {
		s.step("\tunit", u.Application(), s.routes[u.Host].id, where[u.Container], count(u))
	}
	var waiting, joining []*provider.Unit
	for i := range s.Units {
		if u := &s.Units[i]; u.Confirmed {
			count(u)
		} else {
			waiting = append(waiting, u)
		}
	}
	for _, u := range waiting {
		if strings.HasPrefix(where[u.Container], "with:") {
			joining = append(joining, u)
		} else if write(u); u.Container != "" && where[u.Container] != u.Container {
			where[u.Container] = "with:" + u.Application()
		}
	}
	for _, u := range joining {
		write(u)
	}
}

func (s *script) scale() {
	counts, grows := map[string]int{}, map[string]bool{}
	for _, u := range s.Units {
		if counts[u.Application()]++; !u.Confirmed && !s.isNew(u.Application()) {
			grows[u.Application()] = true
		}
	}
	for _, name := range layout.SortedKeys(grows) {
		s.step("run scale-application", name, strconv.Itoa(counts[name]))
	}
}

func (s *script) relate(relations []provider.Relation) {
	offers := decode[map[string]map[string]string](s.Kept[keySaas])
	for _, r := range relations {
		a, b := applicationsOf(r)
		for _, name := range []string{a, b} {
			if url := offers[name]["url"]; url != "" {
				s.step("run consume", url, name)
				delete(offers, name)
			}
		}
		s.step("relate", r[0], r[1])
	}
}
