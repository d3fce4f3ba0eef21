package cluster

import (
	"context"
	"errors"
	"os"
	"path/filepath"

	"github.com/dsh-go/dsh/apps"
	"github.com/dsh-go/dsh/apps/conversation"
	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/core/session"
	"github.com/dsh-go/dsh/ctxsvc/longwork/subagent"
	"github.com/dsh-go/dsh/ctxsvc/workspace/sandbox"
	"github.com/dsh-go/dsh/ctxsvc/workspace/worktree"
	"github.com/dsh-go/dsh/ctxsvc/workspace/world"
)

// finished is a child that has run on this worker.
type finished struct {
	result subagent.Result
	parent string   // This and what follows are sessions in the worker's store.
	family []string // This has the child, and then its descendants, each after its parent.
}

// work runs the child, under an agent that stands for its parent and takes no turn.
func (at *attempt) work(ctx context.Context, request subagent.Request) (done finished, err error) {
	var dir string
	if at.mirror != nil {
		dir = filepath.Join(at.mirror.top, at.task.Files.Below)
		err = os.MkdirAll(dir, 0o700)
	} else if dir, err = os.MkdirTemp("", "dsh-child-"); err == nil {
		defer os.RemoveAll(dir)
	}
	if err != nil {
		return done, err
	}
	header := session.Header{Cwd: dir, Origin: session.OriginToolCall, DelegationDepth: max(0, at.task.Depth)}
	parent, err := conversation.StartAgent(at.c, agent.Spec{Header: header, Options: at.task.Model})
	if err != nil {
		return done, err
	}
	defer parent.Dispose()
	at.attempts.Store(parent, at)
	defer at.attempts.Delete(parent)
	if err := at.narrow(parent); err != nil {
		return done, err
	}
	request.Isolation, request.Tree = "", nil
	if at.mirror == nil {
		return at.delegate(ctx, parent, request)
	}
	return at.inWorktree(ctx, parent, request)
}

// narrow takes from an agent, which has the worker's own rights, those that the real parent lacks.
func (at *attempt) narrow(parent *agent.Agent) error {
	w, err := world.Require(at.c, parent, sandbox.PolicyKey)
	if err != nil {
		return err
	}
	mode := at.task.Mode
	if !mode.WiderThan(sandbox.ReadOnly) { // This covers a mode that is unknown here.
		mode = sandbox.ReadOnly
	}
	if w.Policies.Mode(parent).WiderThan(mode) {
		if err := sandbox.ModeSet.Append(parent.Session(), sandbox.ModeChange{Mode: mode, Source: "delegation"}); err != nil {
			return err
		}
	}
	if !at.task.Offline {
		return nil
	}
	w.Policies = offline{w.Policies}
	return world.Assign(parent.Context(), parent, w)
}

// offline withholds the network.
type offline struct{ sandbox.Policies }

func (o offline) Resolve(a *agent.Agent) sandbox.Policy {
	policy := o.Policies.Resolve(a)
	policy.NoNetwork = true
	return policy
}

// inWorktree runs the child in clean files, and commits what it has changed.
func (at *attempt) inWorktree(ctx context.Context, parent *agent.Agent, request subagent.Request) (finished, error) {
	w, err := world.Require(at.c, parent, worktree.Key, sandbox.PolicyKey)
	if err != nil {
		return finished{}, err
	}
	f, policy := at.task.Files, w.Policies.Resolve(parent)
	if policy.Mode == sandbox.ReadOnly { // This is for dsh's own git. The child's mode is its parent's.
		policy.Mode = sandbox.WorkspaceWrite
	}
	tree, err := w.Worktrees.Open(ctx, policy, worktree.Request{ID: request.ID, Label: request.Label, Base: f.Base})
	if err != nil {
		return finished{}, err
	}
	request.Tree = new(tree)
	if filepath.IsAbs(f.Top) && !sandbox.Within(tree.Root, f.Top) { // A prompt's paths are the coordinator's.
		request.Tree.Original = append([]string{filepath.Clean(f.Top)}, tree.Original...)
	}
	var done finished
	if err = at.mirror.furnish(ctx, tree.Root, f); err == nil {
		done, err = at.delegate(ctx, parent, request)
	}
	ctx = context.WithoutCancel(ctx)
	work, closeErr := w.Worktrees.Close(ctx, policy, tree)
	done.result.Work = work
	if err = errors.Join(err, closeErr); err != nil || work.Branch == "" {
		return done, err
	}
	return done, w.Worktrees.Discard(ctx, policy, work) // The commit stays, since a mirror is never collected.
}

// delegate runs the child to its end.
func (at *attempt) delegate(ctx context.Context, parent *agent.Agent, request subagent.Request) (finished, error) {
	done := finished{parent: parent.ID()}
	subagents, err := apps.Need(at.c, subagent.Key)
	if err != nil {
		return done, err
	}
	provider, err := subagents.Provider(localProvider)
	if err != nil {
		return done, err
	}
	run, err := provider.Start(ctx, parent, request)
	if err != nil { // Another try would be refused too.
		done.result = subagent.Failed(err)
		return done, nil
	}
	done.result, err = run.Wait()
	disposeErr := run.Dispose()
	descendants, listErr := subagents.List(context.WithoutCancel(ctx), run.ID, true)
	done.family = []string{run.ID}
	for _, descendant := range descendants {
		done.family = append(done.family, descendant.ID)
	}
	return done, errors.Join(err, disposeErr, listErr)
}
