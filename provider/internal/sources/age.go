package sources

import (
	"fmt"
	"slices"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/berth-project/berth/provider"
)

// AgeNotices says how old the stored copy is, of each source that a plan takes machines from or, for a nil plan, could have.
func AgeNotices(sources []provider.Source, plan *provider.Plan) (notices []string) {
	for _, config := range sources {
		switch {
		case plan != nil && !TakesFrom(plan, config.Name):
		case config.Refreshed == 0:
			notices = append(notices, fmt.Sprintf("source %s has never been read: run berth sources refresh", config.Name))
		default:
			age := humanize.Time(config.Refreshed.Std())
			if time.Since(config.Refreshed.Std()) < time.Minute {
				age = "less than a minute ago"
			}
			notices = append(notices, fmt.Sprintf("planned on the copy of source %s that was read %s; berth sources refresh renews it", config.Name, age))
		}
	}
	return notices
}

// TakesFrom reports whether a plan has a new host on a machine of a source.
func TakesFrom(plan *provider.Plan, name string) bool {
	return slices.ContainsFunc(plan.Hosts, func(h provider.Host) bool { return h.State == provider.Planned && h.Source == name })
}
