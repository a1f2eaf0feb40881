package bundle

import (
	"maps"
	"strings"

	"github.com/berth-project/berth/provider"
)

// Annotations gives those of berth's annotations that an application has, as a bundle writes them.
func Annotations(app *provider.Application) map[string]string {
	annotations := policyAnnotations(app)
	annotations[keyProfiles] = strings.Join(app.Profiles, ",")
	maps.DeleteFunc(annotations, func(_, text string) bool { return text == "" })
	return annotations
}
