package sdktest

import (
	"context"
	"errors"
	"io/fs"
	"path"
	"slices"
	"strings"
	"sync"
	"testing/fstest"

	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/runtime/abi"
)

// Data is a plugin's private directory, kept in memory and with no quota.
type Data struct {
	mu    sync.Mutex
	files fstest.MapFS
}

// FakeData serves reading, listing, writing, appending and removing in the private directory.
func FakeData(h *Host) *Data {
	d := &Data{files: fstest.MapFS{}}
	Fake(h, wire.ReadData, func(_ context.Context, name string) ([]byte, error) { return d.Read(name) })
	Fake(h, wire.ListData, d.list)
	Fake(h, wire.RemoveData, d.remove)
	Fake(h, wire.WriteData, func(_ context.Context, file wire.File) (abi.None, error) { return d.write(file, false) })
	Fake(h, wire.AppendData, func(_ context.Context, file wire.File) (abi.None, error) { return d.write(file, true) })
	return d
}

func missing(name string, err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return wire.NoSuchFile.Errorf("%s does not exist", name)
	}
	return err
}

// Read returns what a file holds.
func (d *Data) Read(name string) ([]byte, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	data, err := d.files.ReadFile(path.Clean(name))
	return data, missing(name, err)
}

func (d *Data) list(_ context.Context, name string) (listed []wire.DirEntry, _ error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	entries, err := d.files.ReadDir(path.Clean(name))
	for _, entry := range entries {
		listed = append(listed, wire.DirEntry{Name: entry.Name(), Dir: entry.IsDir()})
	}
	return listed, missing(name, err)
}

func (d *Data) write(file wire.File, keep bool) (abi.None, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	name := path.Clean(file.Path)
	if !fs.ValidPath(name) {
		return abi.None{}, errors.New(name + " is not within the plugin's data directory")
	}
	if old := d.files[name]; keep && old != nil {
		file.Data = slices.Concat(old.Data, file.Data)
	}
	d.files[name] = &fstest.MapFile{Data: file.Data}
	return abi.None{}, nil
}

func (d *Data) remove(_ context.Context, name string) (abi.None, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	name = path.Clean(name)
	_, err := d.files.Stat(name)
	for other := range d.files {
		if strings.HasPrefix(other+"/", name+"/") {
			delete(d.files, other)
		}
	}
	return abi.None{}, missing(name, err)
}
