package bridge

import (
	"context"
	"errors"
	"io"
	iofs "io/fs"
	"path/filepath"

	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/ctxsvc/workspace/fs"
	"github.com/dsh-go/dsh/runtime/abi"
	"github.com/dsh-go/dsh/runtime/wasm"
)

const (
	maxBodyBytes  = 8 << 20 // It bounds a file and an HTTP response.
	maxDirEntries = 100_000
)

func fileAPI() family {
	gate := &limiter{width: 4}
	return family{
		bindings: []wasm.Binding{
			bindLimited(gate, wire.ReadFile, readFile),
			bindLimited(gate, wire.ListFiles, listFiles),
			bindLimited(gate, wire.StatFile, statFile),
			bindLimited(gate, wire.WriteFile, writeFile),
			bindLimited(gate, wire.RemoveFile, removeFile),
			// One rename must not change what another has checked.
			bindLimited(&limiter{width: 1}, wire.RenameFile, renameFile),
		},
		grants: []GrantKind{{
			Syntax: "read:DIR", Code: "MAY_READ",
			May:   "read the files in %s",
			check: checkDir,
			word:  describeDir,
		}, {
			Syntax: "write:DIR", Code: "MAY_WRITE",
			May:   "read, change and remove the files in %s",
			check: checkDir,
			word:  describeDir,
		}},
	}
}

func checkDir(dir string) error {
	if filepath.IsAbs(dir) || fs.StartsAtHome(dir) || filepath.IsLocal(dir) {
		return nil
	}
	const rule = "a granted directory is absolute, starts with ~/ or lies within the workspace"
	return errors.New(rule + ", and " + dir + " does not")
}

func describeDir(dir string) string {
	switch {
	case filepath.IsAbs(dir) || fs.StartsAtHome(dir):
		return filepath.Clean(dir)
	case filepath.Clean(dir) == ".":
		return "the workspace"
	}
	return "the workspace's " + filepath.Clean(dir)
}

func fileError(path string, err error) error {
	switch {
	case errors.Is(err, fs.NotFound):
		return wire.NoSuchFile.Errorf("%s does not exist", path)
	case errors.Is(err, fs.SandboxDenied):
		return errOffLimits(path)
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
		return nil, err
	}
	file, _, err := at.files.Open(ctx, at.policy, at.target)
	if err != nil {
		return nil, fileError(path, err)
	}
	defer file.Close()
	return readBody(file, path)
}

func statFile(ctx context.Context, guest wasm.Caller, path string) (wire.FileInfo, error) {
	at, err := locate(ctx, guest, path, reading)
	if err != nil {
		return wire.FileInfo{}, err
	}
	info, err := at.files.Stat(ctx, at.target.Key)
	described := wire.FileInfo{Path: at.target.Key, Dir: info.IsDir, Size: info.Size, ModifiedMs: info.ModifiedMs}
	return described, fileError(path, err)
}

func listFiles(ctx context.Context, guest wasm.Caller, path string) (listed []wire.DirEntry, _ error) {
	at, err := locate(ctx, guest, path, reading)
	if err != nil {
		return nil, err
	}
	entries, err := at.files.List(ctx, at.policy, at.target)
	if err != nil {
		return nil, fileError(path, err)
	}
	if len(entries) > maxDirEntries {
		return nil, wire.OverLimit.Errorf("%s has over %d entries", path, maxDirEntries)
	}
	for _, entry := range entries {
		listed = append(listed, wire.DirEntry{Name: entry.Name, Dir: entry.IsDir})
	}
	return listed, nil
}

func writeFile(ctx context.Context, guest wasm.Caller, file wire.File) (none abi.None, _ error) {
	if len(file.Data) > maxBodyBytes {
		return none, wire.OverLimit.Errorf("a plugin may write at most %d MiB to a file", maxBodyBytes>>20)
	}
	at, err := locate(ctx, guest, file.Path, writing)
	if err != nil {
		return none, err
	}
	if file.Mode != 0 {
		if err := at.create(ctx, file); !errors.Is(err, iofs.ErrExist) {
			return none, fileError(file.Path, err)
		}
	}
	replace := func(io.Reader, int64) (string, error) { return string(file.Data), nil }
	_, err = at.files.Update(ctx, at.policy, at.target, fs.Guard{}, replace)
	return none, fileError(file.Path, err)
}

func removeFile(ctx context.Context, guest wasm.Caller, path string) (none abi.None, _ error) {
	at, err := locate(ctx, guest, path, removing)
	if err != nil {
		return none, err
	}
	return none, fileError(path, at.files.Remove(ctx, at.policy, at.target))
}

// create writes a new file that has its mode from the start. [iofs.ErrExist] leaves the file to an ordinary write.
func (at place) create(ctx context.Context, file wire.File) error {
	if _, err := at.files.Stat(ctx, at.target.Key); err == nil {
		return iofs.ErrExist
	}
	mode := uint32(file.Mode) & uint32(iofs.ModePerm)
	if mover, ok := at.files.(fs.Mover); ok {
		return mover.Create(at.policy, at.target, file.Data, mode)
	}
	const usualUmask = 0o022
	if mode|usualUmask == 0o666 {
		return iofs.ErrExist // That is the mode of an ordinary write.
	}
	return wire.NotLocal.Errorf("%s is on another machine, where a plugin cannot choose a file's mode", file.Path)
}
