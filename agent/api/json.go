package api

import (
	"encoding/json/v2"
	"errors"
	"fmt"
	"strings"
)

// encode sorts the keys of maps, so that both sides compute the same digest of an assignment.
func encode(value any) ([]byte, error) { return json.Marshal(value, json.Deterministic(true)) }

// decode skips the fields that T lacks, and returns the path of the first, such as lxd/order/networks.
func decode[T any](text []byte, value *T) (unknownField string, err error) {
	err = json.Unmarshal(text, value, json.RejectUnknownMembers(true))
	semantic, ok := errors.AsType[*json.SemanticError](err)
	if !ok || !errors.Is(err, json.ErrUnknownName) {
		return "", err
	}
	*value = *new(T)
	path := strings.TrimPrefix(string(semantic.JSONPointer), "/")
	return fmt.Sprintf("%.200s", path), json.Unmarshal(text, value)
}
