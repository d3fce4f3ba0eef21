package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
)

// mirror is a worker's copy of a coordinator's repository. It has commits and no files.
type mirror struct {
	*repository
	top     string
	fetched sync.Map // the commits that are here whole
}

// check refuses what could lead a worker outside its own directories or dsh's refs.
func (f *files) check() error {
	if dirOf(f.Refs.base()) != f.Refs || !filepath.IsLocal(f.Below) {
		return fmt.Errorf("the task names the refs %.200q and the directory %.200q, which cannot be used", f.Refs, f.Below)
	}
	for name, commit := range f.Named {
		if !filepath.IsLocal(name) || dirOf(f.Refs.named(name)) == "" || checkCommits(commit) != nil {
			return fmt.Errorf("the task names the ref %.200q, which cannot be used", name)
		}
	}
	return checkCommits(f.Base, cmp.Or(f.Head, f.Base))
}

func (m *machine) mirrorOf(ctx context.Context, f *files) (*mirror, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if found := m.mirrors[f.Repository]; found != nil {
		return found, nil
	}
	cache := cmp.Or(m.info.Env.Get("XDG_CACHE_HOME"), filepath.Join(m.info.Env.Get("HOME"), ".cache"))
	if !filepath.IsAbs(cache) {
		return nil, errors.New("there is no place for repositories: set HOME or XDG_CACHE_HOME")
	}
	top := filepath.Join(cache, "dsh", "cluster", tag(m.info.Home, f.Repository))
	if err := initialize(ctx, newGit(m.info), top+"/.git", f.Base); err != nil {
		return nil, err
	}
	objects, err := openRepository(ctx, m.info, top+"/.git", m.Exchange, f.Base)
	if err != nil {
		return nil, err
	}
	m.mirrors[f.Repository] = &mirror{repository: objects, top: top}
	return m.mirrors[f.Repository], nil
}

func (m *machine) closeMirrors() {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, mirror := range m.mirrors {
		mirror.close()
	}
}

// bring fetches those of a task's commits that are not here.
func (m *mirror) bring(ctx context.Context, t task) error {
	refs := map[string]string{t.Files.Base: t.Files.Refs.base()} // by commit
	for name, commit := range t.Files.Named {
		refs[commit] = t.Files.Refs.named(name)
	}
	if t.Request.Commit != "" {
		refs[t.Request.Commit] = t.Files.Refs.request()
	}
	var missing []wanted
	for commit, ref := range refs {
		if _, ok := m.fetched.Load(commit); !ok {
			missing = append(missing, wanted{ref: ref})
		}
	}
	if missing == nil {
		return nil
	}
	if err := m.fetch(ctx, briefly, missing...); err != nil {
		return err
	}
	for commit := range refs {
		m.fetched.Store(commit, true)
	}
	return m.anchor(t.Files.Base)
}

// furnish gives the repository of a new worktree the HEAD and the refs that a task names.
func (m *mirror) furnish(ctx context.Context, tree string, f *files) error {
	hashes := map[string]string{} // by file
	for name, hash := range f.Named {
		hashes[filepath.Join(".git/refs", name)] = hash
	}
	if f.Head != "" && f.Head != f.Base {
		hashes[".git/HEAD"] = f.Head
		index := m.git.with("GIT_INDEX_FILE=" + tree + "/.git/index")
		if _, err := index.run(ctx, nil, "read-tree", "-i", "--reset", f.Head); err != nil {
			return err
		}
	}
	root, err := os.OpenRoot(tree)
	if err != nil {
		return err
	}
	defer root.Close()
	for path, hash := range hashes {
		if err := root.MkdirAll(filepath.Dir(path), 0o777); err != nil {
			return err
		}
		if err := root.WriteFile(path, []byte(hash+"\n"), 0o666); err != nil {
			return err
		}
	}
	return nil
}
