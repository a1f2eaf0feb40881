package api

import (
	"encoding/base64"
	"encoding/json/v2"
	"errors"
	"slices"
	"strings"

	"github.com/berth-project/berth/trust"
)

const tokenPrefix = "berth1_"

// Token is all that a machine needs to join.
type Token struct {
	Servers []string `json:"servers"`
	// Pin is the digest of the servers' authority.
	Pin    string       `json:"pin"`
	Secret trust.Secret `json:"secret"`
	// Former holds the first characters of the pins of the authorities that it replaced. Nothing is trusted by them.
	Former []string `json:"former,omitempty"`
}

// Follows reports whether the token's authority is the one with this pin, or has replaced it.
func (t Token) Follows(pin string) bool {
	return pin == t.Pin || slices.ContainsFunc(t.Former, func(start string) bool { return strings.HasPrefix(pin, start) })
}

// Text is the token as a single word, safe in a shell and in YAML.
func (t Token) Text() (trust.Secret, error) {
	text, err := json.Marshal(t)
	return trust.Secret(tokenPrefix + base64.RawURLEncoding.EncodeToString(text)), err
}

// ParseToken reads what Text wrote, even if an editor or a mail has wrapped it. Its errors quote none of it.
func ParseToken(text string) (token Token, err error) {
	text = strings.Join(strings.Fields(strings.TrimPrefix(text, "\ufeff")), "")
	if text == "" {
		return token, errors.New("the token is empty: 'berth token' prints one")
	}
	encoded, found := strings.CutPrefix(text, tokenPrefix)
	if !found {
		return token, errors.New("this is not a token: one starts with " + tokenPrefix + ", and 'berth token' prints it")
	}
	decoded, err := base64.RawURLEncoding.DecodeString(encoded)
	if err != nil || json.Unmarshal(decoded, &token) != nil || token.Secret == "" || token.Pin == "" || len(token.Servers) == 0 {
		return Token{}, errors.New("the token is damaged or cut short")
	}
	return token, nil
}
