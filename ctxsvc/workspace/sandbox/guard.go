package sandbox

import (
	"errors"
	"maps"
	"slices"
)

// Guard looks after the files in writable directories that make git or a shell run code
// later, outside the sandbox. No back end can forbid all such writes, so it undoes them.
type Guard interface {
	// Forbids reports whether a canonical path is such a file.
	Forbids(policy Policy, path string) bool
	// Watch is called before something runs under a policy that lets it write.
	Watch(policy Policy) Watch
}

// Watch lasts as long as one command.
type Watch interface {
	// Seals lists paths that a back end should make read-only, if that freezes nothing.
	Seals() []string
	// Shared lists directories that must not be written, since they have hard links to files elsewhere.
	Shared() []string
	// Sealed says that the back end has, so that a change to them is the user's own.
	Sealed()
	// End undoes what the command must not have done, and says what that was.
	End() (undone []string)
}

// Watch begins to guard a command, or any other write. The caller must end it.
func (p Policy) Watch() Watch {
	if p.Guard == nil || p.Mode == ReadOnly {
		return unwatched{}
	}
	return p.Guard.Watch(p)
}

// CanEdit reports whether a file tool may change a canonical path.
func (p Policy) CanEdit(path string) bool {
	return p.CanWrite(path) && (!p.Confined() || p.Guard == nil || !p.Guard.Forbids(p, path))
}

type unwatched struct{}

func (unwatched) Seals() []string  { return nil }
func (unwatched) Shared() []string { return nil }
func (unwatched) Sealed()          {}
func (unwatched) End() []string    { return nil }

// Confine is [Service.Confine] under a watch, which the caller must end unless it fails.
// A nil service is that of a world without a sandbox.
func (p Policy) Confine(service Service, argv []string) (Confinement, Watch, error) {
	if service == nil {
		return Confinement{}, nil, NotRun(p.Mode, errors.New("this workspace has none"))
	}
	if p.Invalid != nil {
		return Confinement{}, nil, NotRun(p.Mode, p.Invalid)
	}
	watch := p.Watch()
	p.Sealed, p.Protected = watch.Seals(), slices.Concat(p.Protected, watch.Shared())
	confinement, err := service.Confine(argv, p)
	if err != nil {
		watch.End()
		return confinement, nil, err
	}
	if confinement.Seals {
		watch.Sealed()
	} else if len(p.Substitutes) > 0 {
		env := map[string]string{}
		for _, substitute := range p.Substitutes {
			if substitute.Variable != "" {
				env[substitute.Variable] = substitute.Value
			}
		}
		maps.Copy(env, confinement.Env)
		confinement.Env = env
	}
	return confinement, watch, nil
}
