package juju

import "github.com/berth-project/berth/provider"

// relations joins the ends that each application lists for itself. Peer relations are Juju's own, and are left out.
func (s *Status) relations() []provider.Relation {
	ends := map[[2]string][]StatusRelation{}
	var pairs [][2]string
	for _, app := range s.Applications {
		for _, end := range app.Relations {
			pair := [2]string{app.Name, end.Application}
			if app.Name != end.Application && ends[pair] == nil && ends[[2]string{end.Application, app.Name}] == nil {
				pairs = append(pairs, pair)
			}
			ends[pair] = append(ends[pair], end)
		}
	}
	var relations []provider.Relation
	for _, pair := range pairs {
		ours, theirs := byInterface(ends[pair]), byInterface(ends[[2]string{pair[1], pair[0]}])
		for _, end := range ends[pair] {
			for _, other := range otherEnds(ours[end.Interface], theirs[end.Interface]) {
				relation := provider.Relation{pair[0] + ":" + end.Endpoint, pair[1] + other}
				if n := len(relations); n == 0 || relations[n-1] != relation {
					relations = append(relations, relation)
				}
			}
		}
	}
	return relations
}

func byInterface(ends []StatusRelation) map[string][]StatusRelation {
	alike := map[string][]StatusRelation{}
	for _, end := range ends {
		alike[end.Interface] = append(alike[end.Interface], end)
	}
	return alike
}

// otherEnds returns the ":endpoint" suffix of each of theirs that is related to one of ours.
// If the status is ambiguous it returns "", so that Juju infers the endpoint from the charms.
func otherEnds(ours, theirs []StatusRelation) []string {
	if len(theirs) == 0 || len(ours) > 1 && len(theirs) > 1 {
		return []string{""}
	}
	var names []string
	for _, other := range theirs {
		names = append(names, ":"+other.Endpoint)
	}
	return names
}
