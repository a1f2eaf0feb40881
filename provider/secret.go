package provider

import (
	"fmt"
	"io"
)

// Secret is text that must not be shown. It prints, logs and marshals as a placeholder.
type Secret string

// Redacted stands where a secret would.
const Redacted = "[redacted]"

// Reveal returns the text itself.
func (s Secret) Reveal() string { return string(s) }

// Format hides the secret from every verb.
func (Secret) Format(f fmt.State, _ rune) { _, _ = io.WriteString(f, Redacted) }

// MarshalText hides the secret from JSON and from logs.
func (Secret) MarshalText() ([]byte, error) { return []byte(Redacted), nil }
