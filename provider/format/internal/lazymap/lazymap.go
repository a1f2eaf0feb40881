// Package lazymap fills maps that must stay nil while they are empty.
package lazymap

// Set sets a key, and allocates the map if it is nil.
func Set[M ~map[K]V, K comparable, V any](m *M, key K, value V) {
	if *m == nil {
		*m = M{}
	}
	(*m)[key] = value
}
