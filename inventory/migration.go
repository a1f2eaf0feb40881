package inventory

// Migration is the move of an instance, with its data, to another member of its LXD cluster.
type Migration struct {
	// To names the member in the inventory.
	To string `json:"to" check:"none"`
	// Begun is set from just before berth first changes the instance. Restart is then set if it was running.
	Begun   bool `json:"begun,omitzero" check:"none"`
	Restart bool `json:"restart,omitzero" check:"none"`
}
