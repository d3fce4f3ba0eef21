package remote

import (
	"context"
	"sync"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/workspace/sandbox"
	"github.com/dsh-go/dsh/ctxsvc/workspace/world"
)

const (
	resolvePolicy method[none, plainPolicy]          = "policy.resolve"
	grantStateDir method[under[string], plainPolicy] = "policy.grantStateDir"
	guardForbids  method[under[string], bool]        = "guard.forbids"
	guardWatch    method[under[none], watching]      = "guard.watch"
	watchSealed   method[handle, none]               = "guard.sealed"
)

// plainPolicy is a policy as it crosses, without its guard and its error.
type plainPolicy struct {
	Policy  sandbox.Policy
	Guarded bool
	Invalid *failure
	// Deferred says that only the mode is given. The rest is that of the caller, when the call begins.
	Deferred bool
}

func plain(policy sandbox.Policy) plainPolicy {
	p := plainPolicy{Policy: policy, Guarded: policy.Guard != nil, Invalid: failureOf(policy.Invalid)}
	p.Policy.Guard, p.Policy.Invalid = nil, nil
	return p
}

func (p plainPolicy) guardedBy(guard sandbox.Guard) sandbox.Policy {
	policy := p.Policy
	policy.Invalid = p.Invalid.err()
	if p.Guarded {
		policy.Guard = guard
	}
	return policy
}

// under is the argument of a method that takes a policy.
type under[T any] struct {
	Policy plainPolicy
	Value  T
}

// pack also returns the agent to call for, which is nil unless the policy is deferred.
func pack[T any](policy sandbox.Policy, value T) (*agent.Agent, under[T]) {
	in := under[T]{plain(policy), value}
	own, _ := policy.Guard.(guard)
	in.Policy.Deferred = own.deferred
	return own.agent, in
}

func callUnder[In, Out any](
	ctx context.Context, m *machine, call method[under[In], Out], policy sandbox.Policy, value In,
) (Out, error) {
	a, in := pack(policy, value)
	return call.call(ctx, m, a, in)
}

func serveUnder[In, Out any](s *server, call method[under[In], Out], do func(*request, sandbox.Policy, In) (Out, error)) {
	call.serve(s, func(r *request, in under[In]) (Out, error) { return do(r, r.policy(in.Policy), in.Value) })
}

func (r *request) policy(p plainPolicy) sandbox.Policy {
	if p.Deferred {
		policy := world.Of(r.server.c, r.agent).Policies.Resolve(r.agent)
		policy.Mode = p.Policy.Mode
		return policy
	}
	if !p.Guarded {
		return p.guardedBy(nil)
	}
	return p.guardedBy(r.server.guard())
}

// policies leave the mode to this end, which has the session, and the paths to the far end.
type policies struct {
	machine  *machine
	deferred bool
}

func carryPolicies() carried {
	return carried{
		name:  "policies",
		has:   func(w world.World) bool { return w.Policies != nil },
		proxy: func(m *machine, w *world.World) { w.Policies = policies{machine: m} },
		serve: servePolicies,
	}
}

func (p policies) Mode(a *agent.Agent) sandbox.Mode {
	if own, ok := sandbox.PolicyKey.Get(p.machine.c); ok {
		return own.Mode(a)
	}
	return sandbox.ReadOnly
}

// CanUseNetwork implements [sandbox.NetworkSwitch].
func (p policies) CanUseNetwork(a *agent.Agent) bool {
	own, _ := sandbox.PolicyKey.Get(p.machine.c)
	network, ok := own.(sandbox.NetworkSwitch)
	return ok && network.CanUseNetwork(a)
}

// Deferred implements [sandbox.Deferrer].
func (p policies) Deferred() sandbox.Policies { return policies{p.machine, true} }

func (p policies) Resolve(a *agent.Agent) sandbox.Policy {
	// A policy that has yet to be worked out allows nothing.
	policy := sandbox.Policy{Mode: p.Mode(a), Hidden: []string{"/"}, NoNetwork: true}
	if a != nil {
		policy.Workspace = a.Cwd()
	}
	if p.deferred {
		policy.Guard = guard{p.machine, true, a}
		return policy
	}
	resolved, err := resolvePolicy.call(context.Background(), p.machine, a, false)
	if err != nil {
		policy.Invalid = err
		return policy
	}
	// The mode also governs what is done for the agent on this machine, so the far end has no say in it.
	resolved.Policy.Mode = policy.Mode
	resolved.Policy.NoNetwork = resolved.Policy.NoNetwork || !p.CanUseNetwork(a)
	return resolved.guardedBy(guard{machine: p.machine})
}

// GrantStateDir implements [sandbox.StateDirs].
func (p policies) GrantStateDir(policy sandbox.Policy, dir string) (sandbox.Policy, error) {
	granted, err := callUnder(context.Background(), p.machine, grantStateDir, policy, dir)
	if err != nil {
		return policy, err
	}
	return granted.guardedBy(guard{machine: p.machine}), nil
}

// guard is that of the far end. In a deferred policy it also says whose that is.
type guard struct {
	machine  *machine
	deferred bool
	agent    *agent.Agent
}

func (g guard) Forbids(policy sandbox.Policy, path string) bool {
	forbids, err := callUnder(context.Background(), g.machine, guardForbids, policy, path)
	return forbids || err != nil
}

// watching is the two replies of a watch: as it begins, and as it ends.
type watching struct {
	Handle                handle
	Seals, Shared, Undone []string
}

// watch ends at the far end when its connection does.
type watch struct {
	watching
	exchange *exchange // It is nil if the watch could not begin.
	once     *sync.Once
}

func (g guard) Watch(policy sandbox.Policy) sandbox.Watch {
	a, in := pack(policy, none(false))
	x, began, err := guardWatch.open(context.Background(), g.machine, a, in)
	if err != nil {
		return watch{} // Nor can the command be sent.
	}
	return watch{began, x, new(sync.Once)}
}

func (w watch) Seals() []string { return w.watching.Seals }

func (w watch) Shared() []string { return w.watching.Shared }

func (w watch) Sealed() {
	if w.exchange != nil {
		watchSealed.notify(w.exchange.conn, w.Handle)
	}
}

func (w watch) End() []string {
	var ended watching
	if w.exchange != nil {
		w.once.Do(func() { _ = w.exchange.finish(&ended) }) // A far end that is lost undoes the same, unheard.
	}
	return ended.Undone
}

func servePolicies(s *server) {
	s.guard = sync.OnceValue(func() sandbox.Guard { return s.world.Load().Policies.Resolve(nil).Guard })
	resolvePolicy.serve(s, func(r *request, _ none) (plainPolicy, error) { return plain(r.Policies.Resolve(r.agent)), nil })
	serveUnder(s, grantStateDir, func(r *request, policy sandbox.Policy, dir string) (plainPolicy, error) {
		granter, ok := r.Policies.(sandbox.StateDirs)
		if !ok {
			return plainPolicy{}, world.Incomplete.Errorf("this workspace cannot open a directory to a program")
		}
		policy, err := granter.GrantStateDir(policy, dir)
		return plain(policy), err
	})
	serveUnder(s, guardForbids, func(_ *request, policy sandbox.Policy, path string) (bool, error) {
		return s.guard().Forbids(policy, path), nil
	})
	serveUnder(s, guardWatch, func(r *request, policy sandbox.Policy, _ none) (watching, error) {
		w := policy.Watch()
		h, drop := s.keep(w)
		defer drop()
		r.reply(watching{Handle: h, Seals: w.Seals(), Shared: w.Shared()})
		<-r.Done()
		return watching{Undone: w.End()}, nil
	})
	watchSealed.serve(s, func(r *request, h handle) (none, error) {
		w, err := kept[sandbox.Watch](r, h)
		if err == nil {
			w.Sealed()
		}
		return false, err
	})
}
