// Package fslocal provides the files of this machine, held to the sandbox policy.
//
// The policy is checked on a path that has no links in it, and that path is then
// opened one name at a time without following any. So a command that swaps a link
// in meanwhile makes the call fail, and cannot redirect it.
package fslocal

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/dsh-go/dsh/ctxsvc/host/launch"
	"github.com/dsh-go/dsh/ctxsvc/workspace/fs"
	"github.com/dsh-go/dsh/ctxsvc/workspace/sandbox"
	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/fault"
	"github.com/dsh-go/dsh/runtime/plugin"
)

type config struct {
	DiffBasis int `json:"diffBasisMaxBytes,omitzero" min:"1" doc:"the size from which write does not report the old content"`
}

type files struct {
	env     map[string]string // It is the environment that dsh was started with.
	staging string            // Drafts lie in this directory, out of the reach of agents.
	locks   [64]sync.Mutex    // Updates share these locks by a hash of the target.
}

// Plugin provides [fs.Key].
func Plugin() plugin.Definition {
	defaults := config{DiffBasis: fs.DefaultDiffBasis}
	return plugin.Define("fs-sandbox", defaults, func(c *cordis.Context, config config) error {
		info := launch.Key.Use(c)
		f := &files{env: info.Env.All(launch.FromProcess), staging: info.HomePath("drafts")}
		return errors.Join(fs.Key.Provide(c, f), fs.DiffBasisKey.Provide(c, config.DiffBasis))
	}, launch.Key)
}

func (f *files) Resolve(_ context.Context, cwd, path string) (fs.Target, error) {
	path, err := fs.ExpandHome(f.env["HOME"], path)
	if err != nil {
		return fs.Target{}, err
	}
	if !filepath.IsAbs(path) {
		path = cwd + "/" + path // Joining with filepath would drop a link that .. follows.
	}
	if len(path) >= unix.PathMax {
		return fs.Target{}, fs.IOError.Errorf("the path is longer than the limit of %d bytes", unix.PathMax)
	}
	key, links := sandbox.Follow(path, func(path string) string {
		to, _ := os.Readlink(path) // It is no link, or has a fault that opening it will report.
		return to
	})
	if len(links) > sandbox.MaxLinks {
		return fs.Target{}, fs.IOError.Errorf("%s: too many levels of symbolic links", path)
	}
	if strings.Contains(path+"/", "/../") {
		path = key
	}
	return fs.Target{Key: key, Path: filepath.Clean(path)}, nil
}

func (*files) Stat(_ context.Context, path string) (fs.Info, error) {
	var stat unix.Stat_t
	if err := unix.Stat(path, &stat); err != nil {
		return fs.Info{}, failure(path, err)
	}
	return infoOf(&stat), nil
}

func infoOf(stat *unix.Stat_t) fs.Info {
	version := make([]byte, 0, 80)
	for _, n := range []int64{int64(stat.Dev), int64(stat.Ino), stat.Size, stat.Mtim.Nano(), stat.Ctim.Nano()} {
		version = append(strconv.AppendInt(version, n, 16), ':')
	}
	return fs.Info{
		IsDir: stat.Mode&unix.S_IFMT == unix.S_IFDIR, Size: stat.Size, Version: fs.Version(version),
		ModifiedMs: stat.Mtim.Nano() / 1e6,
		Mode:       uint32(stat.Mode), //nolint:unconvert // It is narrower on macOS.
	}
}

func (*files) List(_ context.Context, policy sandbox.Policy, target fs.Target) ([]fs.Entry, error) {
	dir, err := newReader(policy).openDir(target)
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	listed, err := dir.ReadDir(-1)
	entries := make([]fs.Entry, len(listed))
	for i, item := range listed {
		entries[i] = fs.Entry{Name: item.Name(), IsDir: item.IsDir(), IsLink: item.Type() == os.ModeSymlink}
	}
	slices.SortFunc(entries, func(a, b fs.Entry) int { return strings.Compare(a.Name, b.Name) })
	return entries, failure(target.Path, err)
}

func (*files) Open(_ context.Context, policy sandbox.Policy, target fs.Target) (io.ReadCloser, fs.Info, error) {
	r := newReader(policy)
	dir, _, err := r.openParent(target)
	if err != nil {
		return nil, fs.Info{}, err
	}
	defer dir.Close()
	file, stat, err := r.openNamed(dir, target.Key)
	if err != nil {
		return nil, fs.Info{}, failure(target.Path, err)
	}
	return file, infoOf(&stat), nil
}

// failure gives an error of the system a code, and names the path.
func failure(path string, err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, os.ErrNotExist):
		return &missing{path}
	case errors.Is(err, unix.ENOTDIR):
		return fs.NotDirectory.Errorf("%s: a part of the path is not a directory", path)
	case errors.Is(err, os.ErrPermission):
		return fs.PermissionDenied.Errorf("%s: %w", path, err)
	}
	code, _ := errors.AsType[fault.Code](err)
	return cmp.Or(code, fs.IOError).Errorf("%s: %w", path, err)
}

// missing is worded only on demand, because most checks for optional files end in one.
type missing struct{ path string }

func (m *missing) Error() string { return m.path + ": not found" }
func (*missing) Unwrap() error   { return fs.NotFound }
