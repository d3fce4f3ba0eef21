package sandboxpolicy

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/dsh-go/dsh/ctxsvc/workspace/fs"
	"github.com/dsh-go/dsh/ctxsvc/workspace/sandbox"
)

// GrantStateDir implements [sandbox.StateDirs].
func (s *service) GrantStateDir(policy sandbox.Policy, spelt string) (sandbox.Policy, error) {
	home, _ := filepath.EvalSymlinks(s.info.Env.Get("HOME")) // It is empty if it leads nowhere.
	dir, err := fs.ExpandHome(home, spelt)
	if err != nil {
		return policy, fmt.Errorf("%s needs HOME to name a directory", spelt)
	}
	dir = filepath.Clean(dir)
	policy.Hidden = slices.DeleteFunc(slices.Clone(policy.Hidden), func(path string) bool {
		return sandbox.Within(path, dir) && slices.Contains(policy.Credentials, path)
	})
	policy.Protected = slices.DeleteFunc(slices.Clone(policy.Protected), func(path string) bool {
		return sandbox.Within(dir, path) && slices.Contains(policy.Installs, path)
	})
	policy.Writable = append(slices.Clip(policy.Writable), dir)
	if !policy.CanWrite(dir) {
		const advice = "give the agent another directory"
		return policy, fmt.Errorf("%s is dsh's own, which nothing in the sandbox may write: %s", dir, advice)
	}
	return policy, makeRealDir(dir)
}

// makeRealDir follows no link, since a confined agent may have made one that leads anywhere.
func makeRealDir(dir string) error {
	if parent := filepath.Dir(dir); parent != dir {
		if err := makeRealDir(parent); err != nil {
			return err
		}
	}
	info, err := os.Lstat(dir)
	if errors.Is(err, os.ErrNotExist) {
		return os.MkdirAll(dir, 0o700) // Unlike Mkdir, this lets another child be first.
	}
	if err == nil && !info.IsDir() {
		return fmt.Errorf("%s is a link or a file: name a directory by its real path", dir)
	}
	return err
}
