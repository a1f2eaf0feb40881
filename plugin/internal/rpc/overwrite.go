package rpc

import (
	"context"
	"slices"
	"strings"
	"sync"

	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/proto"

	"github.com/berth-project/berth/plugin/internal/schema"
	"github.com/berth-project/berth/plugin/internal/wire"
)

// fieldsHeader lists the request fields that the client knows beyond the baseline. The first release sends none.
const fieldsHeader = "berth-fields"

var ownFields = sync.OnceValue(func() string { return strings.Join(schema.NewFields(schema.Requests()...), ",") })

// FromFirstRelease reports whether a call's client is of the first release.
func FromFirstRelease(ctx context.Context) bool {
	return len(metadata.ValueFromIncomingContext(ctx, fieldsHeader)) == 0
}

// CheckOverwrite refuses to let a call's client replace a stored thing that has a field which the
// client does not know, since the client's copy has lost that field. Message mirrors the thing.
//
// load reads the thing, or returns zero if there is none. It is not called if the client knows all of Message.
func CheckOverwrite[Message, T any](ctx context.Context, what string, load func() (T, error)) error {
	header := strings.Join(metadata.ValueFromIncomingContext(ctx, fieldsHeader), ",")
	if header == ownFields() {
		return nil
	}
	known := strings.Split(header, ",")
	descriptor := any(new(Message)).(proto.Message).ProtoReflect().Descriptor()
	atRisk := slices.DeleteFunc(schema.NewFields(descriptor), func(id string) bool { return slices.Contains(known, id) })
	if len(atRisk) == 0 {
		return nil
	}
	stored, err := load()
	if err != nil {
		return err
	}
	_, usage := wire.EncodeWithUsage[Message](stored)
	var names []string
	for _, field := range usage.Fields {
		if !field.Droppable && slices.Contains(atRisk, field.ID) {
			names = append(names, field.Name)
		}
	}
	if len(names) > 0 {
		return unsupported("cannot change %s: the client does not know %s, and would erase it: upgrade the client, and its plugin if it has one", what, list(names))
	}
	return nil
}
