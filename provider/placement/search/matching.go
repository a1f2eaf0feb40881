package search

// matching tests whether given counts of hosts can all have machines.
type matching struct {
	*branchAndBound
	net *network
}

func newMatching(bb *branchAndBound) matching {
	if bb.elastic {
		return matching{bb, nil}
	}
	return matching{bb, newNetwork(bb.intModel, networkOptions{noGroups: true})}
}

// test reports whether every host of x can have a machine. If it finds a Hall violator, it returns capacity rows that
// rule it out (lazy constraint generation).
func (m matching) test(x assignment) (rows []equation, matched bool) {
	if m.net == nil {
		return nil, true
	}
	for cell := range int32(m.cellCount) {
		m.net.setBounds(cell, x[cell], x[cell])
	}
	if m.net.Solve() {
		return nil, !m.packs || m.pack(x) != nil
	}
	var violator []*bucket
	for _, v := range m.net.Reachable() {
		if bkt := m.net.bucketAt(v); bkt != nil {
			violator = append(violator, bkt)
		}
	}
	for _, buckets := range bySite(violator, len(m.Machines.InSite)) {
		rows = m.appendCapacityRow(rows, buckets)
	}
	return rows, false
}
