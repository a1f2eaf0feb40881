package source

// InspectingDriver is the driver of a source in which a machine's GPUs and CPU flags cost requests of their own. It reads
// them only if the source has inspected the machine anew. A report without them keeps those of the last.
type InspectingDriver interface {
	Driver
	// SetInspections is called before List with the Hardware.Inspection of each stored machine, by instance id.
	SetInspections(stored map[string]string)
}
