// Package schema names the features of the protocol: its calls, its fields, and the values of
// its closed sets. It says which of them this program knows, and which every program does.
package schema

import (
	_ "embed"
	"fmt"
	"path"
	"slices"
	"strings"
	"sync"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"

	pb "github.com/berth-project/berth/plugin/proto/berth/provider/v1"
)

// Feature is a part of the protocol that a program of another version may lack.
type Feature struct {
	// ID is SERVICE/METHOD for a call, MESSAGE.NUMBER for a field, and SET=VALUE for a value.
	ID string
	// Name is what an error calls it.
	Name string
	// Droppable is set for a field that is output-only or derivable, whose loss does no harm.
	Droppable bool
}

//go:embed baseline.txt
var baselineText string

// Baseline holds the IDs of the features that protocol 1 was first released with.
var Baseline = parseBaseline(baselineText)

func parseBaseline(text string) map[string]bool {
	ids := map[string]bool{}
	for line := range strings.Lines(text) {
		id, _, _ := strings.Cut(strings.TrimSpace(line), " ")
		if id != "" && id != "#" {
			ids[id] = true
		}
	}
	return ids
}

const protoPackage = "berth.provider.v1"

func withoutPackage(name string) string {
	return strings.TrimPrefix(name, protoPackage+".")
}

// Call describes a method, given as gRPC names it: /PACKAGE.SERVICE/METHOD.
func Call(fullMethod string) Feature {
	return Feature{ID: withoutPackage(strings.TrimPrefix(fullMethod, "/")), Name: "the call " + path.Base(fullMethod)}
}

// Field describes a field. Its ID holds its number, so the field may be renamed.
func Field(field protoreflect.FieldDescriptor) Feature {
	marked := func(option protoreflect.ExtensionType) bool {
		return proto.GetExtension(field.Options(), option).(bool)
	}
	return Feature{
		ID:        fmt.Sprintf("%s.%d", withoutPackage(string(field.Parent().FullName())), field.Number()),
		Name:      "the field " + withoutPackage(string(field.FullName())),
		Droppable: marked(pb.E_OutputOnly) || marked(pb.E_Derivable),
	}
}

// Known reports whether this program has a feature.
func Known(id string) bool {
	if set, value, isValue := strings.Cut(id, "="); isValue {
		return knownValue(set, value)
	}
	return callsAndFields()[id]
}

var callsAndFields = sync.OnceValue(func() map[string]bool {
	ids := map[string]bool{}
	for method := range methods {
		ids[Call(fmt.Sprintf("/%s/%s", method.Parent().FullName(), method.Name())).ID] = true
		for _, field := range reachable(func(Feature) bool { return true }, method.Input(), method.Output()) {
			ids[field.ID] = true
		}
	}
	return ids
})

// Requests lists the request message of each call.
func Requests() []protoreflect.MessageDescriptor {
	var requests []protoreflect.MessageDescriptor
	for method := range methods {
		requests = append(requests, method.Input())
	}
	return requests
}

// NewFields lists the sorted IDs of the fields that some messages can hold and must not lose, and that the baseline lacks.
func NewFields(messages ...protoreflect.MessageDescriptor) []string {
	var ids []string
	for _, field := range reachable(func(f Feature) bool { return !f.Droppable }, messages...) {
		if !Baseline[field.ID] {
			ids = append(ids, field.ID)
		}
	}
	slices.Sort(ids)
	return ids
}

// methods yields the methods of every service in the protocol.
func methods(yield func(protoreflect.MethodDescriptor) bool) {
	protoregistry.GlobalFiles.RangeFilesByPackage(protoPackage, func(file protoreflect.FileDescriptor) bool {
		for i := range file.Services().Len() {
			list := file.Services().Get(i).Methods()
			for j := range list.Len() {
				if !yield(list.Get(j)) {
					return false
				}
			}
		}
		return true
	})
}

// reachable lists the fields of some messages and of those nested in them, except at and below a field that include rejects.
func reachable(include func(Feature) bool, messages ...protoreflect.MessageDescriptor) []Feature {
	var found []Feature
	seen := map[protoreflect.FullName]bool{}
	var walk func(protoreflect.MessageDescriptor)
	walk = func(message protoreflect.MessageDescriptor) {
		if message == nil || seen[message.FullName()] || message.ParentFile().Package() != protoPackage {
			return
		}
		seen[message.FullName()] = true
		for i := range message.Fields().Len() {
			field := message.Fields().Get(i)
			feature := Field(field)
			if !include(feature) {
				continue
			}
			found = append(found, feature)
			if field.IsMap() {
				field = field.MapValue()
			}
			walk(field.Message())
		}
	}
	for _, message := range messages {
		walk(message)
	}
	return found
}
