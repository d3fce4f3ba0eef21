// Package memo remembers what was worked out from the last few values.
package memo

import (
	"slices"
	"sync"
)

const size = 16

// Recent is a small cache for keys that are large and cannot be hashed cheaply,
// but are often the very same memory, which compares at once. The zero value is
// empty, and it is safe for concurrent use.
type Recent[K, V any] struct {
	mu      sync.Mutex
	entries []entry[K, V] // The last used is first.
}

type entry[K, V any] struct {
	key   K
	value V
}

// Get returns compute(key), calling it only if no recent key equals this one.
func (r *Recent[K, V]) Get(key K, equal func(a, b K) bool, compute func(K) V) V {
	r.mu.Lock()
	defer r.mu.Unlock()
	used := entry[K, V]{key: key}
	if i := slices.IndexFunc(r.entries, func(e entry[K, V]) bool { return equal(e.key, key) }); i >= 0 {
		used.value = r.entries[i].value
		r.entries = slices.Delete(r.entries, i, i+1)
	} else {
		used.value = compute(key)
	}
	r.entries = slices.Insert(r.entries[:min(len(r.entries), size-1)], 0, used)
	return used.value
}
