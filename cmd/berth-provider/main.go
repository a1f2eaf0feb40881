// Command berth-provider is the plugin that deploy tools load.
package main

import (
	"github.com/berth-project/berth/plugin"
	"github.com/berth-project/berth/provider/engine"
	"github.com/berth-project/berth/provider/remote"
	"github.com/berth-project/berth/provider/store"
)

func main() {
	local := engine.New()
	local.Author = new(store.LocalAuthor("berth-provider"))
	plugin.Serve(remote.NewSwitch(local))
}
