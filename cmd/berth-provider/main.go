// Command berth-provider is the plugin that deploy tools load.
package main

import (
	"github.com/berth-project/berth/plugin"
	"github.com/berth-project/berth/provider/engine"
)

func main() {
	plugin.Serve(engine.New())
}
