// Package caches gives the confined commands of each workspace caches of their own.
//
// A cache holds code that its tool will run, so whoever can write one can run code as
// whoever uses it next. Only the workspace-write commands of one workspace use each of these.
package caches

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/dsh-go/dsh/ctxsvc/host/launch"
	"github.com/dsh-go/dsh/ctxsvc/workspace/sandbox"
	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/plugin"
)

type config struct {
	KeepDays int `json:"keepDays,omitzero" min:"1" doc:"days after which the caches of an unused workspace are removed"`
}

type service struct {
	config
	c       *cordis.Context
	user    func() user
	scratch func() (string, error) // scratch holds the caches if the usual place cannot.
	caches  sync.Map               // caches maps a directory to its *cache.
}

// Plugin provides [sandbox.CachesKey].
func Plugin() plugin.Definition {
	return plugin.Define("shell-caches", config{KeepDays: 30}, func(c *cordis.Context, config config) error {
		info := launch.Key.Use(c)
		s := &service{config: config, c: c}
		s.user = sync.OnceValue(func() user { return findUser(info.Env.ForPrograms()) })
		s.scratch = sync.OnceValues(s.makeScratch)
		return sandbox.CachesKey.Provide(c, s)
	}, launch.Key)
}

func (s *service) Prepare(command string, policy sandbox.Policy) (sandbox.Policy, map[string]string) {
	if policy.Mode != sandbox.WorkspaceWrite {
		return policy, nil
	}
	dir, err := s.makeUsualDir(policy)
	if err != nil {
		dir, err = s.makeTemporaryDir(policy)
	}
	if err != nil {
		s.c.Logger().Warn("commands have no caches to write", "error", err)
		return policy, nil
	}
	stored, _ := s.caches.LoadOrStore(dir, &cache{dir: dir, workspace: policy.Workspace, user: s.user()})
	own := stored.(*cache)
	if err := own.linkDownloads(); err != nil {
		s.c.Logger().Warn("commands may have to download what you already have", "error", err)
	}
	return withWritable(policy, dir), own.variables(command, policy)
}

func withWritable(policy sandbox.Policy, dir string) sandbox.Policy {
	policy.Writable = append(slices.Clip(policy.Writable), dir)
	return policy
}

func (s *service) makeUsualDir(policy sandbox.Policy) (string, error) {
	base := s.user().cache
	if !filepath.IsAbs(base) {
		return "", errors.New("there is no home directory")
	}
	base, links := sandbox.Follow(filepath.Join(base, "dsh", "workspaces"), readlink)
	// Where a command can write, it can put a link that would open any directory to the next.
	if slices.ContainsFunc(append(links, base), policy.CanWrite) {
		return "", fmt.Errorf("commands can write %s", base)
	}
	dir := filepath.Join(base, dirName(policy.Workspace))
	if !withWritable(policy, dir).CanWrite(dir) {
		return "", fmt.Errorf("%s is protected", dir)
	}
	created, err := makeDir(dir)
	if created {
		go removeUnused(base, time.Now().AddDate(0, 0, -s.KeepDays))
	}
	return dir, err
}

func (s *service) makeTemporaryDir(policy sandbox.Policy) (string, error) {
	base, err := s.scratch()
	if err != nil {
		return "", err
	}
	dir := filepath.Join(base, dirName(policy.Workspace))
	_, err = makeDir(dir)
	return dir, err
}

func (s *service) makeScratch() (string, error) {
	temp, err := filepath.EvalSymlinks(os.TempDir())
	if err != nil {
		return "", err
	}
	dir, err := os.MkdirTemp(temp, "dsh-caches-")
	if err != nil {
		return "", err
	}
	return dir, s.c.Defer("temporary caches", func() error { return remove(dir) })
}

// dirName is short because tools put sockets in their caches, and a socket's path is limited.
func dirName(workspace string) string {
	sum := sha256.Sum256([]byte(workspace))
	return fmt.Sprintf("%x", sum[:12])
}

func readlink(path string) string {
	target, _ := os.Readlink(path)
	return target
}

// makeDir makes sure of a directory that no link leads to, and marks it as used.
func makeDir(dir string) (created bool, _ error) {
	if _, links := sandbox.Follow(dir, readlink); len(links) > 0 {
		return false, fmt.Errorf("%s is a link", links[0])
	}
	now := time.Now()
	if err := os.Chtimes(dir, now, now); !errors.Is(err, fs.ErrNotExist) {
		return false, err
	}
	return true, os.MkdirAll(dir, 0o700)
}

// removeUnused does what it can. Whatever is left when dsh exits is removed the next time.
func removeUnused(base string, before time.Time) {
	const doomed = ".unused"
	entries, _ := os.ReadDir(base)
	for _, entry := range entries {
		dir := filepath.Join(base, entry.Name())
		info, err := entry.Info()
		switch {
		case err != nil || !info.IsDir():
		case filepath.Ext(dir) == doomed:
			_ = remove(dir)
		// Half a cache is worse than none, so it loses its name first.
		case info.ModTime().Before(before) && os.Rename(dir, dir+doomed) == nil:
			_ = remove(dir + doomed)
		}
	}
}

// remove also removes read-only directories, such as those of Go's modules.
func remove(dir string) error {
	if err := os.RemoveAll(dir); err == nil {
		return nil
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	err = fs.WalkDir(root.FS(), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.IsDir() {
			return err
		}
		return root.Chmod(name, 0o700)
	})
	return errors.Join(err, os.RemoveAll(dir))
}
