package subagentacp

import (
	"errors"
	"fmt"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/workspace/sandbox"
	"github.com/dsh-go/dsh/ctxsvc/workspace/worktree"
	"github.com/dsh-go/dsh/ctxsvc/workspace/world"
)

// confine says how to run the agent so that delegating gains its parent no access,
// beyond the agent's own directories. The watch is nil if the agent is not confined.
func (p *provider) confine(
	w world.World, parent *agent.Agent, tree *worktree.Tree,
) (sandbox.Confinement, sandbox.Watch, error) {
	plain := sandbox.Confinement{Argv: append([]string{p.Command}, p.Args...)}
	if w.Policies == nil || p.Sandbox == "none" {
		return plain, nil, nil
	}
	policy := w.Policies.Resolve(parent)
	if !policy.Confined() {
		return plain, nil, nil
	}
	if tree != nil {
		policy = policy.In(tree.Copy)
	}
	policy, err := p.withStateDirs(w.Policies, policy)
	if err != nil {
		return plain, nil, fmt.Errorf("stateDirs of the provider %s: %w", p.ProviderName, err)
	}
	confinement, watch, err := policy.Confine(w.Sandbox, plain.Argv)
	// A run of the wrapper to itself keeps the keys in its environment from its parent's commands.
	confinement.Isolation.Version += "subagent " + p.ProviderName
	return confinement, watch, err
}

func (p *provider) withStateDirs(policies sandbox.Policies, policy sandbox.Policy) (sandbox.Policy, error) {
	if policy.Mode == sandbox.ReadOnly && len(p.StateDirs) > 0 {
		policy.Mode, policy.Writable, policy.Guard = sandbox.WorkspaceWrite, nil, nil
	}
	for _, dir := range p.StateDirs {
		granter, ok := policies.(sandbox.StateDirs)
		if !ok {
			return policy, errors.New("this workspace cannot open them to a program")
		}
		var err error
		if policy, err = granter.GrantStateDir(policy, dir); err != nil {
			return policy, err
		}
	}
	return policy, nil
}
