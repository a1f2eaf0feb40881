// Command terraform-provider-berth is the provider that Terraform and OpenTofu load.
package main

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/hashicorp/terraform-plugin-go/tfprotov6"
	"github.com/hashicorp/terraform-plugin-go/tfprotov6/tf6server"

	"github.com/berth-project/berth/internal/command"
	"github.com/berth-project/berth/internal/version"
	"github.com/berth-project/berth/plugin/remote"
	"github.com/berth-project/berth/provider/engine"
	"github.com/berth-project/berth/provider/store"
	"github.com/berth-project/berth/terraform"
)

const program = "terraform-provider-berth"

func main() {
	if slices.Equal(os.Args[1:], []string{"--version"}) {
		fmt.Println(program, "version", version.Current())
		return
	}
	command.DelayFirstCollection()
	command.LimitMemory()
	go exitWithParent(os.Getppid())
	local := engine.New()
	local.SetAuthor(store.LocalAuthor(program))
	berth := remote.NewSwitch(local)
	err := tf6server.Serve("berth-project/berth", func() tfprotov6.ProviderServer { return terraform.NewServer(berth, version.Current()) })
	if err := errors.Join(err, berth.Close()); err != nil {
		fmt.Fprintln(os.Stderr, program+":", err)
		os.Exit(1)
	}
}

// exitWithParent ends this process if Terraform is killed. go-plugin would leave it running for ever, and berth may be stopped at any point.
func exitWithParent(parent int) {
	for range time.Tick(time.Second) {
		if os.Getppid() != parent {
			os.Exit(1)
		}
	}
}
