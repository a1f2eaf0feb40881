// Command berth-provider is the plugin that deploy tools load.
package main

import (
	"fmt"
	"os"
	"slices"

	"github.com/berth-project/berth/internal/version"
	"github.com/berth-project/berth/plugin"
	"github.com/berth-project/berth/plugin/remote"
	"github.com/berth-project/berth/provider/engine"
	"github.com/berth-project/berth/provider/store"
)

func main() {
	if slices.Equal(os.Args[1:], []string{"--version"}) {
		fmt.Println("berth-provider version", version.Current())
		return
	}
	local := engine.New()
	local.SetAuthor(store.LocalAuthor("berth-provider"))
	plugin.Serve(remote.NewSwitch(local))
}
