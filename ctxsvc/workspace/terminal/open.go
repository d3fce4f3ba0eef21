package terminal

import (
	"context"
	"errors"
	"maps"
	"strings"
	"time"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/core/session"
	"github.com/dsh-go/dsh/ctxsvc/workspace/fs"
	"github.com/dsh-go/dsh/ctxsvc/workspace/sandbox"
	"github.com/dsh-go/dsh/ctxsvc/workspace/shell"
	"github.com/dsh-go/dsh/ctxsvc/workspace/subprocess"
	"github.com/dsh-go/dsh/ctxsvc/workspace/world"
	"github.com/dsh-go/dsh/internal/wake"
)

const (
	shellPrompt = "dsh$ "
	// grace is how long the programs on a terminal have to obey a hang-up.
	grace = time.Second
)

// open starts a shell for an agent, under the policy that the agent has now.
func (s *Service) open(ctx context.Context, owner *agent.Agent, name, dir string) (*Session, error) {
	if owner == nil {
		return nil, OwnerNotLive.Errorf("a terminal needs an agent to own it")
	}
	w, err := world.Require(s.c, owner, subprocess.Key)
	if err != nil {
		return nil, err
	}
	t := &Session{
		Name: name, Opened: time.Now(), service: s, owner: owner, policies: w.Policies,
		output: wake.New(), ended: make(chan struct{}), status: Status{Kind: Running},
	}
	// A profile whose commands are not confined says so through its shell.
	if commands, ok := shell.Key.Get(s.c); ok && !commands.Confines() {
		t.policies = nil
	} else if w.Policies == nil {
		return nil, sandbox.Unavailable.Errorf("no terminal was opened, because there is no sandbox policy")
	}
	t.policy = t.currentPolicy()
	spec := s.shellSpec(owner)
	if spec.Dir, err = fs.ExpandHome(w.UserHome, dir); err != nil {
		return nil, err
	}
	spec.Dir = fs.Abs(fs.Cwd(owner, t.policy), spec.Dir)
	if err := t.start(ctx, w, spec); err != nil {
		return nil, err
	}
	if err := t.attach(); err != nil {
		t.Stop("it could not be opened")
		return nil, err
	}
	s.announce(t)
	return t, nil
}

// shellSpec describes a shell that reads none of the user's files and keeps no history.
func (s *Service) shellSpec(owner *agent.Agent) subprocess.Spec {
	env := shell.Unattended()
	maps.DeleteFunc(env, func(name, _ string) bool {
		// Editors and password prompts work here. A pager would only hide output, and an askpass is a window.
		return !strings.HasSuffix(name, "PAGER") && !strings.Contains(name, "ASKPASS")
	})
	maps.Copy(env, map[string]string{
		"TERM": "xterm-256color", "NO_COLOR": "1", "PS1": shellPrompt, "PS2": "> ",
		"HISTFILE": "", "INPUTRC": "/dev/null", "BASH_SILENCE_DEPRECATION_WARNING": "1",
		// Completion would swallow the tabs of a here-document.
		"PROMPT_COMMAND": "bind 'set disable-completion on'; unset PROMPT_COMMAND",
		// Python's newer REPL indents for the typist, which ruins code that is already indented.
		"PYTHON_BASIC_REPL": "1",
	})
	if variables, ok := shell.EnvKey.Get(s.c); ok {
		maps.Copy(env, variables.For(owner))
	}
	return subprocess.Spec{
		Argv: []string{"bash", "--noprofile", "--norc", "+H", "-i"}, Env: env, Grace: grace,
		Terminal: &subprocess.Size{Rows: uint16(s.Rows), Columns: uint16(s.Columns)},
	}
}

func (t *Session) start(ctx context.Context, w world.World, spec subprocess.Spec) (err error) {
	if policy := t.policy; policy.Confined() {
		var caches map[string]string
		if w.Caches != nil {
			policy, caches = w.Caches.Prepare("", policy)
		}
		confinement, watch, err := policy.Confine(w.Sandbox, spec.Argv)
		if err != nil {
			return err
		}
		// Each send has a watch of its own. Between them the guard follows the shell as it does any stray.
		defer func() { t.undone = watch.End() }()
		spec.Argv, spec.Isolation, t.denials = confinement.Argv, confinement.Isolation, confinement.Denials
		maps.Copy(spec.Env, confinement.Env)
		maps.Copy(spec.Env, caches)
	}
	t.conn, err = subprocess.Dial(context.WithoutCancel(ctx), w.Processes, spec)
	if errors.Is(err, subprocess.IsolationFailed) {
		return sandbox.NotRun(t.policy.Mode, err)
	} else if err != nil {
		return err
	}
	t.screen = newScreen(t.service.config, t.conn)
	go t.follow()
	return nil
}

// attach lists the terminal until it is closed, or its owner or the service ends.
func (t *Session) attach() (err error) {
	s := t.service
	if t.scope, err = s.c.NewScope("terminal"); err != nil {
		return ServiceDisposing.Errorf("no terminal was opened, because the service is unloading")
	}
	if err := s.add(t); err != nil {
		t.scope.Dispose()
		return err
	}
	c := t.scope.Context()
	err = errors.Join(
		c.Defer("terminal", func() error {
			t.Stop("it was closed")
			s.remove(t)
			return nil
		}),
		session.Appended.On(c.In(nil), func(logged session.Appending) error {
			if logged.Session == t.owner.Session() && sandbox.ModeSet.Is(logged.Event) {
				t.followPolicy()
			}
			return nil
		}),
		t.owner.Context().Tie(t.scope),
	)
	if err != nil {
		t.scope.Dispose()
		return OwnerNotLive.Errorf("no terminal was opened, because its owner is shutting down")
	}
	t.followPolicy()
	return nil
}

func (t *Session) currentPolicy() sandbox.Policy {
	if t.policies == nil {
		return sandbox.Policy{Mode: sandbox.FullAccess}
	}
	return t.policies.Resolve(t.owner)
}

// followPolicy hangs up a terminal that may do more than its owner now may, since a sandbox
// cannot be narrowed once it runs. It reports whether it did.
func (t *Session) followPolicy() bool {
	now := t.currentPolicy()
	switch {
	case t.policy.Mode.WiderThan(now.Mode):
		t.hangUp("the sandbox mode was narrowed to " + string(now.Mode))
	case t.policy.CanUseNetwork() && !now.CanUseNetwork():
		t.hangUp("the network was taken from the sandbox")
	case now.Confined() && lostAny(t.policy.Projects, now.Projects):
		t.hangUp("a writable directory was taken from the sandbox")
	default:
		return false
	}
	return true
}

func lostAny(before, now []string) bool {
	for _, dir := range before {
		if !sandbox.Within(dir, now...) {
			return true
		}
	}
	return false
}
