// Package table has what the states share for their maps.
package table

import "maps"

// Clone returns a copy of m that can be written to, even if m is nil.
func Clone[M ~map[K]V, K comparable, V any](m M) M {
	if m == nil {
		return M{}
	}
	return maps.Clone(m)
}
