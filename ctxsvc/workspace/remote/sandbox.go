package remote

import (
	"context"

	"github.com/dsh-go/dsh/ctxsvc/workspace/sandbox"
	"github.com/dsh-go/dsh/ctxsvc/workspace/world"
)

// These serve a plugin that confines a program itself. A shell command crosses whole.
const (
	confine       method[under[[]string], sandbox.Confinement] = "sandbox.confine"
	prepareCaches method[under[string], prepared]              = "caches.prepare"
)

type confiner struct{ machine *machine }

func carrySandbox() carried {
	return carried{
		name:  "sandbox",
		has:   func(w world.World) bool { return w.Sandbox != nil },
		proxy: func(m *machine, w *world.World) { w.Sandbox = confiner{m} },
		serve: func(s *server) {
			serveUnder(s, confine, func(r *request, policy sandbox.Policy, argv []string) (sandbox.Confinement, error) {
				return r.Sandbox.Confine(argv, policy)
			})
		},
	}
}

func (c confiner) Confine(argv []string, policy sandbox.Policy) (sandbox.Confinement, error) {
	return callUnder(context.Background(), c.machine, confine, policy, argv)
}

type caches struct{ machine *machine }

type prepared struct {
	Policy plainPolicy
	Env    map[string]string
}

func carryCaches() carried {
	return carried{
		name:  "caches",
		has:   func(w world.World) bool { return w.Caches != nil },
		proxy: func(m *machine, w *world.World) { w.Caches = caches{m} },
		serve: func(s *server) {
			serveUnder(s, prepareCaches, func(r *request, policy sandbox.Policy, command string) (prepared, error) {
				policy, env := r.Caches.Prepare(command, policy)
				return prepared{plain(policy), env}, nil
			})
		},
	}
}

func (c caches) Prepare(command string, policy sandbox.Policy) (sandbox.Policy, map[string]string) {
	out, err := callUnder(context.Background(), c.machine, prepareCaches, policy, command)
	if err != nil {
		return policy, nil // The command that follows says what is wrong.
	}
	return out.Policy.guardedBy(guard{machine: c.machine}), out.Env
}
