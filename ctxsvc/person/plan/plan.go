// Package plan is plan mode, in which an agent is told to study and propose before
// it changes anything. The mode is advice in the prompt: the sandbox is what enforces.
package plan

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/core/agent/peragent"
	"github.com/dsh-go/dsh/ctxsvc/core/commands"
	"github.com/dsh-go/dsh/ctxsvc/core/llm"
	"github.com/dsh-go/dsh/ctxsvc/core/prompt"
	"github.com/dsh-go/dsh/ctxsvc/core/session"
	"github.com/dsh-go/dsh/ctxsvc/core/tools"
	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/plugin"
	"github.com/dsh-go/dsh/runtime/schema"
)

// Key is the service.
const Key cordis.Key[*Service] = "planMode"

// ModeSet logs a switch. A session without one is not in plan mode.
const ModeSet session.Type[Mode] = "plan/mode"

// Mode says whether a session is in plan mode.
type Mode struct {
	Active bool `json:"active"`
}

// Outcome is what [Service.Set] did.
type Outcome string

// The outcomes.
const (
	Committed Outcome = "committed"
	Queued    Outcome = "queued"    // for the next step
	Cancelled Outcome = "cancelled" // it undid a queued switch
	Noop      Outcome = "noop"
)

const name = "plan-mode"

const defaultSection = "You are in plan mode, until exit_plan_mode succeeds or the user turns it off. " +
	"A request to build or fix something means: plan it.\n\n" +
	"Find out what is there first. Read, search and run commands that change nothing. " +
	"Do not write or edit files, install anything or commit, though the tools for that are still listed. " +
	"Ask the user only about choices that are theirs and that the code cannot settle.\n\n" +
	"Then call exit_plan_mode, on its own, with a plan that someone else could carry out: " +
	"the goal, the changes by file, the risks, and how to verify the result. " +
	"Agreement in conversation is not approval. If the plan is sent back, revise it and submit it whole again."

const unreviewed = "Nobody can approve a plan here, so there is no exit_plan_mode: give the plan as your answer."

type config struct {
	Section string `json:"section" doc:"what the system prompt says while plan mode is on"`
}

func (c config) Validate() error {
	if strings.TrimSpace(c.Section) == "" {
		return schema.Violations{{Path: schema.Path{"section"}, Problem: "must not be blank"}}
	}
	return nil
}

// Service switches plan mode.
type Service struct {
	c      *cordis.Context
	queued peragent.State[queued] // locked only inside the session's lock
}

// queued is a switch to the mode that the log does not have.
type queued struct{ waiting, approved bool }

// Plugin provides [Key], the prompt section, /plan and exit_plan_mode.
func Plugin() plugin.Definition {
	return plugin.Define(name, config{defaultSection}, func(c *cordis.Context, config config) error {
		s := &Service{c: c}
		section := prompt.Section{Name: "plan:policy", Order: 50, Compute: func(a *agent.Agent) string {
			switch _, next := s.Get(a); {
			case !next:
				return ""
			case s.hasReviewer(a):
				return config.Section
			}
			return config.Section + "\n\n" + unreviewed
		}}
		return errors.Join(
			s.queued.Attach(c),
			peragent.Amend(c, s.enter),
			prompt.Key.Use(c).Section(c, section),
			tools.Key.Use(c).Register(c, s.exitTool()),
			commands.Key.Use(c).Register(c, s.command()),
			Key.Provide(c, s),
		)
	}, prompt.Key, tools.Key, commands.Key)
}

// Get returns whether an agent is in plan mode, and whether its next step will be.
func (s *Service) Get(a *agent.Agent) (active, next bool) {
	a.Session().View(func(tx *session.Tx) {
		q, unlock := s.queued.Lock(a)
		defer unlock()
		active = logged(tx)
		next = active != q.waiting
	})
	return active, next
}

func logged(tx *session.Tx) bool {
	mode, _ := ModeSet.LastIn(tx)
	return mode.Active
}

// Set switches an agent's mode: at once if it is idle, and otherwise for its next step.
func (s *Service) Set(a *agent.Agent, active bool) (Outcome, error) { return s.set(a, active, false) }

func (s *Service) set(a *agent.Agent, active, approved bool) (outcome Outcome, err error) {
	err = a.Session().Update(func(tx *session.Tx) (err error) {
		q, unlock := s.queued.Lock(a)
		defer unlock()
		switch differs := active != logged(tx); {
		case differs == q.waiting:
			outcome = Noop
		case !differs:
			outcome, *q = Cancelled, queued{}
		case a.StatusIn(tx) == agent.Running:
			outcome, *q = Queued, queued{waiting: true, approved: approved}
		default:
			outcome = Committed
			_, err = ModeSet.Add(tx, Mode{active})
		}
		return err
	})
	return outcome, err
}

// enter logs a queued switch along with the step, and tells the model of one that a person made.
func (s *Service) enter(_ context.Context, step agent.Step, entry *agent.Entry) {
	a := step.Agent
	var pending queued
	var next, mustTell bool
	a.Session().View(func(tx *session.Tx) {
		q, unlock := s.queued.Lock(a)
		defer unlock()
		pending = *q
		next = logged(tx) != q.waiting
		shown, asked := lastShown(tx)
		mustTell = asked && shown != next && !q.approved
	})
	if mustTell {
		notice := "The user has turned plan mode off. You may make changes."
		if next {
			notice = "The user has turned plan mode on. Change nothing until a plan is approved."
		}
		source := llm.Source{Kind: llm.FromPlugin, Plugin: name, Form: "notice"}
		entry.Messages = append(entry.Messages, llm.NewText(source, notice))
	}
	if admit := entry.Admit; pending.waiting {
		entry.Admit = func(tx *session.Tx, messages []*llm.Message) bool {
			if admit != nil && !admit(tx, messages) {
				return false
			}
			q, unlock := s.queued.Lock(a)
			defer unlock()
			*q = queued{waiting: !q.waiting} // If it was cancelled meanwhile, the next step switches back.
			_, err := ModeSet.Add(tx, Mode{next})
			return err == nil
		}
	}
}

// lastShown returns the mode of the latest step, if there has been one.
func lastShown(tx *session.Tx) (active, asked bool) {
	steps, switches := tx.Seqs(string(session.StepStart)), tx.Seqs(string(ModeSet))
	if len(steps) == 0 {
		return false, false
	}
	if before, _ := slices.BinarySearch(switches, steps[len(steps)-1]); before > 0 {
		mode, _ := ModeSet.Read(tx.Events()[switches[before-1]])
		active = mode.Active
	}
	return active, true
}
