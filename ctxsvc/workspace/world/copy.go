package world

import (
	"cmp"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/workspace/sandbox"
)

// In returns the world of a child that works in a private copy of its parent's workspace.
func (w World) In(c sandbox.Copy, parent *agent.Agent) World {
	w.Origin, w.Copy = cmp.Or(w.Origin, parent.Cwd(), w.Cwd), &c
	if w.Caches != nil {
		w.Caches = sharedCaches{w.Caches, sandbox.Deferred(w.Policies).Resolve(parent).Workspace}
	}
	w.Policies = movedPolicies{w.Policies, c}
	w.Snapshots = nil // What a person can undo is the merge.
	return w
}

// movedPolicies gives a child what it would have had, with the copy in the place of the original.
type movedPolicies struct {
	sandbox.Policies
	copy sandbox.Copy
}

func (m movedPolicies) Resolve(a *agent.Agent) sandbox.Policy {
	return m.Policies.Resolve(a).In(m.copy)
}

// Deferred implements [sandbox.Deferrer].
func (m movedPolicies) Deferred() sandbox.Policies {
	return movedPolicies{sandbox.Deferred(m.Policies), m.copy}
}

// unmoved is for a call to another machine, which is told of an agent's copies.
func unmoved(policies sandbox.Policies) sandbox.Policies {
	if moved, ok := policies.(movedPolicies); ok {
		return unmoved(moved.Policies)
	}
	return policies
}

// sharedCaches has commands in a copy use the parent's caches, which are warm.
type sharedCaches struct {
	sandbox.Caches
	workspace string
}

func (s sharedCaches) Prepare(command string, policy sandbox.Policy) (sandbox.Policy, map[string]string) {
	own := policy.Workspace
	policy.Workspace = s.workspace
	policy, variables := s.Caches.Prepare(command, policy)
	policy.Workspace = own
	return policy, variables
}
