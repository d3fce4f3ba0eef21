package bridge

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/dsh-go/dsh/ctxsvc/host/launch"
	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/internal/draft"
	"github.com/dsh-go/dsh/runtime/abi"
	"github.com/dsh-go/dsh/runtime/wasm"
)

const (
	maxBodyBytes  = 8 << 20 // of a file or an HTTP response
	maxDirEntries = 100_000
)

func fileBindings() []wasm.Binding {
	gate := &limiter{width: 4}
	return []wasm.Binding{
		bindInTurn(gate, wire.ReadFile, readFile),
		bindInTurn(gate, wire.ListFiles, listFiles),
		bindInTurn(gate, wire.WriteFile, writeFile),
		bindInTurn(gate, wire.RemoveFile, removeFile),
	}
}

func fileError(path string, err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return wire.NoSuchFile.Errorf("%s does not exist", path)
	}
	return err
}

func readBody(r io.Reader, what string) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(r, maxBodyBytes+1))
	if len(data) > maxBodyBytes {
		return nil, wire.OverLimit.Errorf("%s is larger than the limit of %d MiB for plugins", what, maxBodyBytes>>20)
	}
	return data, err
}

func readFile(ctx context.Context, guest wasm.Caller, path string) ([]byte, error) {
	at, err := locate(ctx, guest, path, reading)
	if err != nil {
		return nil, fileError(path, err)
	}
	defer at.dir.Close()
	info, err := at.dir.Lstat(at.name)
	switch {
	case err != nil:
		return nil, fileError(path, err)
	case !info.Mode().IsRegular(): // merely opening a device or a pipe can have effects
		return nil, fmt.Errorf("%s is not a regular file", path)
	case at.isSecret(info):
		return nil, errOffLimits(path)
	}
	file, err := at.dir.OpenFile(at.name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, fileError(path, err)
	}
	defer file.Close()
	if opened, err := file.Stat(); err != nil || !os.SameFile(info, opened) {
		return nil, errReplaced(path)
	}
	return readBody(file, path)
}

func listFiles(ctx context.Context, guest wasm.Caller, path string) (listed []wire.DirEntry, _ error) {
	at, err := locate(ctx, guest, path, reading)
	if err != nil {
		return nil, fileError(path, err)
	}
	root, err := descend(at.dir, at.name, false)
	if err != nil {
		return nil, fileError(path, err)
	}
	defer root.Close()
	dir, err := root.Open(".")
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	entries, err := dir.ReadDir(maxDirEntries + 1)
	if len(entries) > maxDirEntries {
		return nil, wire.OverLimit.Errorf("%s has over %d entries", path, maxDirEntries)
	} else if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	for _, entry := range entries {
		listed = append(listed, wire.DirEntry{Name: entry.Name(), Dir: entry.IsDir()})
	}
	slices.SortFunc(listed, func(a, b wire.DirEntry) int { return strings.Compare(a.Name, b.Name) })
	return listed, nil
}

// writeFile renames a new file into place, so it never writes through a link or leaves half a file.
func writeFile(ctx context.Context, guest wasm.Caller, file wire.File) (none abi.None, _ error) {
	if len(file.Data) > maxBodyBytes {
		return none, wire.OverLimit.Errorf("a plugin may write at most %d MiB to a file", maxBodyBytes>>20)
	}
	at, err := locate(ctx, guest, file.Path, writing)
	if err != nil {
		return none, err
	}
	defer at.dir.Close()
	old, err := at.dir.Lstat(at.name)
	if err == nil && !old.Mode().IsRegular() {
		return none, fmt.Errorf("%s is not a regular file", file.Path)
	}
	staging := launch.Key.Use(guest.Context).HomePath("drafts")
	if err := at.replace(old, file.Data, staging); err != nil {
		return none, fmt.Errorf("cannot write %s: %w", filepath.Clean(file.Path), err)
	}
	return none, nil
}

// replace puts data in the place of old, which is nil for a new file.
func (p place) replace(old fs.FileInfo, data []byte, staging string) error {
	dir, err := p.dir.Open(".")
	if err != nil {
		return err
	}
	defer dir.Close()
	d, err := draft.New(int(dir.Fd()), 0o666)
	if err != nil {
		return err
	}
	defer d.Discard()
	if old != nil {
		if err := d.Chmod(old.Mode().Perm()); err != nil {
			return err
		}
	}
	if _, err := d.Write(data); err != nil {
		return err
	}
	if err := d.Sync(); err != nil {
		return err
	}
	if err := d.MakeRenamable(staging); err != nil {
		return err
	}
	return d.Publish(p.name)
}

func removeFile(ctx context.Context, guest wasm.Caller, path string) (abi.None, error) {
	at, err := locate(ctx, guest, path, removing)
	if err == nil {
		defer at.dir.Close()
		err = at.dir.Remove(at.name)
	}
	return abi.None{}, fileError(path, err)
}
