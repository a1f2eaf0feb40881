// Package lxd is the source whose machines are instances of an LXD server or cluster.
package lxd

import (
	"cmp"
	"context"
	"encoding/pem"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/url"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/canonical/lxd/shared"
	"github.com/canonical/lxd/shared/api"

	"github.com/berth-project/berth/profiles/daemon"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/source"
)

// Type is the LXD source. Juju cannot make these hosts with their profiles, so berth does.
var Type = source.Type{Connect: connect, Open: open, ForJuju: true, Capacity: true, Concurrency: daemon.Concurrency}

// The options of an LXD source.
const (
	ProjectOption    = "project"
	OvercommitOption = "cpu-overcommit"
	// membersOption lists the URLs of a cluster, to try when the first does not answer. connect sets it.
	membersOption = "members"

	defaultOvercommit = "16"
	maxOvercommit     = 1000
	defaultPort       = "8443"
	dialTimeout       = 10 * time.Second
)

func connect(ctx context.Context, config provider.Source) (_ provider.Source, err error) {
	config.Options, err = checkOptions(config)
	if err != nil {
		return config, err
	}
	config.URL, err = fullURL(config.URL)
	if err != nil {
		return config, err
	}
	local := strings.HasPrefix(config.URL, daemon.UnixScheme)
	switch key := strings.TrimSpace(config.Key.Reveal()); {
	case local:
		config.Key, config.CA = "", ""
	case key == "":
		return config, errors.New("a remote LXD takes a trust token as its key: lxc config trust add --name berth prints one")
	case strings.HasPrefix(key, "-----BEGIN") && config.CA == "":
		return config, errors.New("a client certificate takes the server's certificate as its CA, to pin")
	case !strings.HasPrefix(key, "-----BEGIN"):
		if err := redeemToken(ctx, &config, key); err != nil {
			return config, err
		}
	}
	d, err := dial(ctx, config)
	if err != nil {
		return config, err
	}
	if _, _, err := d.Client(ctx).GetProject(d.Project); err != nil {
		return config, fmt.Errorf("cannot use LXD's project %s: %w", d.Project, err)
	}
	if local || !d.Server.Environment.ServerClustered {
		return config, nil
	}
	members, err := d.Client(ctx).GetClusterMembers()
	var urls []string
	for _, member := range members {
		urls = append(urls, member.URL)
	}
	config.Options[membersOption] = strings.Join(urls, " ")
	return config, err
}

func checkOptions(config provider.Source) (map[string]string, error) {
	options := map[string]string{ProjectOption: api.ProjectDefaultName, OvercommitOption: defaultOvercommit}
	for _, key := range slices.Sorted(maps.Keys(config.Options)) {
		if key == membersOption {
			continue
		}
		if options[key] == "" {
			return nil, fmt.Errorf("an LXD source has no option %q: it has %s and %s", key, ProjectOption, OvercommitOption)
		}
		options[key] = cmp.Or(strings.TrimSpace(config.Options[key]), options[key])
	}
	if n, err := strconv.ParseFloat(options[OvercommitOption], 64); err != nil || !(n > 0 && n <= maxOvercommit) {
		return nil, fmt.Errorf("%s is %q, and must be a number above 0 and up to %d", OvercommitOption, options[OvercommitOption], maxOvercommit)
	}
	if len(config.Pools) > 0 {
		return nil, errors.New("an LXD source has no resource pools: its cluster groups are tags")
	}
	return options, nil
}

// fullURL reads unix://PATH or [https://]HOST[:PORT].
func fullURL(text string) (string, error) {
	text = strings.TrimSpace(text)
	if len(text) >= len("unix:") && strings.EqualFold(text[:len("unix:")], "unix:") {
		path := cmp.Or(strings.TrimPrefix(text[len("unix:"):], "//"), daemon.LocalSocket())
		if path == "" {
			return "", errors.New("this machine has no LXD socket in the usual places: give unix://PATH")
		}
		path, err := filepath.Abs(path)
		return daemon.UnixScheme + path, err
	}
	if !strings.Contains(text, "://") {
		text = "https://" + text
	}
	u, err := url.Parse(text)
	if err != nil || u.Scheme != "https" || u.Hostname() == "" || u.User != nil || !slices.Contains([]string{"", "1.0"}, strings.Trim(u.Path, "/")) {
		return "", errors.New("the URL of an LXD is unix://PATH or https://HOST:PORT")
	}
	return "https://" + net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), defaultPort)), nil
}

// redeemToken trades a trust token for a client certificate. It sends the token only to a server whose certificate
// the token names.
func redeemToken(ctx context.Context, config *provider.Source, text string) error {
	// lxc prints a line of its own above the token.
	words := strings.Fields(text)
	text = words[len(words)-1]
	token, err := shared.CertificateTokenDecode(text)
	if err != nil {
		return errors.New("the key is not an LXD trust token: lxc config trust add --name berth prints one")
	}
	dialing, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	certificate, err := shared.GetRemoteCertificate(dialing, config.URL, "berth")
	if err != nil {
		return fmt.Errorf("cannot reach LXD at %s: %w", config.URL, err)
	}
	if got := shared.CertFingerprint(certificate); got != token.Fingerprint {
		return fmt.Errorf("%s shows certificate %.12s, but the token is for %.12s: it was not sent", config.URL, got, token.Fingerprint)
	}
	cert, key, err := shared.GenerateMemCert(true, shared.CertOptions{})
	if err != nil {
		return err
	}
	config.CA = string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate.Raw}))
	config.Key = provider.Secret(string(cert) + string(key))
	d, err := daemon.Connect(ctx, endpoint(*config, config.URL))
	if err != nil {
		return err
	}
	switch client := d.Client(ctx); {
	case token.Type != "":
		err = client.CreateIdentityTLS(api.IdentitiesTLSPost{TrustToken: text})
	case slices.Contains(d.Server.APIExtensions, "explicit_trust_token"):
		err = client.CreateCertificate(api.CertificatesPost{Type: api.CertificateTypeClient, TrustToken: text})
	default:
		err = client.CreateCertificate(api.CertificatesPost{Type: api.CertificateTypeClient, Password: text}) //nolint:staticcheck // LXD 5.0 takes it nowhere else
	}
	if err != nil {
		return fmt.Errorf("LXD refused the token, which serves once, may expire, and in a cluster may work only at the member that made it: %w", err)
	}
	return nil
}

// endpoint passes Key as both certificate and key: it holds both in PEM, and each parser skips the other's block.
func endpoint(config provider.Source, url string) daemon.Endpoint {
	key := config.Key.Reveal()
	return daemon.Endpoint{URL: url, Project: config.Options[ProjectOption], ServerCert: config.CA, ClientCert: key, ClientKey: key}
}

// dial connects to the source's URL or, failing that, to another member of its cluster.
func dial(ctx context.Context, config provider.Source) (*daemon.Daemon, error) {
	others := slices.DeleteFunc(strings.Fields(config.Options[membersOption]), func(url string) bool { return url == config.URL })
	var first error
	for _, url := range append([]string{config.URL}, others...) {
		d, err := daemon.Connect(ctx, endpoint(config, url))
		switch {
		case err != nil:
			first = cmp.Or(first, err)
		case d.Server.Auth != "trusted":
			return nil, fmt.Errorf("LXD at %s does not trust berth's certificate: add the source again, with a new token", url)
		default:
			return d, nil
		}
	}
	return nil, first
}
