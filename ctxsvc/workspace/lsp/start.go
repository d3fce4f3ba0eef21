package lsp

import (
	"errors"
	"maps"
	"path/filepath"
	"time"

	"github.com/dsh-go/dsh/ctxsvc/workspace/sandbox"
	"github.com/dsh-go/dsh/ctxsvc/workspace/subprocess"
	"github.com/dsh-go/dsh/internal/wake"
)

// grace is short because a server holds nothing that must be saved, and dsh's exit waits for it.
const grace = 50 * time.Millisecond

// start runs the server's program.
func (s *server) start() (_ *client, err error) {
	c := &client{server: s, heard: wake.New(), published: map[string]publication{}, tooLarge: map[string]bool{}}
	c.stderr.Limit = 1000
	spec := subprocess.Spec{
		Argv: append([]string{s.Command}, s.Args...), Dir: s.policy.Workspace,
		Env: map[string]string{}, Stderr: &c.stderr, Grace: grace,
	}
	if s.policy.Confined() {
		if err := s.confine(&spec); err != nil {
			return nil, err
		}
	}
	maps.Copy(spec.Env, s.Env)
	c.conn, err = subprocess.Dial(s.life, s.world.Processes, spec)
	if errors.Is(err, subprocess.IsolationFailed) {
		return nil, sandbox.NotRun(s.policy.Mode, err)
	} else if err != nil {
		return nil, Unavailable.Errorf("%w", err)
	}
	c.rpc = newRPC(c.conn, c.handle)
	return c, nil
}

// confine lets the server write a cache and nothing else. It starts unasked and may run a
// project's build scripts, so it gets less than a command does.
func (s *server) confine(spec *subprocess.Spec) error {
	policy := s.policy
	policy.Mode, policy.Guard = sandbox.ReadOnly, nil
	if cache, variables := s.cache(); cache != "" {
		policy.Mode, policy.Writable, policy.Temporary = sandbox.WorkspaceWrite, []string{cache}, nil
		maps.Copy(spec.Env, variables)
		spec.Env["TMPDIR"], spec.Env["CARGO_TARGET_DIR"] = cache, filepath.Join(cache, "lsp-target")
	}
	confinement, watch, err := policy.Confine(s.world.Sandbox, spec.Argv)
	if err != nil {
		return err
	}
	watch.End()
	spec.Argv, spec.Isolation = confinement.Argv, confinement.Isolation
	spec.Isolation.Untracked = true
	maps.Copy(spec.Env, confinement.Env)
	return nil
}

// cache returns the directory of the workspace's caches, if there is one, and the variables that lead there.
func (s *server) cache() (dir string, variables map[string]string) {
	if s.world.Caches == nil {
		return "", nil
	}
	policy := s.policy
	if policy.Mode == sandbox.ReadOnly {
		// What runs for a read-only agent must not change the caches that commands build from.
		policy.Mode, policy.Workspace = sandbox.WorkspaceWrite, filepath.Join(policy.Workspace, "read-only")
	}
	prepared, variables := s.world.Caches.Prepare("", policy)
	if added := prepared.Writable[len(policy.Writable):]; len(added) > 0 {
		return added[0], variables
	}
	return "", nil
}
