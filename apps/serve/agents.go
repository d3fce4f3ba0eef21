package serve

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/dsh-go/dsh/apps"
	"github.com/dsh-go/dsh/ctxsvc/agent"
	"github.com/dsh-go/dsh/ctxsvc/jobs"
	"github.com/dsh-go/dsh/ctxsvc/session"
	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/fault"
)

// CheckCwd refuses a working directory that a client should not have sent.
func CheckCwd(cwd string) error {
	if info, err := os.Stat(cwd); !filepath.IsAbs(cwd) || err != nil || !info.IsDir() {
		return fmt.Errorf("cwd must be the absolute path of a directory, and %.200q is not", cwd)
	}
	return nil
}

// Open starts an agent on the session that spec names, carrying it on if it is stored.
func Open(c *cordis.Context, spec agent.Spec) (*agent.Agent, error) {
	c.Settle() // a reload may be under way
	store, err := apps.Need(c, session.StoreKey)
	if err = errors.Join(err, session.CheckID(spec.Header.ID)); err != nil {
		return nil, err
	}
	stored, err := store.Stat(spec.Header.ID)
	if spec.Resume = err == nil; spec.Resume {
		err = checkResumable(stored.Header, spec.Header.Cwd)
	}
	if err != nil && !errors.Is(err, session.NotFound) {
		return nil, err
	}
	return apps.StartAgent(c, spec)
}

func checkResumable(stored session.Header, cwd string) error {
	if stored.Origin == session.OriginSubagent {
		return fmt.Errorf("session %s is a subagent's, and only its parent can carry it on", stored.ID)
	}
	was, _ := os.Stat(stored.Cwd)
	if now, _ := os.Stat(cwd); !os.SameFile(was, now) {
		return fmt.Errorf("session %s works in %s, not in %s", stored.ID, stored.Cwd, cwd)
	}
	return nil
}

// Live reports whether there is an agent that can take input. One that a reload
// has begun to dispose is waited for, so that its session can be opened again.
func Live(a *agent.Agent) (live bool) {
	if a == nil {
		return false
	}
	if a.Session().View(func(tx *session.Tx) { live = !a.Closing(tx) }); !live {
		a.Dispose()
	}
	return live
}

// haltLimit outlasts the grace periods of a child in another process.
const haltLimit = 15 * time.Second

// Halt stops an agent's turn, goal rounds, background subagents and runs, and returns
// when they have stopped. The subagents' notices wait for the next prompt instead
// of waking the agent. Background commands go on.
func Halt(a *agent.Agent, keepInbox bool) {
	ctx, cancel := context.WithTimeout(context.Background(), haltLimit)
	defer cancel()
	byUser := session.Cause{Kind: agent.ByUser}
	for ; ctx.Err() == nil; keepInbox = true {
		a.Cancel(byUser, keepInbox)
		if a.WhenIdle(ctx) != nil || !Live(a) {
			return
		}
		err := a.Maintain(ctx, func(context.Context) error {
			stopChildren(ctx, a)
			a.Cancel(byUser, true)
			return nil
		})
		if err == nil { // otherwise a notice woke it first
			return
		}
	}
}

func stopChildren(ctx context.Context, a *agent.Agent) {
	changed := make(chan struct{}, 1)
	watching, err := a.Context().Effect("halting", func(c *cordis.Context) error {
		return agent.OwedChanged.On(c, func(*agent.Agent) error {
			select {
			case changed <- struct{}{}:
			default:
			}
			return nil
		})
	})
	if err != nil {
		return // it is being disposed, and its children with it
	}
	defer watching.Dispose()
	if service, ok := jobs.Key.Get(a.Context()); ok {
		for _, job := range service.List(a) {
			if job.Kind != "bash" {
				_, _ = service.Kill(a, job.ID, "the user cancelled") // it may have ended
			}
		}
	}
	if agents, ok := agent.Key.Get(a.Context()); ok {
		for _, child := range agents.All() {
			if child.Owner() == a {
				go child.Dispose()
			}
		}
	}
	for owed := 1; ctx.Err() == nil; {
		if a.Session().View(func(tx *session.Tx) { owed = a.Owed(tx)[agent.OwedChild] }); owed == 0 {
			return
		}
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
}

// Explain words an error for a client, starting with its code if it has one.
func Explain(err error) string {
	if code := fault.CodeOf(err); code != fault.Unknown {
		return fmt.Sprintf("%s: %s", code, err)
	}
	return err.Error()
}
