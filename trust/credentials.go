package trust

import (
	"bytes"
	"encoding/json/v2"
	"errors"
	"fmt"
)

// ParseCredentials reads a credentials file. It refuses one with a field that it does not know,
// which could change how the rest must be used. Its errors follow the file's name, and quote no value.
func ParseCredentials(text []byte) (Identity, error) {
	text = bytes.TrimPrefix(text, []byte("\ufeff"))
	var identity Identity
	if json.Unmarshal(text, &identity) != nil || identity.Key == "" {
		return Identity{}, errors.New("is not a file that 'berth credentials issue' wrote")
	}
	err := json.Unmarshal(text, &identity, json.RejectUnknownMembers(true))
	if unknown, ok := errors.AsType[*json.SemanticError](err); ok {
		return Identity{}, fmt.Errorf("has the field %.40q, which this berth does not know: it is from a newer berth, or is not a credentials file", unknown.JSONPointer.LastToken())
	}
	return identity, nil
}
