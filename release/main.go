// Command release builds what berth ships. The Makefile runs it, from the top of the checkout.
//
//	release install PREFIX
//	release snap DIR [GOARCH...]
//	release dist DIR [GOARCH...]
package main

import (
	"fmt"
	"log"
	"os"
	"runtime"
	"slices"
	"strings"
)

// architectures are Go's names for those that a release covers.
var architectures = []string{"amd64", "arm64", "ppc64le", "riscv64", "s390x"}

func main() {
	log.SetFlags(0)
	if err := run(os.Args[1:]); err != nil {
		log.Fatal("release: ", err)
	}
}

func run(args []string) error {
	usage := fmt.Errorf("usage: release install PREFIX | snap DIR [GOARCH...] | dist DIR [GOARCH...], where GOARCH is one of %s", strings.Join(architectures, " "))
	if len(args) < 2 || args[1] == "" {
		return usage
	}
	verb := args[0]
	dir := args[1]
	chosen := slices.Compact(slices.Sorted(slices.Values(args[2:])))
	if slices.ContainsFunc(chosen, func(arch string) bool { return !slices.Contains(architectures, arch) }) {
		return usage
	}
	chosenOr := func(defaults ...string) []string {
		if len(chosen) == 0 {
			return defaults
		}
		return chosen
	}
	scratch, err := os.MkdirTemp("", "berth-release")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)

	switch verb {
	case "install":
		return install(scratch, dir)
	case "snap":
		return snaps(scratch, dir, chosenOr(runtime.GOARCH))
	case "dist":
		return dist(scratch, dir, chosenOr(architectures...))
	}
	return usage
}
