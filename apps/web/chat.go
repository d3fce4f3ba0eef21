package web

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/dsh-go/dsh/apps"
	"github.com/dsh-go/dsh/apps/conversation"
	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/core/commands"
	"github.com/dsh-go/dsh/ctxsvc/core/llm"
	"github.com/dsh-go/dsh/ctxsvc/core/session"
	"github.com/dsh-go/dsh/ctxsvc/core/title"
	"github.com/dsh-go/dsh/ctxsvc/workspace/fs"
	"github.com/dsh-go/dsh/ctxsvc/workspace/presets"
	"github.com/dsh-go/dsh/ctxsvc/workspace/world"
)

// ref names a session.
type ref struct {
	Session string `json:"session"`
}

// choice is what the pickers hold.
type choice struct {
	Provider string `json:"provider"`
	Model    string `json:"model"`
	Effort   string `json:"effort"`
	Preset   string `json:"preset"`
}

func (c *choice) setModel(config llm.Config) {
	c.Provider, c.Model, c.Effort = config.Provider, config.Model, config.ReasoningEffort
}

type choosing struct {
	ref
	choice
}

// choose applies the parts of a choice that are not empty.
func (s *server) choose(_ context.Context, in choosing) (none, error) {
	return none{}, s.with(in.Session, func(a *agent.Agent) error { return s.apply(a, in.choice) })
}

func (s *server) apply(a *agent.Agent, c choice) error {
	if c.Model != "" || c.Effort != "" {
		models, err := apps.Need(s.c(), llm.Key)
		if err == nil {
			_, err = a.Choose(models, agent.Options{Provider: c.Provider, Model: c.Model, ReasoningEffort: c.Effort})
		}
		if err != nil {
			return err
		}
	}
	if c.Preset == "" {
		return nil
	}
	service, err := apps.Need(s.c(), presets.Key)
	if err != nil {
		return err
	}
	return service.Select(a, c.Preset)
}

type creating struct {
	choice
	Cwd string `json:"cwd"`
}

func (s *server) create(ctx context.Context, in creating) (ref, error) {
	cwd, err := s.workspace(ctx, in.Cwd)
	if err != nil {
		return ref{}, err
	}
	spec := agent.Spec{Header: session.Header{ID: session.NewID(), Cwd: cwd}}
	return ref{spec.Header.ID}, s.withSpec(spec, func(a *agent.Agent) error { return s.apply(a, in.choice) })
}

func (s *server) workspace(ctx context.Context, dir string) (string, error) {
	here := world.Of(s.c(), nil)
	dir, err := fs.ExpandHome(here.UserHome, strings.TrimSpace(dir))
	if err != nil {
		return "", err
	}
	dir = fs.Abs(here.Cwd, dir)
	if !here.CanWorkIn(ctx, dir) {
		return "", fmt.Errorf("the workspace %s is not a directory", dir)
	}
	return filepath.Clean(dir), nil
}

type sending struct {
	ref
	Text  string `json:"text"`
	Steer bool   `json:"steer"`
}

// send returns when a message is stored, or a command has ended.
func (s *server) send(ctx context.Context, in sending) (none, error) {
	if strings.TrimSpace(in.Text) == "" {
		return none{}, errors.New("the message is empty")
	}
	return none{}, s.with(in.Session, func(a *agent.Agent) (err error) {
		if _, _, isCommand := commands.Parse(in.Text); isCommand {
			err = s.agents.runCommand(ctx, a, in.Text)
		} else if in.Steer {
			err = a.Steer(llm.NewText(llm.Source{Kind: llm.FromUser}, in.Text))
		} else {
			_, err = conversation.Submit(ctx, a, in.Text)
		}
		return cmp.Or(err, a.Session().Flush())
	})
}

// stop keeps what is queued, which the person typed and may still want.
func (s *server) stop(_ context.Context, in ref) (none, error) {
	for _, cancel := range s.agents.get(in.Session).commands {
		(*cancel)()
	}
	if a := s.agent(in.Session); a != nil {
		conversation.Halt(a, true)
	}
	return none{}, nil
}

type unqueuing struct {
	ref
	ID    string `json:"id"`
	Steer bool   `json:"steer"` // deliver it at the next step, rather than drop it
}

func (s *server) unqueue(_ context.Context, in unqueuing) (none, error) {
	return none{}, s.with(in.Session, func(a *agent.Agent) error {
		return a.Session().Update(func(tx *session.Tx) error {
			inbox := a.Inbox(tx)
			for queue, messages := range map[agent.Queue][]*llm.Message{agent.NextTurn: inbox.NextTurn, agent.NextStep: inbox.NextStep} {
				at := slices.IndexFunc(messages, func(m *llm.Message) bool { return m.ID == in.ID })
				if at < 0 {
					continue
				}
				if err := a.Splice(tx, queue, at, 1); err != nil || !in.Steer {
					return err
				}
				return a.Send(tx, agent.NextStep, messages[at], true)
			}
			return errors.New("the agent has already taken that message")
		})
	})
}

type renaming struct {
	ref
	Title string `json:"title"`
}

func (s *server) rename(_ context.Context, in renaming) (none, error) {
	titles, err := apps.Need(s.c(), title.Key)
	if err != nil {
		return none{}, err
	}
	return none{}, s.with(in.Session, func(a *agent.Agent) error {
		return cmp.Or(titles.Rename(a.Session(), in.Title), a.Session().Flush())
	})
}

type forking struct {
	ref
	Seq int `json:"seq"` // of the last event to copy
}

func (s *server) fork(_ context.Context, in forking) (ref, error) {
	sessions, err := apps.Need(s.c(), session.Key)
	if err != nil {
		return ref{}, err
	}
	defer s.overviewChanged()
	fork, err := sessions.Fork(in.Session, session.ForkOptions{Boundary: &in.Seq})
	return ref{fork.Header.ID}, err
}
