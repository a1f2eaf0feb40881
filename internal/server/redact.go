package server

import (
	_ "embed"
	"maps"
	"slices"
	"strings"
	"sync"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	pb "github.com/berth-project/berth/plugin/proto/berth/provider/v1"
	"github.com/berth-project/berth/provider/layout/jujumodel"
)

//go:embed reader_fields.txt
var readerFieldsText string

// readerFields says, for each MESSAGE.FIELD in reader_fields.txt, whether a reader is shown it.
var readerFields = sync.OnceValue(func() map[string]bool {
	shown := map[string]bool{}
	for line := range strings.Lines(readerFieldsText) {
		message, fields, _ := strings.Cut(line, ":")
		if strings.HasPrefix(message, "#") {
			continue
		}
		for field := range strings.FieldsSeq(fields) {
			name, withheld := strings.CutPrefix(field, "-")
			shown[message+"."+name] = !withheld
		}
	}
	return shown
})

func fieldName(field protoreflect.FieldDescriptor) string {
	return string(field.Parent().Name()) + "." + string(field.Name())
}

// publicKeys are what a reader is shown of the keys that a model keeps from an application's bundle.
var publicKeys = []string{jujumodel.KeyCharm, jujumodel.KeyChannel, jujumodel.KeyRevision, jujumodel.KeyExpose, jujumodel.KeyTrust}

// redact clears from a reply all that a reader is not shown. The reply may share its lists and maps, so it changes none.
func redact(reply any) { redactMessage(reply.(proto.Message).ProtoReflect()) }

func redactMessage(message protoreflect.Message) {
	var public map[string][]byte
	if app, ok := message.Interface().(*pb.Application); ok {
		public = maps.Clone(app.Kept)
		maps.DeleteFunc(public, func(key string, _ []byte) bool { return !slices.Contains(publicKeys, key) })
	}
	for _, field := range sensitiveFields(message.Descriptor()) {
		switch value := message.Get(field); {
		case !message.Has(field):
		case !readerFields()[fieldName(field)]:
			message.Clear(field)
		case field.IsList():
			for i := range value.List().Len() {
				redactMessage(value.List().Get(i).Message())
			}
		case field.IsMap():
			value.Map().Range(func(_ protoreflect.MapKey, entry protoreflect.Value) bool {
				redactMessage(entry.Message())
				return true
			})
		default:
			redactMessage(value.Message())
		}
	}
	switch redacted := message.Interface().(type) {
	case *pb.Application:
		redacted.Kept = public
	case *pb.Plan:
		redacted.Redacted = true
	}
}

// sensitiveByMessage caches sensitiveFields, by full name.
var sensitiveByMessage sync.Map

// sensitiveFields lists the fields that are withheld, or that hold one at any depth. So a long list of machines is not walked.
func sensitiveFields(message protoreflect.MessageDescriptor) []protoreflect.FieldDescriptor {
	if cached, ok := sensitiveByMessage.Load(message.FullName()); ok {
		return cached.([]protoreflect.FieldDescriptor)
	}
	var sensitive []protoreflect.FieldDescriptor
	for i := range message.Fields().Len() {
		field := message.Fields().Get(i)
		if inner := messageIn(field); !readerFields()[fieldName(field)] || inner != nil && len(sensitiveFields(inner)) > 0 {
			sensitive = append(sensitive, field)
		}
	}
	sensitiveByMessage.Store(message.FullName(), sensitive)
	return sensitive
}

// messageIn is the type of a field's values, if that is one of berth's own messages.
func messageIn(field protoreflect.FieldDescriptor) protoreflect.MessageDescriptor {
	if field.IsMap() {
		field = field.MapValue()
	}
	if inner := field.Message(); inner != nil && inner.ParentFile().Package() == field.ParentFile().Package() {
		return inner
	}
	return nil
}
