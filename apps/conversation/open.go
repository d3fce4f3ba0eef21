package conversation

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/dsh-go/dsh/apps"
	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/core/session"
	"github.com/dsh-go/dsh/ctxsvc/host/launch"
	"github.com/dsh-go/dsh/ctxsvc/workspace/world"
	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/fault"
)

// StartAgent starts a top-level agent in the launch directory, on the default model
// unless spec names another.
func StartAgent(c *cordis.Context, spec agent.Spec) (*agent.Agent, error) {
	agents, agentsErr := apps.Need(c, agent.Key)
	defaults, defaultsErr := apps.Need(c, agent.DefaultsKey)
	info, infoErr := apps.Need(c, launch.Key)
	if err := errors.Join(agentsErr, defaultsErr, infoErr); err != nil {
		return nil, err
	}
	options, err := defaults()
	if err != nil {
		return nil, err
	}
	spec.Header.Cwd = cmp.Or(spec.Header.Cwd, info.Place())
	a, err := agents.Start(c, spec)
	if err == nil && a.Selection().Model == "" { // A resumed session keeps its own.
		a.Select(options)
	}
	return a, err
}

// Mode says what to do about a session that exists, or does not.
type Mode int

// The ways to open a session.
const (
	Resume         Mode = iota // The session must exist.
	Create                     // The session is new, and gets an ID if it has none.
	ResumeOrCreate             // The session is begun unless it exists.
	ResumeLatest               // The session is the latest of the directory.
)

// Target names a session to open.
type Target struct {
	Mode Mode
	ID   string
	// Cwd is the launch directory if it is empty. Otherwise a stored session must
	// have the same.
	Cwd string
	// Model overrides the model that a stored session was on.
	Model agent.Options
	// DefaultModel is like Model, but gives way to a person's choice in that session.
	DefaultModel agent.Options
	// AllowSubagent opens a subagent's session too, away from its parent.
	AllowSubagent bool
}

func (ctl *Controller) findOrStart(target Target) (*agent.Agent, error) {
	if a := Live(ctl.c(), target.ID); a != nil && target.Mode != Create {
		return a, target.checkOrigin(a.Session().Header())
	}
	ctl.c().Settle() // A reload may be replacing the store or the loop.
	spec := agent.Spec{
		Header:  session.Header{ID: target.ID, Cwd: target.Cwd},
		Options: target.Model,
		Setup:   target.applyDefaultModel,
	}
	var err error
	switch target.Mode {
	case Create:
	case ResumeLatest:
		if target.ID, err = ctl.latest(target.Cwd); err != nil {
			return nil, err
		}
		target.Mode, target.Cwd = Resume, ""
		return ctl.findOrStart(target)
	case Resume, ResumeOrCreate:
		if spec.Resume, err = ctl.checkStored(target); err != nil {
			return nil, err
		}
	}
	return StartAgent(ctl.Owner(), spec)
}

func (ctl *Controller) latest(cwd string) (id string, err error) {
	info, err := apps.Need(ctl.c(), launch.Key)
	if err != nil {
		return "", err
	}
	cwd = cmp.Or(cwd, info.Place())
	list, err := ctl.List(cwd, 1)
	if len(list) > 0 && list[0].Header.Plugin != "" { // A person means their own last session.
		list, err = ctl.List(cwd, 0)
		list = slices.DeleteFunc(list, func(s Listed) bool { return s.Header.Plugin != "" })
	}
	if err != nil {
		return "", err
	}
	if len(list) == 0 {
		return "", session.NotFound.Errorf("no session has been run in %s, so there is none to continue", cwd)
	}
	return list[0].Header.ID, nil
}

// checkStored reports whether the store has the session, and fails if it may not be opened.
func (ctl *Controller) checkStored(target Target) (exists bool, err error) {
	if err := session.CheckID(target.ID); err != nil {
		return false, err
	}
	store, err := apps.Need(ctl.c(), session.StoreKey)
	if err != nil {
		return false, err
	}
	stored, err := store.Stat(target.ID)
	if errors.Is(err, session.NotFound) && target.Mode == ResumeOrCreate {
		return false, nil
	} else if err != nil {
		return false, err
	}
	if err := target.checkOrigin(stored.Header); err != nil {
		return true, err
	}
	cwd := target.Cwd
	// Whoever names another machine must not find the work being done on this one.
	if host, _ := launch.SplitPlace(stored.Header.Cwd); cwd == "" && host == "" {
		if info, ok := launch.Key.Get(ctl.c()); ok && info.Remote != "" && info.PermissionOnResume {
			cwd = info.Place()
		}
	}
	return true, checkDirectory(ctl.c(), stored.Header, cwd)
}

func (t Target) applyDefaultModel(a *agent.Agent) error {
	if t.DefaultModel == (agent.Options{}) {
		return nil
	}
	if _, chosen := agent.ModelChosen.Last(a.Session()); !chosen {
		a.Select(t.DefaultModel)
	}
	return nil
}

// checkOrigin keeps a subagent from running without the limits that its parent set.
func (t Target) checkOrigin(header session.Header) error {
	if header.Origin == session.OriginSubagent && !t.AllowSubagent {
		return fault.Code("SUBAGENT_SESSION").Errorf(
			"session %s is a subagent's, and only its parent can carry it on", header.ID)
	}
	return nil
}

func checkDirectory(c *cordis.Context, stored session.Header, cwd string) error {
	if cwd == "" {
		return nil
	}
	storedHost, storedDir := launch.SplitPlace(stored.Cwd)
	host, dir := launch.SplitPlace(cwd)
	if host != storedHost || !world.At(c, cwd).SameDir(context.Background(), storedDir, dir) {
		return fmt.Errorf("session %s works in %s, not in %s", stored.ID, stored.Cwd, cwd)
	}
	return nil
}

// Live returns a session's agent if it can take input, or else nil. One that is being
// disposed is waited for, so that its session can be opened again.
func Live(c *cordis.Context, id string) *agent.Agent {
	agents, ok := agent.Key.Get(c)
	if !ok {
		return nil
	}
	a := agents.Get(id)
	if a != nil && isClosing(a) {
		a.Dispose()
		return nil
	}
	return a
}

func isClosing(a *agent.Agent) (closing bool) {
	a.Session().View(func(tx *session.Tx) { closing = a.Closing(tx) })
	return closing
}
