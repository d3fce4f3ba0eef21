package subagentacp

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/workspace/fs"
	"github.com/dsh-go/dsh/ctxsvc/workspace/sandbox"
)

// confine says how to run the agent so that delegating gains its parent no access,
// beyond the agent's own directories. The watch is nil if the agent is not confined.
func (p *provider) confine(parent *agent.Agent) (sandbox.Confinement, sandbox.Watch, error) {
	plain := sandbox.Confinement{Argv: append([]string{p.Command}, p.Args...)}
	policies, ok := sandbox.PolicyKey.Get(p.c)
	if !ok || p.Sandbox == "none" {
		return plain, nil, nil
	}
	policy := policies.Resolve(parent)
	if !policy.Confined() {
		return plain, nil, nil
	}
	service, ok := sandbox.Key.Get(p.c)
	if !ok {
		return plain, nil, sandbox.NotRun(policy.Mode, errors.New("this profile has none"))
	}
	policy, err := p.withStateDirs(policy)
	if err != nil {
		return plain, nil, fmt.Errorf("stateDirs of the provider %s: %w", p.ProviderName, err)
	}
	confinement, watch, err := policy.Confine(service, plain.Argv)
	// An enclosure of its own keeps the keys in its environment from its parent's commands.
	confinement.Isolation.Version += "subagent " + p.ProviderName
	return confinement, watch, err
}

func (p *provider) withStateDirs(policy sandbox.Policy) (sandbox.Policy, error) {
	if policy.Mode == sandbox.ReadOnly && len(p.StateDirs) > 0 {
		policy.Mode, policy.Writable, policy.Guard = sandbox.WorkspaceWrite, nil, nil
	}
	home, _ := filepath.EvalSymlinks(p.info.Env.Get("HOME")) // empty if it leads nowhere
	for _, spelt := range p.StateDirs {
		dir, err := fs.ExpandHome(home, spelt)
		if err != nil {
			return policy, fmt.Errorf("%s needs HOME to name a directory", spelt)
		}
		dir = filepath.Clean(dir)
		policy = policy.Entrusting(dir)
		if !policy.CanWrite(dir) {
			return policy, fmt.Errorf("%s is dsh's own, which nothing in the sandbox may write: give the agent another directory", dir)
		}
		if err := makeRealDir(dir); err != nil {
			return policy, err
		}
	}
	return policy, nil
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
		return os.MkdirAll(dir, 0o700) // which, unlike Mkdir, lets another child be first
	}
	if err == nil && !info.IsDir() {
		return fmt.Errorf("%s is a link or a file: name a directory by its real path", dir)
	}
	return err
}
