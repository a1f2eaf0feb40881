// Package lazymap fills maps that must stay nil while they are empty.
package lazymap

// Set sets a key, and allocates the map if it is nil.
func Set[M ~map[string]V, V any](m *M, key string, value V) {
	if *m == nil {
		*m = M{}
	}
	(*m)[key] = value
}
