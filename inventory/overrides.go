package inventory

// Overrides are what an operator has set on a machine. They outlive whatever
// its source reports. A nil field leaves the source's value.
type Overrides struct {
	Zone     *string   `json:"zone,omitzero"`
	Pool     *string   `json:"pool,omitzero"`
	Tags     *[]string `json:"tags,omitzero"`
	Spaces   *[]string `json:"spaces,omitzero"`
	Features *[]string `json:"features,omitzero"`
	Address  *string   `json:"address,omitzero"`
	SSHUser  *string   `json:"ssh-user,omitzero"`
	InUse    *string   `json:"in-use,omitzero"` // "" frees a machine that something else uses
	Cordoned *bool     `json:"cordoned,omitzero"`
}

// Apply returns the machine as the operator wants it seen.
func (o Overrides) Apply(m Machine) Machine {
	override(&m.Zone, o.Zone)
	override(&m.Pool, o.Pool)
	override(&m.Tags, o.Tags)
	override(&m.Spaces, o.Spaces)
	override(&m.Features, o.Features)
	override(&m.Address, o.Address)
	override(&m.SSHUser, o.SSHUser)
	override(&m.InUse, o.InUse)
	override(&m.Cordoned, o.Cordoned)
	return m
}

func override[T any](field, value *T) {
	if value != nil {
		*field = *value
	}
}
