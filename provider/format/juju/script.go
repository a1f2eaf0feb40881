package juju

import (
	"bytes"
	_ "embed" // for the script's steps
	"slices"
	"strings"

	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/constraints"
	"github.com/berth-project/berth/provider/layout/jujumodel"
)

// stepFunctions defines the shell functions that a script calls.
//
//go:embed steps.sh
var stepFunctions string

// script builds the deploy script, and the files that it reads.
type script struct {
	*exporter
	routes map[string]route
	files  map[string][]byte
	text   bytes.Buffer
	steps  int // the number of commands that may change the Juju model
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

// section writes a heading and calls write. It drops the heading if write adds nothing.
func (s *script) section(heading string, write func()) {
	start := s.text.Len()
	s.line("\n# " + heading)
	body := s.text.Len()
	write()
	if s.text.Len() == body {
		s.text.Truncate(start)
	}
}

func (s *script) write(planned *provider.Model) {
	additions, relations := s.additions()
	vacated := s.Vacated()
	s.text.WriteString("#!/bin/sh\n" + Mark + "# It carries out a plan with Juju; the plan is at the end.\n" + stepFunctions + "\n")
	s.line("begin " + quote(s.Deployment.Name) + ` "$@"`)
	s.section("The place of each unit.", func() { s.listUnits(vacated) })
	s.section("Make sure that this is the model that was planned for.", s.checkModel)
	s.section("Make sure that this Juju can carry out the plan.", func() { s.checkJuju(planned, additions) })
	s.section("Make sure that containers can get their LXD profiles.", s.prepareProfiles)
	s.section("Deploy the new applications, before any machine is taken.", func() {
		s.deploy(additions)
		s.checkBases()
	})
	s.section("Add the machines, and see that each is the planned one.", func() { s.addMachines(false) })
	s.section("Change the settings that the plan changes, and no others.", func() { s.configure(planned) })
	s.section("Add the machines whose disks a unit must ask for.", func() { s.addMachines(true) })
	s.section("Add the units, and see that each is in its place.", func() {
		if s.Kubernetes {
			s.scale()
		} else {
			s.line("add_units")
		}
	})
	s.section("Relate.", func() { s.relate(relations) })
	s.line("")
	for _, m := range vacated {
		s.line("replaced", m.Name, m.KnownAs)
	}
	s.line("finish", s.Name)
	s.files[ScriptFile] = s.text.Bytes()
}

// checkModel writes the assertions that the script is run against the planned model.
func (s *script) checkModel() {
	growingHosts, growingApplications := map[string]bool{}, map[string]bool{}
	for _, u := range s.Units {
		if !u.Confirmed {
			growingHosts[u.Host] = true
			growingApplications[u.Application()] = true
		}
	}
	var added []string
	checkedOne := false
	for i := range s.Hosts {
		h := &s.Hosts[i]
		if h.State == provider.Confirmed && (growingHosts[h.ID] || !checkedOne && !isLost(h)) {
			s.line("expect_machine", h.Machine, h.KnownAs, h.ID)
			checkedOne = true
		}
	}
	for _, app := range s.Applications {
		if s.isNew(app.Name) {
			added = append(added, app.Name)
		} else if growingApplications[app.Name] {
			s.line("expect_application", app.Name)
		}
	}
	if s.Deployment.Name == "" {
		s.line("expect_only", added...)
	}
	if !s.Kubernetes {
		s.line("compare_units", "early")
	}
}

// checkJuju writes the checks of Juju's version and installation.
func (s *script) checkJuju(planned, additions *provider.Model) {
	options, _ := s.optionChanges()
	if len(options) > 0 || len(additions.Applications) > 0 {
		s.line("expect_readable")
	}
	if slices.ContainsFunc(s.Containers, func(c provider.Container) bool { return c.Type == provider.KVM && c.State != provider.Confirmed }) {
		s.line("expect_juju", "3", "kvm guests")
	}
	for _, app := range planned.Applications {
		isSent := s.isNew(app.Name) || !jujumodel.SameConstraints(s.running[app.Name].Constraints, app.Constraints)
		if isSent && len(app.Constraints.Words(constraints.IPFamily)) > 0 {
			s.line("expect_juju", "4", "the ip-family constraint of "+app.Name)
			s.notice("only Juju 4 knows the ip-family constraint of %s, so the script stops on Juju 3", app.Name)
		}
	}
	if slices.ContainsFunc(s.Hosts, func(h provider.Host) bool { return strings.HasPrefix(s.routes[h.ID].placement, "ssh:") }) {
		s.line("find_ssh_keys")
	}
}

// checkBases writes the checks of the bases that Juju has chosen from the charms, where the plan has none.
func (s *script) checkBases() {
	for _, g := range s.baseGroups {
		if g.base == "" && len(g.applications) > 1 {
			s.line("expect_one_base", g.names()...)
		}
	}
}

func (s *script) addMachines(withDisks bool) {
	baseFrom := map[string]string{} // an application, by the id of a host that must get its base
	for _, g := range s.baseGroups {
		for _, h := range g.hosts {
			baseFrom[h.ID] = g.applications[0].Name
		}
	}
	var added []*provider.Host
	for i := range s.Hosts {
		h := &s.Hosts[i]
		r := s.routes[h.ID]
		if r.placement == "" || withDisks != (r.diskApplication != "") {
			continue
		}
		args := []string{h.Machine, r.instanceID, r.placement}
		added = append(added, h)
		if withDisks {
			s.step("add_with_disks", append(args, r.diskApplication)...)
			continue
		}
		command := "add_machine"
		if !strings.HasPrefix(r.placement, "ssh:") {
			if h.Base != "" {
				args = append(args, "--base", string(h.Base))
			} else if application := baseFrom[h.ID]; application != "" {
				command = "add_machine_for"
				args = slices.Insert(args, 0, application)
			}
			// The system id already selects the machine, so other constraints could only reject it.
			isNeeded := func(k constraints.Key) bool { return k == constraints.Arch || k == constraints.ImageID }
			if v := jujumodel.FilterConstraints(h.Constraints, isNeeded); !v.IsZero() {
				args = append(args, "--constraints", v.String())
			}
		}
		s.step(command, args...)
	}
	if len(added) > 0 {
		s.line("refresh")
	}
	for _, h := range added {
		s.line("await", h.Machine, s.routes[h.ID].instanceID)
	}
}

func (s *script) configure(planned *provider.Model) {
	options, file := s.optionChanges()
	for i := range planned.Applications {
		app := &planned.Applications[i]
		if options[app.Name] != nil {
			s.validateOptions(app.Name, options[app.Name])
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

func (s *script) relate(relations []provider.Relation) {
	offers := jujumodel.Decode[map[string]map[string]string](s.Kept[jujumodel.KeySaas])
	for _, r := range relations {
		a, b := jujumodel.ApplicationsOf(r)
		for _, name := range []string{a, b} {
			if url := offers[name]["url"]; url != "" {
				s.step("run consume", url, name)
				delete(offers, name)
			}
		}
		s.step("relate", r[0], r[1])
	}
}
