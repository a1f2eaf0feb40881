//go:build integration

// Command standin plays juju for the tests of berth's script. It keeps a model in the
// file that STANDIN_STATE names, and follows Juju's rules where the script depends on them.
// It shares no code with berth, so that it cannot share berth's mistakes.
package main

import (
	"encoding/json/v2"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"

	"github.com/berth-project/berth/integration/juju/standin/cloud"
)

func main() {
	if err := run(os.Args[1], os.Args[2:]); err != nil {
		fmt.Fprintln(os.Stderr, "ERROR", err)
		os.Exit(1)
	}
}

// parse separates flags from arguments, which Juju takes in any order.
func parse(words []string) (flags map[string]string, args []string, err error) {
	flags = map[string]string{}
	switches := []string{"--trust", "--dry-run"}
	known := append(strings.Fields("-m -c --format --base --constraints --to --file --private-key --public-key"), switches...)
	for i := 0; i < len(words); i++ {
		name, value, joined := strings.Cut(words[i], "=")
		switch {
		case !strings.HasPrefix(name, "-"):
			args = append(args, words[i])
		case !slices.Contains(known, name):
			return nil, nil, fmt.Errorf("option provided but not defined: %s", name)
		case joined || slices.Contains(switches, name):
			flags[name] = value
		default:
			i++
			flags[name] = words[i]
		}
	}
	return flags, args, nil
}

func run(verb string, words []string) error {
	path := os.Getenv("STANDIN_STATE")
	var m cloud.Model
	text, err := os.ReadFile(path)
	if err == nil {
		err = json.Unmarshal(text, &m)
	}
	flags, args, flagErr := parse(words)
	if err := errors.Join(err, flagErr); err != nil {
		return err
	}
	if verb == "offer" || verb == "grant" {
		// These are commands of the controller, and their arguments name the model.
		if flags["-m"] != "" || flags["-c"] != cloud.Controller {
			return fmt.Errorf("%s takes -c %s, and no -m", verb, cloud.Controller)
		}
	} else if name := strings.TrimPrefix(flags["-m"], cloud.Controller+":"); name != m.Name {
		return fmt.Errorf("model %q not found", name)
	}
	output, err := m.Do(verb, args, flags)
	disconnected := errors.Is(err, cloud.ErrDisconnected)
	text, saveErr := json.Marshal(&m)
	saveErr = errors.Join(saveErr, os.WriteFile(path, text, 0o600))
	if saveErr != nil {
		return saveErr
	}
	if disconnected {
		// The test runs the script in a process group of its own, so this kills only the script and its children.
		return syscall.Kill(0, syscall.SIGKILL)
	}
	if verb == "add-machine" {
		fmt.Fprint(os.Stderr, output)
	} else {
		fmt.Print(output)
	}
	return err
}
