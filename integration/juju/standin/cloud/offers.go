//go:build integration

package cloud

import (
	"errors"
	"fmt"
	"strings"
)

// Offer is an application's offer to other models.
type Offer struct {
	Endpoints []string
	ACL       map[string]string
}

func (m *Model) offer(application, name string, offer Offer) error {
	app := m.Applications[application]
	if app == nil {
		return fmt.Errorf("application %q not found", application)
	}
	if _, exists := app.Offers[name]; exists && m.Juju4 {
		return errors.New("offer already exists, updating offers is not supported")
	}
	if app.Offers == nil {
		app.Offers = map[string]Offer{}
	}
	app.Offers[name] = offer
	return m.changed("offer %s", name)
}

// offerCommand is juju offer MODEL.APPLICATION:ENDPOINTS NAME.
func (m *Model) offerCommand(args []string) error {
	rest, ours := strings.CutPrefix(args[0], m.Name+".")
	if !ours {
		return fmt.Errorf("model of %q not found", args[0])
	}
	application, endpoints, _ := strings.Cut(rest, ":")
	return m.offer(application, args[1], Offer{Endpoints: strings.Split(endpoints, ",")})
}

// grant is juju grant USER ACCESS MODEL.OFFER.
func (m *Model) grant(user, access, url string) error {
	for _, app := range m.Applications {
		for name, offer := range app.Offers {
			if url != m.Name+"."+name {
				continue
			}
			if offer.ACL[user] == access {
				return fmt.Errorf("user already has %q access or greater", access)
			}
			offer.ACL[user] = access
			return m.changed("grant %s", user)
		}
	}
	return fmt.Errorf("offer %q not found", url)
}
