package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"reflect"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/berth-project/berth/document"
	"github.com/berth-project/berth/internal/cli/view"
	"github.com/berth-project/berth/internal/command"
	"github.com/berth-project/berth/plugin/remote"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/control/access"
	"github.com/berth-project/berth/trust"
)

func (a *app) credentialsCommand() *cobra.Command {
	list := func() *cobra.Command {
		return listCommand(a, "operators", access.Control.Credentials, (*view.Printer).Operators)
	}
	cmd := list()
	cmd.Use, cmd.Short = "credentials", "List, issue, renew and revoke operators' credentials"
	cmd.AddCommand(a.issueCommand(), list(), a.renewCommand(), a.revokeCredentialsCommand())
	return cmd
}

func (a *app) issueCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "issue NAME --out FILE",
		Short: "Write a file with which an operator can use the server",
		Long: "Write a file with which an operator can use the server. By default it lasts a year, and its holder can renew it. " +
			"With --ttl it ends for good, unless --renewable is given too. Through a server, it never outlasts your own credentials.",
		Example: "  berth credentials issue ops --out ops.json\n  berth --server berth.example --credentials ops.json machines",
	}
	var request access.CredentialsRequest
	flags := cmd.Flags()
	output := flags.StringP("out", "o", "", "write the credentials to `FILE`, or - for standard output")
	flags.DurationVar(&request.TTL, "ttl", 0, "end them after this `DURATION` (default: a year, renewable)")
	flags.BoolVar(&request.Renewable, "renewable", false, "let their holder renew them, each time for as long as --ttl")
	flags.BoolVar(&request.Replace, "replace", false,
		"replace those that have the name, which work until these are first used, for up to a day; each of --role, --models and --pools stays as it was unless it is given")
	readGrant := addGrantFlags(cmd)
	cmd.RunE = command.Work(func(cmd *cobra.Command, args []string) (err error) {
		request.Name = args[0]
		request.Grant, err = readGrant()
		switch {
		case err != nil:
			return err
		case *output == "":
			return command.Usage("give --out, with the file to write")
		case flags.Changed("ttl") && request.TTL <= 0:
			return command.Usage("--ttl must be above 0")
		}
		return a.withControl(cmd, func(ctx context.Context, c access.Control, machines provider.Inventory) error {
			if err := a.issue(ctx, c, request, *output); err != nil {
				return err
			}
			a.noticeEmptyPools(ctx, machines, request.Pools)
			return nil
		})
	})
	return cmd
}

func (a *app) issue(ctx context.Context, c access.Control, request access.CredentialsRequest, output string) error {
	// Issue inside writeFile, so that the name is not used up if the file cannot be created.
	return a.writeFile(output, func(w io.Writer) error {
		// The key is made here, so that it never crosses the network.
		identity, err := trust.NewIdentity()
		if err != nil {
			return err
		}
		issued, err := writeCertified(w, identity, func(csr []byte) (*access.SignedCertificate, error) {
			request.Request = csr
			return c.IssueCredentials(ctx, request)
		})
		if err == nil {
			a.noticeIssued(request, issued)
		}
		return err
	})
}

// writeCertified has a key certified, and writes its credentials file.
func writeCertified(w io.Writer, identity trust.Identity, certify func(csr []byte) (*access.SignedCertificate, error)) (access.Credentials, error) {
	csr, err := identity.Request()
	if err != nil {
		return access.Credentials{}, err
	}
	signed, err := certify(csr)
	if err != nil {
		return access.Credentials{}, err
	}
	identity.Certificate, identity.Authority = signed.Certificate, signed.Authority
	return signed.Credentials, document.WriteJSON(w, identity)
}

// noticeIssued says how new credentials differ from what their issuer might take them for.
func (a *app) noticeIssued(request access.CredentialsRequest, issued access.Credentials) {
	asked := cmp.Or(request.TTL, access.DefaultCredentialsLife)
	if issued.Expires.Before(issued.Signed.Add(asked - time.Minute)) {
		a.notify(fmt.Sprintf("the credentials expire at %s, with your own", view.Timestamp(issued.Expires)))
	}
	if issued.Previous != nil {
		a.notify(fmt.Sprintf("the credentials that they replace work until these are first used, or until %s", view.Timestamp(issued.Previous.Expires)))
	}
}

func (a *app) renewCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "renew",
		Short: "Renew your own credentials, in their file",
		Long: "Renew the credentials with which you use the server, and move them to its present certificate authority. " +
			"The key stays the same, so a renewal that is cut short is safe to repeat, and copies of the old file work until their own end.",
		Example: "  berth credentials renew --server berth.example --credentials ops.json",
		RunE: command.Work(func(cmd *cobra.Command, _ []string) error {
			config, err := a.config()
			if err != nil {
				return err
			}
			if config.Server == "" {
				return command.Usage("give --server and the credentials to renew; on the state, run 'berth credentials issue NAME --replace'")
			}
			client, err := remote.Dial(cmd.Context(), config)
			if err != nil {
				return err
			}
			return errors.Join(a.renew(cmd.Context(), client, config.Credentials), client.Close())
		}),
	}
}

func (a *app) renew(ctx context.Context, client *remote.Client, path string) error {
	identity, err := remote.ReadCredentials(path)
	if err != nil {
		return err
	}
	leaf, err := identity.Leaf()
	if err != nil {
		return err
	}
	if path, err = filepath.EvalSymlinks(path); err != nil {
		return err
	}
	var renewed access.Credentials
	var refusal error
	err = replaceFile(path, func(w io.Writer) error {
		renewed, refusal = writeCertified(w, identity, func(csr []byte) (*access.SignedCertificate, error) {
			return client.RenewCredentials(ctx, access.RenewalRequest{Request: csr})
		})
		if refusal == nil && !client.Superseded && renewed.Expires.Sub(leaf.NotAfter) < time.Second && !reachesFullLife(renewed) {
			refusal = cannotExtend(renewed)
		}
		return refusal
	})
	if err = cmp.Or(refusal, err); err != nil {
		return err
	}
	fmt.Fprintf(a.Err, "Renewed %s, until %s.\n", command.Plain(renewed.Name), view.Timestamp(renewed.Expires))
	return nil
}

// reachesFullLife reports whether credentials that were just renewed got all that a renewal can give.
func reachesFullLife(c access.Credentials) bool {
	return c.RenewalSeconds > 0 && c.Expires.Sub(c.Signed) > time.Duration(c.RenewalSeconds-1)*time.Second
}

func cannotExtend(c access.Credentials) error {
	why := "they were not issued as renewable"
	if c.RenewalSeconds == 0 && c.Issuer.Name != "" {
		why += fmt.Sprintf(", or %s, who issued them, has been revoked", c.Issuer.Name)
	}
	if c.RenewalSeconds > 0 {
		why = fmt.Sprintf("they cannot outlast those of %s, who issued them, and must renew first or is no longer an admin", c.Issuer.Name)
	}
	return fmt.Errorf("the credentials still expire at %s, since %s: have an admin run 'berth credentials issue %s --replace'", view.Timestamp(c.Expires), why, c.Name)
}

func (a *app) noticeCredentials(config provider.Config, p provider.Provider) {
	if notice := remote.RenewalNotice(config, p); notice != "" {
		a.notify(notice)
	}
}

// The values of --issued.
const (
	revokeIssued = "revoke"
	keepIssued   = "keep"
)

func (a *app) revokeCredentialsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "revoke NAME...",
		Short: "Lock operators out of the server",
		Long: "Lock operators out of the server. It lists the credentials and tokens that each has issued, directly or not, and offers to revoke those too. " +
			"Whatever the answer, the operator is revoked. The machines that have joined with such tokens are listed, and stay.",
		Example: "  berth credentials revoke ops\n  berth credentials revoke ops --issued revoke",
	}
	choice := cmd.Flags().String("issued", "", "do not ask, but take this `ACTION` on what they issued: revoke or keep")
	cmd.RunE = a.controlling(func(ctx context.Context, c access.Control, names []string) error {
		if cmd.Flags().Changed("issued") && *choice != revokeIssued && *choice != keepIssued {
			return command.Usage("--issued must be %s or %s", revokeIssued, keepIssued)
		}
		var revoked []string
		for _, name := range names {
			if slices.Contains(revoked, name) {
				continue
			}
			others, err := a.revokeOperator(ctx, c, name, *choice)
			if err != nil {
				return err
			}
			revoked = append(revoked, others...)
		}
		return nil
	})
	return cmd
}

// revokeOperator returns the other operators that it has revoked too.
func (a *app) revokeOperator(ctx context.Context, c access.Control, name, choice string) ([]string, error) {
	issued, err := c.IssuedBy(ctx, name)
	if err != nil {
		return nil, err
	}
	p := view.NewPrinter(a.Err)
	p.Holders(fmt.Sprintf("These got in through %s:", name), *issued)
	revocable := len(issued.Operators)+len(issued.Tokens) > 0
	if choice == "" && revocable && a.confirm(ctx, "Revoke these credentials and tokens too?") == nil {
		choice = revokeIssued
	}
	var others []string
	if choice == revokeIssued {
		if issued, err = c.RevokeWithIssued(ctx, name); err != nil {
			return nil, err
		}
		others = issued.Operators
		p.Line("Revoked %s, with %s and %s.", name, view.Count(len(others), "other operator"), view.Count(len(issued.Tokens), "token"))
	} else {
		if err := c.RevokeCredentials(ctx, name); err != nil {
			return nil, err
		}
		p.Line("Revoked %s.", name)
		// The holder may have issued more while the question waited. One who has revoked themselves can no longer ask.
		if latest, err := c.IssuedBy(ctx, name); err == nil && !reflect.DeepEqual(latest, issued) {
			issued, revocable = latest, len(latest.Operators)+len(latest.Tokens) > 0
			p.Holders("Meanwhile that list has become:", *issued)
		}
		if revocable {
			p.Line("What they issued still works. To end it, run 'berth credentials revoke %s --issued revoke'.", name)
		}
	}
	if len(issued.Agents) > 0 {
		p.Line("The agents stay: 'berth machines remove' locks one out.")
	}
	return others, nil
}
