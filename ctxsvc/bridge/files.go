package bridge

import (
	"context"
	"errors"
	"fmt"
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
			bindLimited(gate, wire.LstatFile, lstatFile),
			bindLimited(gate, wire.WriteFile, writeFile),
			bindLimited(gate, wire.AppendFile, appendFile),
			bindLimited(gate, wire.WriteFileAt, writeFileAt),
			bindLimited(gate, wire.MakeDir, makeDir),
			bindLimited(gate, wire.ChmodFile, changeMode),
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
	return withErrnoName(err)
}

// withErrnoName ends an error with the system's name for it, by which programs tell what to try next.
func withErrnoName(err error) error {
	if name := fs.ErrnoName(err); name != "" {
		return fmt.Errorf("%w (%s)", err, name)
	}
	return err
}

func errTooMuchToWrite() error {
	return wire.OverLimit.Errorf("a plugin may write at most %d MiB to a file", maxBodyBytes>>20)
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
	info, err := at.stat(ctx)
	return info, fileError(path, err)
}

func (at place) stat(ctx context.Context) (wire.FileInfo, error) {
	info, err := at.files.Stat(ctx, at.target.Key)
	return wire.FileInfo{
		Path: at.target.Key, Dir: info.IsDir, Size: info.Size, ModifiedMs: info.ModifiedMs, Mode: int(info.Mode),
	}, err
}

func lstatFile(ctx context.Context, guest wasm.Caller, path string) (wire.FileInfo, error) {
	at, err := locate(ctx, guest, path, inspecting)
	if err != nil {
		// A granted directory may itself be a link, which lies outside the grant that it leads into.
		followed, followErr := locate(ctx, guest, path, reading)
		if followErr != nil {
			return wire.FileInfo{}, err
		}
		entry, err := followed.resolver.absolute(path)
		return linkInfo(fs.Item{Path: entry, Target: followed.target.Key}), err
	}
	item, err := at.describe(ctx)
	if err != nil || item.Kind == fs.Link {
		return linkInfo(item), fileError(path, err)
	}
	info, err := at.stat(ctx)
	return info, fileError(path, err)
}

// describe tells at least whether the target is a link.
func (at place) describe(ctx context.Context) (fs.Item, error) {
	if mover, ok := at.files.(fs.Mover); ok {
		return mover.Describe(at.policy, at.target.Key)
	}
	followed, err := at.files.Resolve(ctx, "", at.target.Key)
	if err != nil || followed.Key == at.target.Key {
		return fs.Item{}, err
	}
	return fs.Item{Path: at.target.Key, Kind: fs.Link, Target: followed.Key}, nil
}

func linkInfo(link fs.Item) wire.FileInfo {
	const linkMode = 0o120777
	return wire.FileInfo{
		Path: link.Path, Link: link.Target, Size: int64(len(link.Target)), ModifiedMs: link.Changed / 1e6, Mode: linkMode,
	}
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
		listed = append(listed, wire.DirEntry{Name: entry.Name, Dir: entry.IsDir, Link: entry.IsLink})
	}
	return listed, nil
}

func writeFile(ctx context.Context, guest wasm.Caller, file wire.File) (none abi.None, _ error) {
	if len(file.Data) > maxBodyBytes {
		return none, errTooMuchToWrite()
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
	at, err := locate(ctx, guest, path, naming)
	if err != nil {
		return none, err
	}
	return none, fileError(path, at.files.Remove(ctx, at.policy, at.target))
}
