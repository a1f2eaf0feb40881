package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/berth-project/berth/internal/command"
)

var errNotConfirmed = errors.New("nothing was changed; answer yes, or give --yes")

// confirm asks a question on the terminal, unless --yes has answered it.
func (a *app) confirm(ctx context.Context, question string) error {
	if a.yes {
		return nil
	}
	fmt.Fprintf(a.Err, "%s [y/N] ", command.Plain(question))
	// A read cannot be cancelled. The goroutine leaks only when the process is about to exit.
	answers := make(chan string, 1)
	go func() {
		answer, _ := bufio.NewReader(a.In).ReadString('\n')
		answers <- answer
	}()
	select {
	case answer := <-answers:
		if slices.Contains([]string{"y", "yes"}, strings.ToLower(strings.TrimSpace(answer))) {
			return nil
		}
	case <-ctx.Done():
	}
	fmt.Fprintln(a.Err)
	return errNotConfirmed
}
