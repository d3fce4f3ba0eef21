// Package sandboxpolicy decides the sandbox policy of each call, and tells the model of it.
package sandboxpolicy

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/core/prompt"
	"github.com/dsh-go/dsh/ctxsvc/core/session"
	"github.com/dsh-go/dsh/ctxsvc/host/launch"
	"github.com/dsh-go/dsh/ctxsvc/host/settings"
	"github.com/dsh-go/dsh/ctxsvc/workspace/project"
	"github.com/dsh-go/dsh/ctxsvc/workspace/sandbox"
	"github.com/dsh-go/dsh/ctxsvc/workspace/world"
	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/plugin"
)

type config struct {
	Mode          sandbox.Mode `json:"mode,omitzero" enum:"read-only,workspace-write,danger-full-access" doc:"the mode of a session that has none of its own"`
	WorkspaceRoot string       `json:"workspaceRoot,omitzero" doc:"the workspace of a call that has no session; the launch directory by default"`
	Access
}

type service struct {
	redactions sync.Map // It maps a path to its redaction.
	c          *cordis.Context
	config
	settings func(*agent.Agent) (Access, error)
	info     *launch.Info
	roots    sync.Map // roots maps a writable directory, as it was named, to where that first led.

	user func() *userFiles
	// imported maps the stand-in for an agent of another machine, or nil, to its choices.
	imported sync.Map
}

// Plugin provides [sandbox.PolicyKey].
func Plugin() plugin.Definition {
	defaults := config{Mode: sandbox.ReadOnly}
	return plugin.Define("sandbox-policy", defaults, func(c *cordis.Context, config config) error {
		s, prompts := &service{c: c, config: config, info: launch.Key.Use(c)}, prompt.Key.Use(c)
		s.settings = project.Bind(c, "sandbox", settings.Bind(c, "sandbox", config.Access))
		s.user = sync.OnceValue(s.findUserFiles)
		return errors.Join(
			prompts.Context(c, prompt.Section{Name: "sandbox:policy", Order: 110, Compute: s.describe}),
			prompts.Context(c, prompt.Section{Name: "sandbox:network", Order: 111, Compute: s.describeNetwork}),
			prompts.Context(c, prompt.Section{Name: "subagent:delegation", Order: 120, Compute: describeDelegation}),
			agent.Created.On(c, delegate),
			agent.Disposed.On(c, s.forget),
			sandbox.PolicyKey.Provide(c, s),
		)
	}, launch.Key, prompt.Key)
}

func (s *service) Mode(a *agent.Agent) sandbox.Mode {
	if chosen, ok := s.imported.Load(a); ok {
		return chosen.(choices).Mode
	}
	if a != nil {
		if own, ok := sandbox.ModeSet.Last(a.Session()); ok {
			return own.Mode
		}
	}
	return s.config.Mode
}

func (s *service) Resolve(a *agent.Agent) sandbox.Policy {
	policy, v := sandbox.Policy{Mode: s.Mode(a), Workspace: s.workspace(a)}, s.newSurvey()
	access, err := s.access(a)
	if err != nil {
		access, policy.Invalid = Access{}, err
	}
	policy.Temporary = v.unmoved(s.root("/tmp"), s.root(cmp.Or(s.info.Env.Get("TMPDIR"), "/tmp")))
	policy.Projects = v.unmoved(s.projects(policy.Workspace, s.added(a, access))...)
	policy.Writable = v.unmoved(slices.Concat(policy.Projects, policy.Temporary)...)
	policy.Sockets = s.sockets(access.Sockets, policy.Writable)
	policy.NoNetwork = policy.Invalid != nil || access.offline()
	s.guardHome(v)
	s.guardCode(v)
	s.guardConversations(v, a)
	s.hideCredentials(v, &policy, s.rootsOf(access.Readable))
	s.user().protectInstalls(v, &policy)
	policy.Guard = s.user().guard
	policy.Protected = union(v.protected, []string{"/proc", "/sys"})
	policy.Hidden, policy.Readable = union(v.hidden), v.readable
	return policy
}

// workspace never gives a child more room than its parent has.
func (s *service) workspace(a *agent.Agent) string {
	if a == nil {
		return s.root(s.WorkspaceRoot)
	}
	own := s.root(cmp.Or(a.Cwd(), s.WorkspaceRoot))
	if a.Owner() != nil {
		if parent := s.workspace(a.Owner()); !sandbox.Within(own, parent) {
			return parent
		}
	}
	return own
}

func (s *service) root(dir string) string {
	root, ok := s.roots.Load(dir)
	if !ok {
		target, _ := s.newSurvey().follow(dir)
		root, _ = s.roots.LoadOrStore(dir, target)
	}
	return root.(string)
}

// delegate hands a parent's own mode to a child that has yet to run.
func delegate(a *agent.Agent) error {
	if a.Owner() == nil {
		return nil
	}
	parent, ok := sandbox.ModeSet.Last(a.Owner().Session())
	if !ok {
		return nil
	}
	return a.Session().Update(func(tx *session.Tx) error {
		sinceSeed := func(eventType string) bool {
			seqs := tx.Seqs(eventType)
			return len(seqs) > 0 && seqs[len(seqs)-1] >= a.Session().Header().SeedLength
		}
		own, _ := sandbox.ModeSet.LastIn(tx)
		hasRun := sinceSeed(string(session.TurnStart))
		isNarrowed := sinceSeed(string(sandbox.ModeSet)) && !own.Mode.WiderThan(parent.Mode)
		if hasRun || isNarrowed {
			return nil
		}
		_, err := sandbox.ModeSet.Add(tx, sandbox.ModeChange{Mode: parent.Mode, Source: "delegation"})
		return err
	})
}

func (s *service) describe(a *agent.Agent) string {
	switch mode := s.Mode(a); mode {
	case sandbox.FullAccess:
		return "Sandbox mode: danger-full-access. " +
			"Nothing limits which files your tools and commands read or change, so take care outside the workspace."
	case sandbox.WorkspaceWrite:
		var added strings.Builder
		access, _ := s.access(a)
		workspace, dirs := a.Cwd(), access.Writable
		if a.Host() == "" { // Only this machine's links can be followed here.
			workspace, dirs = s.workspace(a), s.added(a, access)
		}
		for _, dir := range dirs {
			fmt.Fprintf(&added, "%q, ", dir)
		}
		if world.Of(s.c, a).Origin != "" { // It works in a worktree.
			workspace = a.Cwd()
		}
		return fmt.Sprintf("Sandbox mode: workspace-write. Your tools and commands can read files anywhere, "+
			"but change them only in the workspace, %q, %sand the temporary directory. "+
			"Credentials such as ~/.ssh, and dsh's stored conversations, are hidden. "+
			"Changing git hooks, git config that runs programs, shell start-up files or dsh's home needs approval.",
			workspace, added.String())
	default:
		return "Sandbox mode: read-only. Your tools and commands can read files anywhere, except credentials " +
			"such as ~/.ssh and dsh's stored conversations, but cannot change any, even temporary ones. " +
			"If the task needs a change, try it all the same: the denial says what you can do next."
	}
}

func describeDelegation(a *agent.Agent) string {
	if a.Owner() == nil {
		return ""
	}
	return "You are a delegated subagent. Your permissions were fixed when you were started and cannot be widened. " +
		"If they keep you from something, do not retry it or work around it: do what you can, " +
		"and report the limitation in your answer."
}
