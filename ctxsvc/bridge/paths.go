package bridge

import (
	"context"
	"path/filepath"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/workspace/fs"
	"github.com/dsh-go/dsh/ctxsvc/workspace/sandbox"
	"github.com/dsh-go/dsh/ctxsvc/workspace/world"
	"github.com/dsh-go/dsh/runtime/wasm"
)

const maxPathBytes = 4096

type purpose int

const (
	reading purpose = iota
	writing
	// These two are for a name itself, so a link there is not followed.
	inspecting
	naming
)

func (p purpose) changes() bool { return p == writing || p == naming }

// place is a path that a guest may use.
type place struct {
	files  fs.FS
	target fs.Target
	policy sandbox.Policy // It allows no more than the call needs.

	agents   sandbox.Policy // It is the policy of the agent that the guest acts for.
	resolver resolver
}

func errOffLimits(path string) error {
	return wasm.Denied.Errorf("%s belongs to dsh or to the system, and no grant opens it", path)
}

// locate judges a path by where it leads, in the world of the agent that the guest acts for.
func locate(ctx context.Context, guest wasm.Caller, path string, why purpose) (place, error) {
	a := agent.From(ctx)
	here, err := world.Require(guest.Context, a, fs.Key, sandbox.PolicyKey)
	if err != nil {
		return place{}, wasm.Denied.Errorf("plugins can reach files only while the fs-sandbox row provides them " +
			"and the sandbox-policy row says which ones are protected")
	}
	if path == "" || len(path) > maxPathBytes {
		return place{}, wasm.BadMessage.Errorf("a path must have 1 to %d bytes", maxPathBytes)
	}
	policy := here.Policies.Resolve(a)
	r := resolver{files: here.Files, workspace: policy.Workspace, userHome: here.UserHome}
	target, err := r.resolve(ctx, path, why)
	if err != nil {
		return place{}, err
	}
	kind, dirs := "write", grantsOf(guest, "write")
	if !why.changes() {
		kind, dirs = "read", append(dirs, grantsOf(guest, "read")...)
	}
	if !r.isGranted(ctx, target.Key, dirs) {
		// The advice is made of the guest's own words, lest it tell of files that the guest cannot see.
		return place{}, needsGrant("reaching "+path+", or wherever a link in it leads,", kind+":"+filepath.Dir(path))
	}
	if err := checkLimits(policy, target.Key, path, why); err != nil {
		return place{}, err
	}
	needed := sandbox.Policy{Mode: sandbox.WorkspaceWrite, Writable: []string{target.Key}}
	if !why.changes() {
		// With the hidden paths, the provider also refuses a hard link to a secret.
		needed = sandbox.Policy{Mode: sandbox.ReadOnly, Hidden: policy.Hidden}
	}
	return place{here.Files, target, needed, policy, r}, nil
}

// checkLimits refuses what no grant allows. The key is where the guest's path leads.
func checkLimits(policy sandbox.Policy, key, path string, why purpose) error {
	switch {
	case sandbox.Within(key, policy.Guarded()...), why.changes() && runsCode(policy, key):
		return errOffLimits(path)
	case why.changes() && policy.Mode == sandbox.ReadOnly && sandbox.Within(key, policy.Workspace):
		return wasm.Denied.Errorf("%s is in the workspace, and the sandbox mode is read-only", path)
	}
	return nil
}

// runsCode reports whether a confined agent is kept from a path because git or a shell would run it.
func runsCode(policy sandbox.Policy, path string) bool {
	return policy.CanWrite(path) && !policy.CanEdit(path)
}

// resolver finds where the paths of a guest and of its grants lead.
type resolver struct {
	files               fs.FS
	workspace, userHome string
}

func (r resolver) absolute(path string) (string, error) {
	path, err := fs.ExpandHome(r.userHome, path)
	if err != nil {
		return "", err
	}
	return filepath.Clean(fs.Abs(r.workspace, path)), nil
}

func (r resolver) resolve(ctx context.Context, path string, why purpose) (fs.Target, error) {
	path, err := r.absolute(path)
	if err != nil {
		return fs.Target{}, err
	}
	if why == inspecting || why == naming {
		return fs.ResolveEntry(ctx, r.files, path)
	}
	return r.files.Resolve(ctx, "", path)
}

// isGranted reports whether a granted directory holds a resolved path. A cloned repository or an
// agent can put a link anywhere in the workspace, so a grant within that is taken as it is spelt.
func (r resolver) isGranted(ctx context.Context, path string, grantedDirs []string) bool {
	for _, spelt := range grantedDirs {
		if err := checkDir(spelt); err != nil {
			continue
		}
		dir, err := r.absolute(spelt)
		if err == nil && !sandbox.Within(dir, r.workspace) {
			var target fs.Target
			target, err = r.files.Resolve(ctx, "", dir)
			dir = target.Key
		}
		if err == nil && sandbox.Within(path, dir) {
			return true
		}
	}
	return false
}
