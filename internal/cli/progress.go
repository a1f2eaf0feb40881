package cli

import (
	"context"

	"github.com/berth-project/berth/internal/cli/view"
	"github.com/berth-project/berth/internal/command"
	"github.com/berth-project/berth/provider"
)

// withProgress makes a long call, with callbacks that show its progress and ask its questions on the terminal.
func withProgress[T any](a *app, call func(provider.Operator) (T, error)) (T, error) {
	progress := view.NewProgress(a.Err, command.ScreenOf(a.Err), a.full)
	defer progress.Close()
	return call(provider.Operator{
		Progress: progress.Tell,
		Confirm: func(ctx context.Context, q provider.Question) (agreed bool) {
			progress.Hold(func() {
				a.showBeforeQuestion(func(printer *view.Printer) {
					for _, reason := range q.Reasons {
						printer.Line("%s", reason)
					}
					printer.Proposal("", q.Changes)
				})
				agreed = a.confirm(ctx, "Change the plan so?") == nil
			})
			return agreed
		},
	})
}
