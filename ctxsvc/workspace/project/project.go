// Package project reads the files in which a project sets itself up, and holds each
// back until the user has trusted what it says.
//
// A top-level agent reads them as each turn starts, and its children share the result.
// So an agent that edits one changes nothing in that turn, and the next one asks again.
// Until the user answers, the version that they last trusted stays in force.
package project

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/core/session"
	"github.com/dsh-go/dsh/ctxsvc/host/launch"
	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/internal/text"
	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/fault"
	"github.com/dsh-go/dsh/runtime/plugin"
)

// Key is the service.
const Key cordis.Key[*Service] = "project"

// BrokenSetup is the code of a turn that cannot start, since a file of the user's own cannot be read.
const BrokenSetup fault.Code = "BROKEN_SETUP"

// Loaded runs in a top-level agent's scope once its set-up has been read for a turn,
// and before that turn's tools are listed.
const Loaded cordis.Parallel[*agent.Agent] = "project/loaded"

// Noted is something about the set-up that the user should know. The model does not see it.
const Noted session.Type[Note] = "project/note"

// Note is the payload of [Noted].
type Note struct {
	Display wire.Display `json:"display"`
}

// Service knows the kinds of file, and what is in force for each agent.
type Service struct {
	c        *cordis.Context
	home     string
	kinds    cordis.Registry[Kind]
	sessions sync.Map // It maps a top-level agent to its *state.
	lastOwn  sync.Map // It maps the path of a file of the user's own to its last good *File.
}

type state struct {
	inForce atomic.Pointer[Setup]

	loading chan struct{}   // It is a lock that a cancelled turn stops waiting for.
	said    map[string]bool // These have been asked or noted, which happens once in a session.
}

// Plugin provides [Key].
func Plugin() plugin.Definition {
	return plugin.Simple("project", func(c *cordis.Context) error {
		s := &Service{c: c, home: launch.Key.Use(c).Home}
		forget := func(a *agent.Agent) error {
			s.sessions.Delete(a)
			return nil
		}
		return errors.Join(
			s.Register(c, Kind{Path: settingsPath, Parse: s.parseSettings}),
			check[agent.Options](c, modelSection),
			agent.TurnStarting.On(c, s.load),
			agent.Disposed.On(c, forget),
			Loaded.On(c, s.chooseModel),
			Key.Provide(c, s),
		)
	}, launch.Key)
}

// Register adds a kind of file, as an effect of c.
func (s *Service) Register(c *cordis.Context, kind Kind) error {
	return s.kinds.Add(c.In(nil), "project file", kind.Path, kind)
}

// InForce returns the trusted part of the set-up of an agent, which may be nil. It does no I/O.
func (s *Service) InForce(a *agent.Agent) Setup {
	if found, ok := s.sessions.Load(topOf(a)); ok {
		if setup := found.(*state).inForce.Load(); setup != nil {
			return *setup
		}
	}
	return Setup{}
}

func topOf(a *agent.Agent) *agent.Agent {
	for a != nil && a.Owner() != nil {
		a = a.Owner()
	}
	return a
}

func (s *Service) load(ctx context.Context, turn *agent.Turn) error {
	a := topOf(turn.Agent)
	found, _ := s.sessions.LoadOrStore(a, &state{loading: make(chan struct{}, 1), said: map[string]bool{}})
	own := found.(*state)
	// A child reads for a parent that has had no turn, as when a command starts a workflow.
	isInherited := func() bool { return a != turn.Agent && own.inForce.Load() != nil }
	if isInherited() {
		return nil
	}
	select {
	case own.loading <- struct{}{}:
		defer func() { <-own.loading }()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	if isInherited() {
		return nil
	}
	setup := s.Read(ctx, a)
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if err := setup.checkOwn(); err != nil {
		return err
	}
	if err := s.seekTrust(ctx, a, own, setup); err != nil {
		return err
	}
	for _, file := range setup.Files {
		if file.Trusted {
			for _, problem := range file.Problems {
				s.noteOnce(a, own, problem)
			}
		}
		if file.Held != nil {
			s.noteOnce(a, own, file.Path+": what you last trusted stays in force, until you trust the change")
		}
	}
	trusted := setup.Trusted()
	own.inForce.Store(&trusted)
	return Loaded.Run(ctx, a.Context(), a)
}

// Tell shows the user a line in an agent's conversation, and in the log if nobody is watching that.
func (s *Service) Tell(a *agent.Agent, line string) {
	a, line = topOf(a), text.Line(line, 1000)
	err := Noted.Append(a.Session(), Note{wire.Display{Kind: wire.ShowNote, Subject: line}})
	if err != nil || s.asker(a) == nil {
		s.c.Logger().Warn(line)
	}
}

func (s *Service) noteOnce(a *agent.Agent, own *state, line string) {
	if !own.said[line] {
		own.said[line] = true
		s.Tell(a, line)
	}
}

func skipped(setup Setup, files []*File) string {
	var paths []string
	for _, file := range files {
		if file.isEmptied() {
			paths = append(paths, "the removal of what "+file.Path+" set")
		} else {
			paths = append(paths, file.Path)
		}
	}
	command := "dsh trust in " + setup.Root
	if setup.Host != "" {
		command = "dsh --remote " + setup.Place() + " trust"
	}
	return fmt.Sprintf("not trusted, and so skipped: %s. To review and allow, run %s", strings.Join(paths, ", "), command)
}
