package install

import (
	"bytes"
	"compress/gzip"
	"crypto/rand"
	_ "embed" // for the script
	"encoding/base64"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/trust"
)

// DownloadPath is where a server offers an agent, under its checksum.
const DownloadPath = "/agent/"

const maxUnpacked = 16 << 20

//go:embed boot.sh
var boot string

// Download is an agent that a server offers.
type Download struct{ Server, SHA256 string }

// UserData adds to the operator's cloud-init user data, which may be empty, a
// script that fetches the agent from the first server that has it, and joins.
func UserData(own provider.Secret, token trust.Secret, downloads []Download) (provider.Secret, error) {
	lines := make([]string, len(downloads))
	for i, d := range downloads {
		lines[i] = d.SHA256 + " https://" + d.Server + DownloadPath + d.SHA256
	}
	script := "#!/bin/sh\n" + set("token", string(token)) + set("downloads", strings.Join(lines, "\n")) + library("") + boot
	// cloud-init runs scripts in the order of their names, and the operator's may set up the network.
	parts := []string{part("Content-Type: text/x-shellscript\nContent-Disposition: attachment; filename=\"zz-berth-join\"", []byte(script))}
	if own != "" {
		first, err := operatorPart([]byte(own.Reveal()))
		if err != nil {
			return "", fmt.Errorf("cannot unpack the user data: %w", err)
		}
		parts = slices.Insert(parts, 0, first)
	}
	boundary := rand.Text()
	return provider.Secret(fmt.Sprintf("Content-Type: multipart/mixed; boundary=%[1]s\nMIME-Version: 1.0\n\n--%[1]s\n%[2]s\n--%[1]s--\n",
		boundary, strings.Join(parts, "\n--"+boundary+"\n"))), nil
}

// operatorPart wraps data so that cloud-init reads it within a multipart message as it would read it alone.
func operatorPart(data []byte) (string, error) {
	if packed, err := gzip.NewReader(bytes.NewReader(data)); err == nil {
		data, err = io.ReadAll(io.LimitReader(packed, maxUnpacked+1))
		if err != nil {
			return "", err
		}
		if len(data) > maxUnpacked {
			return "", fmt.Errorf("it is over the limit of %d MiB", maxUnpacked>>20)
		}
	}
	// This is cloud-init's own test for a MIME message, which can be nested unchanged.
	if bytes.Contains(bytes.ToLower(data[:min(len(data), 4096)]), []byte("mime-version:")) {
		return string(data), nil
	}
	// cloud-init tells the type of a plain part by its first line.
	return part("Content-Type: text/plain; charset=utf-8", data), nil
}

func part(headers string, body []byte) string {
	const bytesPerLine = 57
	var text strings.Builder
	text.WriteString(headers + "\nContent-Transfer-Encoding: base64\n")
	for line := range slices.Chunk(body, bytesPerLine) {
		text.WriteString("\n" + base64.StdEncoding.EncodeToString(line))
	}
	return text.String()
}
