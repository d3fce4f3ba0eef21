package engine

import (
	"crypto/sha256"
	"io"
	"reflect"

	"github.com/tetratelabs/wazero"
)

type codeKey = [sha256.Size]byte

// codeStore is wazero's internal interface for where native code is kept.
type codeStore interface {
	Get(codeKey) (code io.ReadCloser, found bool, err error)
	Add(codeKey, io.Reader) error
	Delete(codeKey) error
}

// newCache gives each user its own. One that was shared kept 10 MB for each reload. The store may be nil.
//
// wazero offers only a directory as a store, in which it creates and renames files. A compiler that
// did so after its run had ended would make the removal of that home fail now and then. So the store
// is put in wazero's private field. With a wazero that has none, every process compiles for itself.
func newCache(store codeStore) wazero.CompilationCache {
	cache := wazero.NewCompilationCache()
	field := reflect.ValueOf(cache).Elem().FieldByName("fileCache")
	if store != nil && field.IsValid() && reflect.TypeOf(store).AssignableTo(field.Type()) {
		reflect.NewAt(field.Type(), field.Addr().UnsafePointer()).Elem().Set(reflect.ValueOf(store))
	}
	return cache
}

// recorder is an empty store that hands on what is compiled.
type recorder func(codeKey, io.Reader)

func (recorder) Get(codeKey) (io.ReadCloser, bool, error) { return nil, false, nil }
func (recorder) Delete(codeKey) error                     { return nil }

func (r recorder) Add(key codeKey, code io.Reader) error {
	r(key, code)
	return nil
}
