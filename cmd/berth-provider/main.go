// Command berth-provider is the plugin that deploy tools load.
package main

import (
	"github.com/berth-project/berth/plugin"
	"github.com/berth-project/berth/provider/engine"
	"github.com/berth-project/berth/provider/remote"
)

func main() {
	plugin.Serve(remote.NewSwitch(engine.New()))
}
