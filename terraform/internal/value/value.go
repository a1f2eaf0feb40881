// Package value holds Terraform's values as plain Go ones, and reads and writes them in the protocol's encoding.
//
// A value is nil, Unknown, a string, a bool, an int64, a float64, a List or a Map.
package value

import (
	"maps"
	"slices"
)

// Map is a map or an object. An attribute that it lacks is null.
type Map = map[string]any

// List is a list or a set.
type List = []any

type unknown struct{}

// Unknown is a value that only an apply will tell.
var Unknown any = unknown{}

// As returns a value of the given type, or that type's zero for null, Unknown or any other.
func As[T any](v any) T {
	typed, _ := v.(T)
	return typed
}

// At follows keys down through maps. It is nil if one of them leads nowhere.
func At(v any, keys ...string) any {
	for _, key := range keys {
		v = As[Map](v)[key]
	}
	return v
}

// Known reports whether a value holds no Unknown, at any depth.
func Known(v any) bool {
	switch v := v.(type) {
	case unknown:
		return false
	case List:
		return !slices.ContainsFunc(v, func(item any) bool { return !Known(item) })
	case Map:
		for _, item := range v {
			if !Known(item) {
				return false
			}
		}
	}
	return true
}

// Resolve returns a planned value with each Unknown in it replaced by that part of the actual one.
func Resolve(planned, actual any) any {
	switch planned := planned.(type) {
	case unknown:
		return actual
	case Map:
		resolved := make(Map, len(planned))
		for key, item := range planned {
			resolved[key] = Resolve(item, As[Map](actual)[key])
		}
		return resolved
	}
	return planned
}

// Text is a string, or null for an empty one.
func Text[S ~string](text S) any {
	if text == "" {
		return nil
	}
	return string(text)
}

// Number is a number, or null for zero.
func Number[N ~int | ~int64 | ~uint64](n N) any {
	if n == 0 {
		return nil
	}
	return int64(n)
}

// TextList is a list of strings.
func TextList(texts []string) List {
	list := make(List, len(texts))
	for i, text := range texts {
		list[i] = text
	}
	return list
}

// TextMap is a map of strings.
func TextMap[K ~string](texts map[K]string) Map {
	m := make(Map, len(texts))
	for key, text := range texts {
		m[string(key)] = text
	}
	return m
}

// Strings reads a list of strings, without those that are null or unknown.
func Strings(v any) []string {
	texts := []string{}
	for _, item := range As[List](v) {
		if text, ok := item.(string); ok {
			texts = append(texts, text)
		}
	}
	return texts
}

// StringMap reads a map of strings, without those that are null or unknown.
func StringMap(v any) map[string]string {
	texts := map[string]string{}
	for key, item := range As[Map](v) {
		if text, ok := item.(string); ok {
			texts[key] = text
		}
	}
	return texts
}

// Keys lists the keys of a map, in order.
func Keys(v any) []string { return slices.Sorted(maps.Keys(As[Map](v))) }
