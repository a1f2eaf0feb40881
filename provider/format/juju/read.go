package juju

import (
	"github.com/berth-project/berth/document"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/format/bundle"
)

// ReadRunning reads a status and, if there are two paths, the same model's
// export-bundle, in either order. A path may be document.Stdin. The error is document.Mistakes.
func ReadRunning(paths ...string) (provider.ImportRequest, []string, error) {
	// Standard input can be read only once, so detect the order from the other path.
	if len(paths) == 2 && paths[0] == document.Stdin {
		paths = []string{paths[1], paths[0]}
	}
	status, err := LoadStatus(paths[0])
	var exported *provider.Request
	var notices []string
	switch {
	case len(paths) == 1:
	case status != nil && err == nil:
		exported, notices, err = bundle.Read(paths[1])
	case status == nil:
		var notBundle error
		exported, notices, notBundle = bundle.Read(paths[0])
		if notBundle == nil {
			status, err = LoadStatus(paths[1])
		} else if len(exported.Applications) > 0 {
			err = notBundle
		}
	}
	if err != nil {
		return provider.ImportRequest{}, nil, err
	}
	request, more, err := status.Running(exported)
	return request, append(notices, more...), err
}
