// Package rules remembers approvals, for a session or for a project.
package rules

import (
	"context"
	"path/filepath"
	"slices"
	"strings"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/host/launch"
	"github.com/dsh-go/dsh/ctxsvc/person/approval"
	"github.com/dsh-go/dsh/ctxsvc/workspace/fs"
	"github.com/dsh-go/dsh/ctxsvc/workspace/sandbox"
	"github.com/dsh-go/dsh/ctxsvc/workspace/world"
	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/plugin"
)

// Key is the service, which is also [approval.MemoryKey].
const Key = cordis.Key[*Service](approval.MemoryKey)

// Service keeps rules, and matches actions against them.
type Service struct {
	c        *cordis.Context
	home     string
	policies sandbox.Policies
}

// Plugin provides [Key].
func Plugin() plugin.Definition {
	return plugin.Simple("approval-rules", func(c *cordis.Context) error {
		return Key.Provide(c, &Service{c, launch.Key.Use(c).Home, sandbox.PolicyKey.Use(c)})
	}, launch.Key, sandbox.PolicyKey)
}

// Recall implements [approval.Memory].
func (s *Service) Recall(ctx context.Context, a *agent.Agent, action approval.Action) (allowing, offer *approval.Rule) {
	here := world.Of(s.c, a)
	// A rule's directory means something else on another machine.
	if action.Path == "" || here.Files == nil || here.Files != world.Of(s.c, nil).Files {
		return nil, nil
	}
	kept, err := s.List(a)
	if err != nil {
		s.c.Logger().Warn("cannot read the project's approval rules", "error", err)
	}
	policy := s.policies.Resolve(a)
	covers := func(rule approval.Rule) bool {
		return allows(rule, policy, action) && (!rule.Prefix || !linksOut(ctx, here.Files, action))
	}
	for _, rule := range kept {
		if covers(rule) {
			return &rule, nil
		}
	}
	rule, ok := propose(ctx, here, policy, action)
	rule.From, rule.Mode = string(policy.Mode), action.Mode
	if !ok || !covers(rule) {
		return nil, nil
	}
	return nil, &rule
}

func allows(rule approval.Rule, policy sandbox.Policy, action approval.Action) bool {
	switch {
	case sandbox.Mode(action.Mode).WiderThan(sandbox.Mode(rule.Mode)), sandbox.Mode(rule.From).WiderThan(policy.Mode):
		return false
	case action.Command != "":
		// Another directory may hold another repository or makefile, and so run something else.
		return action.Path == rule.Directory && allowsCommand(rule, action.Command)
	case rule.Command != "" || !filepath.IsAbs(rule.Directory) || policy.Invalid != nil:
		return false
	}
	// The directory is opened as a workspace is, so credentials, hooks and dsh's own files stay guarded.
	policy.Mode, policy.Writable = sandbox.WorkspaceWrite, append(slices.Clip(policy.Writable), rule.Directory)
	policy.Projects = append(slices.Clip(policy.Projects), rule.Directory)
	return sandbox.Within(action.Path, rule.Directory) && policy.CanEdit(action.Path)
}

// linksOut reports whether a link takes one of a command's arguments out of its directory.
func linksOut(ctx context.Context, files fs.FS, action approval.Action) bool {
	return slices.ContainsFunc(split(action.Command)[1:], func(argument string) bool {
		target, err := files.Resolve(ctx, action.Path, argument)
		return err == nil && !sandbox.Within(target.Key, action.Path) // What cannot be resolved is no path.
	})
}

func propose(ctx context.Context, w world.World, policy sandbox.Policy, action approval.Action) (approval.Rule, bool) {
	if action.Command != "" {
		rule, ok := commandRule(action.Command)
		rule.Directory = action.Path
		return rule, ok
	}
	dir := filepath.Dir(action.Path)
	if sandbox.Within(dir, policy.Workspace) && !isTooWide(ctx, w.Files, policy.Workspace) {
		dir = policy.Workspace
	}
	return approval.Rule{Directory: dir}, !isTooWide(ctx, w.Files, dir)
}

// isTooWide reports whether a directory holds the user's home, or is one such as ~/.config that many programs obey.
func isTooWide(ctx context.Context, files fs.FS, dir string) bool {
	home, err := files.Resolve(ctx, "/", "~")
	if err != nil {
		return dir == "/"
	}
	// It is often a link into a repository of dotfiles.
	if config, err := files.Resolve(ctx, "/", "~/.config"); err == nil && config.Key == dir {
		return true
	}
	isDotDirectory := filepath.Dir(dir) == home.Key && strings.HasPrefix(filepath.Base(dir), ".")
	return isDotDirectory || sandbox.Within(home.Key, dir)
}
