package bridge

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/host/launch"
	"github.com/dsh-go/dsh/ctxsvc/workspace/fs"
	"github.com/dsh-go/dsh/ctxsvc/workspace/sandbox"
	"github.com/dsh-go/dsh/runtime/wasm"
)

const maxPathBytes = 4096

type purpose int

const (
	reading purpose = iota
	writing
	removing
)

// place is a name that a guest may use, in a directory that the caller must close.
type place struct {
	dir     *os.Root
	name    string
	secrets []string
}

// isSecret tells a hard link to one of dsh's secrets.
func (p place) isSecret(info os.FileInfo) bool {
	return slices.ContainsFunc(p.secrets, func(path string) bool {
		secret, err := os.Stat(path)
		return err == nil && os.SameFile(info, secret)
	})
}

func errOffLimits(path string) error {
	return wasm.Denied.Errorf("%s belongs to dsh or to the system, and no grant opens it", path)
}

func errReplaced(path string) error {
	return fmt.Errorf("%s was replaced while it was being opened", path)
}

// locate judges a path by where it leads, then goes there without following a link.
func locate(ctx context.Context, guest wasm.Caller, path string, why purpose) (place, error) {
	policies, ok := sandbox.PolicyKey.Get(guest.Context)
	if !ok {
		return place{}, wasm.Denied.Errorf("plugins can reach files only while the sandbox-policy row says which ones are protected")
	}
	if path == "" || len(path) > maxPathBytes {
		return place{}, wasm.BadMessage.Errorf("a path must have 1 to %d bytes", maxPathBytes)
	}
	policy := policies.Resolve(agent.From(ctx))
	from := origins{workspace: policy.Workspace, userHome: launch.Key.Use(guest.Context).Env.Get("HOME")}
	named, err := from.absolute(path)
	if err != nil {
		return place{}, err
	}
	kind, dirs := "write", grantsOf(guest, "write")
	target := resolve(named)
	switch why {
	case reading:
		kind, dirs = "read", append(dirs, grantsOf(guest, "read")...)
	case removing: // a link, not what it leads to
		target = filepath.Join(resolve(filepath.Dir(named)), filepath.Base(named))
	}
	base, granted := from.trustedBase(target, dirs)
	switch {
	case !granted:
		// The advice is made of the guest's own words, lest it tell of files that the guest cannot see.
		return place{}, needsGrant("reaching "+path+", or wherever a link in it leads,", kind+":"+filepath.Dir(path))
	case sandbox.Within(target, policy.Guarded()...), why != reading && runsCode(policy, target):
		return place{}, errOffLimits(path)
	case why != reading && policy.Mode == sandbox.ReadOnly && sandbox.Within(target, policy.Workspace):
		return place{}, wasm.Denied.Errorf("%s is in the workspace, and the sandbox mode is read-only", path)
	}
	parent, name := filepath.Split(filepath.Clean("./" + target[len(base):]))
	root, err := openDir(base, parent, why == writing)
	return place{root, name, policy.Hidden}, err
}

// runsCode reports whether a confined agent is kept from a path because git or a shell would run it.
func runsCode(policy sandbox.Policy, path string) bool {
	return policy.CanWrite(path) && !policy.CanEdit(path)
}

// origins are where paths start that are not absolute.
type origins struct{ workspace, userHome string }

func (from origins) absolute(path string) (string, error) {
	path, err := fs.ExpandHome(from.userHome, path)
	if err != nil {
		return "", err
	}
	return filepath.Clean(fs.Abs(from.workspace, path)), nil
}

// trustedBase finds the granted directory that holds target, and returns where to
// start walking to it. A cloned repository or an agent can put a link anywhere in
// the workspace, so a grant within that is taken as it is spelt.
func (from origins) trustedBase(target string, grantedDirs []string) (base string, granted bool) {
	for _, spelt := range grantedDirs {
		dir, err := from.absolute(spelt)
		if err != nil {
			continue
		}
		base := from.workspace
		if !sandbox.Within(dir, from.workspace) {
			dir = resolve(dir)
			base = dir
		}
		if _, err := describeDir(spelt); err == nil && sandbox.Within(target, dir) {
			return base, true
		}
	}
	return "", false
}

// resolve returns where an absolute path leads, whether or not that exists.
func resolve(path string) string {
	target, _ := sandbox.Follow(path, func(path string) string {
		link, _ := os.Readlink(path)
		return link
	})
	return target
}

func openDir(base, below string, create bool) (*os.Root, error) {
	if create {
		_ = os.MkdirAll(base, 0o777) // opening it says what is wrong
	}
	root, err := os.OpenRoot(base)
	for name := range strings.SplitSeq(below, "/") {
		if err == nil && name != "" {
			root, err = descend(root, name, create)
		}
	}
	return root, err
}

// descend trades a directory for one in it. A Root alone would follow a link that
// stays inside it, which under a broad grant could lead to the home.
func descend(parent *os.Root, name string, create bool) (*os.Root, error) {
	defer parent.Close()
	if create {
		if err := parent.Mkdir(name, 0o777); err != nil && !errors.Is(err, os.ErrExist) {
			return nil, err
		}
	}
	info, err := parent.Lstat(name)
	if err != nil {
		return nil, err
	} else if !info.IsDir() {
		return nil, fmt.Errorf("%s is not a directory", name)
	}
	child, err := parent.OpenRoot(name)
	if err != nil {
		return nil, err
	}
	if opened, err := child.Stat("."); err != nil || !os.SameFile(info, opened) {
		child.Close()
		return nil, errReplaced(name)
	}
	return child, nil
}
