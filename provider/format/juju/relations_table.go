package juju

import (
	"strings"

	"github.com/berth-project/berth/document"
	"github.com/berth-project/berth/document/lazy"
	"github.com/berth-project/berth/provider"
)

const maxStatusTable = 64 << 20

var (
	// Juju 2 calls an integration a relation.
	relationsHeading = lazy.Regexp(`^(Integration|Relation) provider\s+Requirer\s`)
	endpointPattern  = lazy.Regexp(`^[a-z][\w.-]*:[A-Za-z][\w.-]*$`)
)

// ReadRelationsTable reads the relations in what juju status --relations prints as a table, each with its provider first.
// No other format of a status says which end that is. Peer relations are left out.
func ReadRelationsTable(path string) ([]provider.Relation, error) {
	text, err := document.ReadText(path, maxStatusTable)
	if err != nil {
		return nil, err
	}
	var mistakes document.Mistakes
	relations, rows, inTable := []provider.Relation{}, 0, false
	for i, line := range strings.Split(string(text), "\n") {
		switch fields := strings.Fields(line); {
		case !inTable:
			inTable = relationsHeading().MatchString(strings.TrimSpace(line))
		case len(fields) == 0:
			inTable = false
		case len(fields) < 2 || !endpointPattern().MatchString(fields[0]) || !endpointPattern().MatchString(fields[1]):
			mistakes.Add(document.Position{File: document.Name(path), Line: i + 1}, "%.60q is not a provider and a requirer, each as APPLICATION:ENDPOINT", line)
		default:
			rows++
			if fields[0] != fields[1] {
				relations = append(relations, provider.Relation{fields[0], fields[1]})
			}
		}
	}
	if rows+len(mistakes) == 0 {
		mistakes.Add(document.Position{File: document.Name(path)}, "there is no table of relations: give what juju status --relations prints, without --format or --color")
	}
	return relations, mistakes.Err()
}
