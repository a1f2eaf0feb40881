// Command berth-agent describes the machine that it runs on to berth.
package main

import (
	"context"
	"os"

	"github.com/berth-project/berth/internal/agentcli"
)

func main() {
	os.Exit(agentcli.Run(context.Background(), os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
}
