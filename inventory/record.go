package inventory

import (
	"cmp"
	"slices"
)

// Record is all that has been said of one machine. Reconcile makes it the machine that every command reads.
// The methods that change a record return a copy.
type Record struct {
	// Reports holds the latest of each source, all under the machine's name.
	Reports   []Machine
	Overrides Overrides
	Marks     Marks
}

// Marks are berth's own notes on who uses a machine, and where it is going.
type Marks struct {
	// Use outlives every report, since Juju or a source may still have the machine. Only the operator clears it.
	Use *Use `json:"use,omitzero"`
	// Freed are the reported uses that the operator has cleared, and Accepted those under which a model
	// was told to take the machine. Each is forgotten when its use ends, so that the next one counts.
	Freed    []Use `json:"freed,omitempty"`
	Accepted []Use `json:"accepted,omitempty"`

	Migration *Migration `json:"migration,omitzero"`
}

// Name is empty for a record with no report.
func (r Record) Name() string {
	if len(r.Reports) == 0 {
		return ""
	}
	return r.Reports[0].Name
}

// Edited reports whether the operator or berth has set anything on the machine.
func (r Record) Edited() bool {
	return r.Overrides != Overrides{} || r.Marks.Use != nil || len(r.Marks.Freed)+len(r.Marks.Accepted) > 0 || r.Marks.Migration != nil
}

// Reconcile says what is known of the machine: what it has, where it is, who uses it and whether it is up.
func (r Record) Reconcile() Machine {
	var m Machine
	if r.Edited() {
		m = r.reconcileEdited()
	} else {
		m = Combine(r.Reports...)
	}
	if len(r.Reports) > 1 {
		for i := range r.Reports {
			m.ReportedBy = append(m.ReportedBy, r.Reports[i].SourceName())
		}
		slices.Sort(m.ReportedBy)
	}
	return m
}

func (r Record) reconcileEdited() Machine {
	reports := r.Reports
	if len(r.Marks.Freed) > 0 {
		reports = slices.Clone(reports)
		for i := range reports {
			r.clearFreed(&reports[i])
		}
	}
	m := r.Overrides.Apply(Combine(reports...))
	m.Uses = append(r.ownUses(), m.Uses...)
	m.InUse = ""
	for i := range m.Uses {
		m.Uses[i].Accepted = m.Uses[i].among(r.Marks.Accepted)
	}
	if len(m.Uses) > 0 {
		m.InUse = m.Uses[0].Words()
	}
	m.Overridden, m.Freed, m.Migration = r.Overrides.keys(), r.Marks.Freed, r.Marks.Migration
	return m
}

func (r Record) clearFreed(report *Machine) {
	uses := report.reportedUses()
	left := slices.DeleteFunc(slices.Clone(uses), func(u Use) bool { return u.among(r.Marks.Freed) })
	if len(left) == len(uses) {
		return
	}
	report.Uses = left
	if len(left) == 0 {
		report.InUse = ""
	}
	// Once Juju is done with a machine, it does not matter that Juju could not reach it.
	if report.Outage == JujuDown {
		report.Outage, report.Unavailable = "", ""
	}
}

// ownUses are those that berth and the operator have recorded.
func (r Record) ownUses() (uses []Use) {
	if mark := r.Marks.Use; mark != nil {
		uses = append(uses, Use{Kind: mark.Kind, Model: mark.Model, Text: markWords[mark.Kind] + mark.Model})
	}
	if text := r.Overrides.InUse; text != nil && *text != "" {
		uses = append(uses, Use{Kind: UseOperator, Text: *text})
	}
	return uses
}

func (r Record) reportedUses() (uses []Use) {
	for i := range r.Reports {
		uses = append(uses, r.Reports[i].reportedUses()...)
	}
	return uses
}

// Report returns one source's report, if there is one.
func (r Record) Report(source string) (Machine, bool) {
	if at := r.indexOf(source); at >= 0 {
		return r.Reports[at], true
	}
	return Machine{}, false
}

func (r Record) indexOf(source string) int {
	return slices.IndexFunc(r.Reports, func(m Machine) bool { return m.SourceName() == source })
}

// WithReport has a report replace its source's last one. name is the stored machine's.
func (r Record) WithReport(name string, report Machine) Record {
	report.Name = name
	if len(report.Tags) == 0 {
		report.Tags = nil // as it will be read back
	}
	r = r.withProbeApart()
	if at := r.indexOf(report.SourceName()); at < 0 {
		r.Reports = slices.Insert(r.Reports, 0, report)
	} else {
		if report.Source == ProbeSource {
			report.keepUnprobed(&r.Reports[at])
		}
		report.KeepInspected(&r.Reports[at])
		r.Reports[at] = report
	}
	return r.withoutEndedUses()
}

// withProbeApart returns a copy in which a probe's output that an earlier release stored as a fleet file's is the probe's report.
func (r Record) withProbeApart() Record {
	r.Reports = slices.Clone(r.Reports)
	if at := r.indexOf(ManualSource); at >= 0 && r.indexOf(ProbeSource) < 0 && len(r.Marks.Freed)+len(r.Marks.Accepted) == 0 {
		r.Reports[at].MarkProbed()
	}
	return r
}

// WithGiven is WithReport for an entry of a fleet that is planned on in place of the inventory. That may be
// older than the inventory, or less informed. So it describes the machine, but lifts nothing that stands against it.
func (r Record) WithGiven(name string, given Machine) Record {
	// A file of a source's output does not know what berth calls that source.
	for i := range r.Reports {
		if stored := &r.Reports[i]; stored.Controlled() && given.Controlled() && stored.InstanceID == given.InstanceID {
			given.Source = stored.Source
		}
	}
	if last, known := r.withProbeApart().Report(given.SourceName()); known {
		given.Cordoned = given.Cordoned || last.Cordoned
		given.CordonReason = cmp.Or(given.CordonReason, last.CordonReason)
		given.Custody = last.Custody
		if given.Controlled() {
			given.keepSourceDomains(&last)
		}
		if last.Unavailable != "" || last.Outage != "" {
			given.Unavailable, given.Outage = last.Unavailable, last.Outage
			if !last.EphemeralOnly() {
				given.Withhold(last.Unavailable)
			}
		}
		if last.Allocation != nil {
			given.Allocation = last.Allocation
		}
		if last.InUse != "" {
			given.Uses = joinUses(last.reportedUses(), given.reportedUses())
			given.InUse = last.InUse
		}
	}
	return r.WithReport(name, given)
}

// WithoutReport drops one source's report, unless there is no other.
func (r Record) WithoutReport(source string) Record {
	at := r.indexOf(source)
	if at < 0 || len(r.Reports) == 1 {
		return r
	}
	return r.WithReports(slices.Delete(slices.Clone(r.Reports), at, at+1))
}

// WithReports replaces all the reports.
func (r Record) WithReports(reports []Machine) Record {
	r.Reports = reports
	return r.withoutEndedUses()
}

func (r Record) withoutEndedUses() Record {
	if len(r.Marks.Freed)+len(r.Marks.Accepted) == 0 {
		return r
	}
	present := append(r.ownUses(), r.reportedUses()...)
	lasting := func(uses []Use) (kept []Use) {
		for _, u := range uses {
			if u.among(present) {
				kept = append(kept, u)
			}
		}
		return kept
	}
	r.Marks.Freed, r.Marks.Accepted = lasting(r.Marks.Freed), lasting(r.Marks.Accepted)
	return r
}

// WithMark records a use of berth's own making. It does nothing to a record with no report.
func (r Record) WithMark(kind UseKind, model string) Record {
	if len(r.Reports) > 0 {
		r.Marks.Use = &Use{Kind: kind, Model: model}
	}
	return r.withoutEndedUses()
}

// WithAccepted records the uses under which a model takes the machine.
func (r Record) WithAccepted(uses []Use) Record {
	r.Marks.Accepted = unaccepted(uses)
	return r
}

// Edit resets some overrides, by their keys in JSON, and sets others. It also lists the keys that this changes.
// Setting in-use to nothing frees the machine of the uses that are known now, and of no later one.
func (r Record) Edit(set Overrides, reset []string) (_ Record, changed []string, err error) {
	const inUse = "in-use"
	was := r.Reconcile()
	free := set.InUse != nil && *set.InUse == ""
	if free {
		set.InUse, reset = nil, append(slices.Clip(reset), inUse)
	}
	if r.Overrides, changed, err = r.Overrides.Edit(set, reset); err != nil {
		return r, nil, err
	}
	if slices.Contains(reset, inUse) {
		r.Marks.Use, r.Marks.Freed = nil, nil
	}
	if free {
		r.Marks.Freed = r.reportedUses()
	}
	r = r.withoutEndedUses()
	if !slices.Contains(changed, inUse) && !slices.Equal(was.Uses, r.Reconcile().Uses) {
		changed = append(changed, inUse)
	}
	return r, changed, nil
}
