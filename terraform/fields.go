package terraform

import (
	"github.com/hashicorp/terraform-plugin-framework/attr"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/berth-project/berth/terraform/internal/value"
)

// field is an output: its schema, and where its value comes from in a T.
type field[T any] struct {
	name      string
	attribute schema.Attribute
	get       func(T) any
}

// fields are the outputs of one object.
type fields[T any] []field[T]

func (fs fields[T]) attributes() map[string]schema.Attribute {
	attributes := make(map[string]schema.Attribute, len(fs))
	for _, f := range fs {
		attributes[f.name] = f.attribute
	}
	return attributes
}

func (fs fields[T]) of(source T) value.Map {
	object := make(value.Map, len(fs))
	for _, f := range fs {
		object[f.name] = f.get(source)
	}
	return object
}

// unknown is an object of which nothing is known yet.
func (fs fields[T]) unknown() value.Map {
	object := make(value.Map, len(fs))
	for _, f := range fs {
		object[f.name] = value.Unknown
	}
	return object
}

// within gives the fields of a T as those of something that holds one.
func within[Outer, T any](inner fields[T], part func(Outer) T) fields[Outer] {
	outer := make(fields[Outer], len(inner))
	for i, f := range inner {
		outer[i] = field[Outer]{f.name, f.attribute, func(source Outer) any { return f.get(part(source)) }}
	}
	return outer
}

// textField is null where berth has no value.
func textField[T any, S ~string](name, about string, get func(T) S) field[T] {
	return field[T]{name, schema.StringAttribute{Computed: true, MarkdownDescription: about}, func(source T) any { return value.Text(get(source)) }}
}

func boolField[T any](name, about string, get func(T) bool) field[T] {
	return field[T]{name, schema.BoolAttribute{Computed: true, MarkdownDescription: about}, func(source T) any { return get(source) }}
}

func numberField[T any](name, about string, get func(T) any) field[T] {
	return field[T]{name, schema.Int64Attribute{Computed: true, MarkdownDescription: about}, get}
}

func listField[T any](name, about string, get func(T) []string) field[T] {
	attribute := schema.ListAttribute{Computed: true, ElementType: types.StringType, MarkdownDescription: about}
	return field[T]{name, attribute, func(source T) any { return value.TextList(get(source)) }}
}

func mapField[T any](name, about string, get func(T) value.Map) field[T] {
	attribute := schema.MapAttribute{Computed: true, ElementType: types.StringType, MarkdownDescription: about}
	return field[T]{name, attribute, func(source T) any { return get(source) }}
}

// objectField is null where get returns nil.
func objectField[T, Part any](name, about string, inner fields[*Part], get func(T) *Part) field[T] {
	attribute := schema.SingleNestedAttribute{Computed: true, Attributes: inner.attributes(), MarkdownDescription: about}
	return field[T]{name, attribute, func(source T) any {
		if part := get(source); part != nil {
			return inner.of(part)
		}
		return nil
	}}
}

// entriesField is a map of objects.
func entriesField[T, Entry any](name, about string, inner fields[Entry], get func(T) map[string]Entry) field[T] {
	attribute := schema.MapNestedAttribute{Computed: true, NestedObject: schema.NestedAttributeObject{Attributes: inner.attributes()}, MarkdownDescription: about}
	return field[T]{name, attribute, func(source T) any {
		entries := get(source)
		objects := make(value.Map, len(entries))
		for key, entry := range entries {
			objects[key] = inner.of(entry)
		}
		return objects
	}}
}

var (
	textListType attr.Type = types.ListType{ElemType: types.StringType}
	textMapType  attr.Type = types.MapType{ElemType: types.StringType}
)

// The optional arguments.

func textArgument(about string) schema.StringAttribute {
	return schema.StringAttribute{Optional: true, MarkdownDescription: about}
}

func secretArgument(about string) schema.StringAttribute {
	return schema.StringAttribute{Optional: true, Sensitive: true, MarkdownDescription: about}
}

func boolArgument(about string) schema.BoolAttribute {
	return schema.BoolAttribute{Optional: true, MarkdownDescription: about}
}

func numberArgument(about string) schema.Int64Attribute {
	return schema.Int64Attribute{Optional: true, MarkdownDescription: about}
}

func listArgument(about string) schema.ListAttribute {
	return schema.ListAttribute{Optional: true, ElementType: types.StringType, MarkdownDescription: about}
}

func mapArgument(about string) schema.MapAttribute {
	return schema.MapAttribute{Optional: true, ElementType: types.StringType, MarkdownDescription: about}
}

func entriesArgument(about string, attributes map[string]schema.Attribute) schema.MapNestedAttribute {
	return schema.MapNestedAttribute{Optional: true, NestedObject: schema.NestedAttributeObject{Attributes: attributes}, MarkdownDescription: about}
}

// attributesOf joins sets of attributes. The framework's resources, data sources and providers share one interface for them, under three names.
func attributesOf[Attribute any](sets ...map[string]schema.Attribute) map[string]Attribute {
	all := map[string]Attribute{}
	for _, set := range sets {
		for name, attribute := range set {
			all[name] = value.As[Attribute](attribute)
		}
	}
	return all
}
