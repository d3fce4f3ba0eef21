package subagent

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/core/prompt"
	"github.com/dsh-go/dsh/ctxsvc/workspace/sandbox"
	"github.com/dsh-go/dsh/ctxsvc/workspace/worktree"
	"github.com/dsh-go/dsh/ctxsvc/workspace/world"
	"github.com/dsh-go/dsh/runtime/cordis"
)

// Isolation says how a provider keeps a child from its parent's files.
type Isolation int

// The ways to isolate a child.
const (
	// NoIsolation refuses a request for it.
	NoIsolation Isolation = iota
	// GivenTree starts the child in [Request.Tree], which the service opens and closes.
	GivenTree
	// OwnIsolation leaves it all to the provider, which sets [Result.Work].
	OwnIsolation
)

// worktrees returns the store of an agent's world, and the agent's policy.
func (s *Service) worktrees(a *agent.Agent) (worktree.Store, sandbox.Policy, error) {
	w, err := world.Require(s.c, a, worktree.Key, sandbox.PolicyKey)
	if err != nil {
		return nil, sandbox.Policy{}, err
	}
	return w.Worktrees, w.Policies.Resolve(a), nil
}

// start starts a child, in a worktree if it asks for one. Its result then has its work.
func (s *Service) start(ctx context.Context, provider *Provider, parent *agent.Agent, request Request) (*Run, error) {
	if request.Isolation == "" || provider.Isolation == OwnIsolation {
		return provider.Start(ctx, parent, request)
	}
	store, policy, err := s.worktrees(parent)
	if err != nil {
		return nil, err
	}
	if policy.Mode == sandbox.ReadOnly { // It can change nothing, so it needs no copy.
		return provider.Start(ctx, parent, request)
	}
	tree, err := store.Open(ctx, policy, worktree.Request{ID: request.ID, Label: request.Label})
	if err != nil {
		return nil, err
	}
	closeTree := func() (worktree.Work, error) { return store.Close(context.WithoutCancel(ctx), policy, tree) }
	request.Tree = &tree
	inner, err := provider.Start(ctx, parent, request)
	if err != nil {
		_, closeErr := closeTree()
		return nil, errors.Join(err, closeErr)
	}
	run := &Run{ID: inner.ID, Agent: inner.Agent, Dispose: sync.OnceValue(inner.Dispose)}
	run.Wait = func() (Result, error) {
		result, err := inner.Wait()
		_ = run.Dispose() // Its jobs must have stopped writing. Whoever started it gets this error.
		work, closeErr := closeTree()
		if closeErr != nil {
			failed := Failed(closeErr)
			result.StopReason, result.Cause = failed.StopReason, failed.Cause
		}
		result.Work = work
		return result, err
	}
	return run, nil
}

// enter moves a child's world into a worktree, and tells it so. c must inject systemPrompt.
func enter(c *cordis.Context, child, parent *agent.Agent, tree worktree.Tree) error {
	w := world.Of(c, parent).In(tree.Copy, parent)
	note := fmt.Sprintf("You work in %q, a private copy of %q with its uncommitted work. "+
		"Where your task names a path in the original, use the same path in the copy. "+
		"Leave your changes in the files: they are taken from there when you finish, except those to ignored files.",
		tree.Root, tree.Original[0])
	if len(tree.Omitted) > 0 {
		note += " These ignored paths were too large to copy: " + someOf(tree.Omitted) + "."
	}
	section := prompt.Section{Name: "subagent:worktree", Order: 121, Text: note}
	return errors.Join(world.Assign(child.Context(), child, w), prompt.Key.Use(c).Context(child.Context(), section))
}

// someOf lists the first few paths.
func someOf(paths []string) string {
	const few = 10
	if len(paths) <= few {
		return strings.Join(paths, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(paths[:few], ", "), len(paths)-few)
}
