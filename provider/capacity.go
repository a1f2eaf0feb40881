package provider

import "github.com/berth-project/berth/inventory"

// CapacityRequest selects the machines to count, with their guests. Without selectors it is all of them.
type CapacityRequest struct {
	Selectors []string
}

// CapacityReport says what some machines have, and who has it. No CPU, memory or storage is in it twice.
type CapacityReport struct {
	Total Supply `json:"total"`
	// Domains has those of every kind, in the order of kinds. A last one with no name has the machines whose domain
	// is unknown. Of the kind machine, it has only those that run guests.
	Domains []DomainSupply `json:"domains"`
	// Shapes are those of the whole machines, the commonest first.
	Shapes  []ShapeSupply `json:"shapes"`
	Notices []string      `json:"notices,omitempty"`
}

// Supply has whole machines apart from LXD members, whose room is for instances, and whose CPUs may be overcommitted.
type Supply struct {
	// Whole leaves out of a VM host's amounts those of its VMs, where it has these too.
	Whole Stock `json:"whole"`
	// Room has berth's instances as held, and each member under its own state, with the room that it has left.
	Room Stock `json:"room,omitzero"`
}

// Stock divides machines by what they are open to. A machine that is in several states is in the first of these.
type Stock struct {
	Held     Amount `json:"held"`
	Down     Amount `json:"down"`
	Cordoned Amount `json:"cordoned"`
	// InUse is what something other than a model has, and Unavailable what its source will not give out.
	InUse       Amount `json:"in-use"`
	Unavailable Amount `json:"unavailable"`
	Free        Amount `json:"free"`
}

// Amount is what some machines have together, as far as that is known.
type Amount struct {
	Machines int            `json:"machines"`
	Cores    int            `json:"cores"`
	Mem      inventory.Size `json:"mem"`
	// Storage is the size of all disks, and Disks the number of spare ones.
	Storage inventory.Size `json:"storage"`
	Disks   int            `json:"disks"`
	Unknown UnknownAmounts `json:"unknown,omitzero"`
}

// UnknownAmounts counts, for each sum of an Amount, the machines that may have more than they add to it.
type UnknownAmounts struct {
	Cores   int `json:"cores,omitzero"`
	Mem     int `json:"mem,omitzero"`
	Storage int `json:"storage,omitzero"`
	Disks   int `json:"disks,omitzero"`
}

// Add adds another amount to this one.
func (a *Amount) Add(more Amount) {
	a.Machines += more.Machines
	a.Cores += more.Cores
	a.Mem += more.Mem
	a.Storage += more.Storage
	a.Disks += more.Disks
	a.Unknown.Cores += more.Unknown.Cores
	a.Unknown.Mem += more.Unknown.Mem
	a.Unknown.Storage += more.Unknown.Storage
	a.Unknown.Disks += more.Unknown.Disks
}

// All is the sum over the states.
func (s *Stock) All() (all Amount) {
	for _, amount := range []Amount{s.Held, s.Down, s.Cordoned, s.InUse, s.Unavailable, s.Free} {
		all.Add(amount)
	}
	return all
}

// DomainSupply is the supply in one failure domain.
type DomainSupply struct {
	Domain inventory.Domain `json:"domain"`
	Supply
}

// Shape is the hardware that some machines each have. As in a machine, a zero or a nil list is unknown.
type Shape struct {
	Arch     inventory.Arch   `json:"arch,omitzero"`
	Cores    int              `json:"cores,omitzero"`
	Mem      inventory.Size   `json:"mem,omitzero"`
	RootDisk inventory.Size   `json:"root-disk,omitzero"`
	Disks    []inventory.Size `json:"disks,omitzero"`
	GPUs     int              `json:"gpus,omitzero"`
}

// ShapeSupply counts the machines of one shape. Other is those that are neither free nor held.
type ShapeSupply struct {
	Shape Shape `json:"shape"`
	Free  int   `json:"free"`
	Held  int   `json:"held"`
	Other int   `json:"other"`
	// FreeByZone has the zones in which any is free.
	FreeByZone []ZoneMachines `json:"free-by-zone,omitempty"`
}

// ZoneMachines is a number of machines in a zone.
type ZoneMachines struct {
	Zone     string `json:"zone"`
	Machines int    `json:"machines"`
}

// GrowthRequest names an application that is to gain units. They are placed as those of a request with no To are.
type GrowthRequest struct {
	Model       string
	Application string
	// ContainersOn, if set, stands in for the application's own.
	ContainersOn string
	// SearchLimit is how many steps all the searches together may take; 0 is the default.
	SearchLimit int64
}

// Growth is how far an application can grow.
type Growth struct {
	Model       string `json:"model"`
	Application string `json:"application"`
	// Units is how many it has, and More a gain for which a placement was found and checked.
	Units int `json:"units"`
	More  int `json:"more"`
	// Most is set if it was proved that no larger gain has a placement. AtMost is the largest that was not ruled out.
	Most   bool `json:"most"`
	AtMost int  `json:"at-most"`
	// ContainersOn is set if the new units are in containers on that application's hosts. Zones says where they are.
	ContainersOn string      `json:"containers-on,omitzero"`
	Zones        []ZoneCount `json:"zones,omitempty"`
	// Refusal is the answer to a gain of Next: one more or, under a zone-multiple, the next that this allows.
	// Next is unset unless Most is set and the model's limits allow more. Refusal may then still be lost to the search limit.
	Next    int      `json:"next,omitzero"`
	Refusal *Refusal `json:"refusal,omitzero"`
	Notices []string `json:"notices,omitempty"`
}

// MissingSpare is some hosts that ask the same of a machine, and for each of which Replace would find none.
type MissingSpare struct {
	Hosts       []string `json:"hosts"`
	Constraints string   `json:"constraints"`
	// Fitting counts the free machines, or the members with room, that meet those. A move to any would break a hard policy.
	Fitting int `json:"fitting"`
}
