// Package title names sessions: at once from their first message, and then, where a
// front end stays up long enough, in a model's words.
package title

import (
	"context"
	"errors"
	"strings"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/core/commands"
	"github.com/dsh-go/dsh/ctxsvc/core/llm"
	"github.com/dsh-go/dsh/ctxsvc/core/session"
	"github.com/dsh-go/dsh/internal/text"
	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/plugin"
)

// Key is the service.
const Key cordis.Key[Service] = "sessionTitle"

// Logged gives a session its title. The last one counts.
const Logged session.Type[Title] = "session/title"

// Title is a session's name.
type Title struct {
	Title  string `json:"title"`
	Source Source `json:"source"`
}

// Source is who chose a title.
type Source struct {
	Kind string `json:"kind"`
}

// The kinds of [Source].
const (
	FromMessage = "fallback"
	FromModel   = "provider"
	FromUser    = "user"
)

// named announces a session's first title.
const named cordis.Emit[naming] = "session/named"

type naming struct {
	agent   *agent.Agent
	request string // The person asked for this.
}

// Service names sessions. It is also the row's config.
type Service struct {
	FallbackMaxWords int `json:"fallbackMaxWords,omitzero" min:"1" doc:"how many words of the first message make the first title"`
	FallbackMaxBytes int `json:"fallbackMaxBytes,omitzero" min:"4" doc:"the length of the first title"`
	MaxTitleBytes    int `json:"maxTitleBytes,omitzero" min:"4" doc:"the length of any title"`
}

// Plugin provides [Key], and titles each top-level session as its first step begins.
func Plugin() plugin.Definition {
	defaults := Service{FallbackMaxWords: 5, FallbackMaxBytes: 40, MaxTitleBytes: 80}
	return plugin.Define("session-title", defaults, func(c *cordis.Context, s Service) error {
		return errors.Join(Key.Provide(c, s), agent.PreStep.On(c, s.beforeStep))
	})
}

// Rename gives a session the title that a person chose.
func (s Service) Rename(log *session.Session, title string) error {
	if title = s.tidy(title); title == "" {
		return errors.New("a title cannot be empty")
	}
	return Logged.Append(log, Title{title, Source{FromUser}})
}

func (s Service) beforeStep(ctx context.Context, step agent.Step, next cordis.Next[agent.Entry]) (agent.Entry, error) {
	log := step.Agent.Session()
	if log.Header().Origin == session.OriginSubagent {
		return next(ctx)
	}
	err := log.Update(func(tx *session.Tx) error {
		if len(tx.Seqs(string(Logged))) > 0 {
			return nil
		}
		request := requestOf(tx, step.Input)
		title := shorten(request, s.FallbackMaxWords, min(s.FallbackMaxBytes, s.MaxTitleBytes))
		if title == "" {
			return nil
		}
		_, err := Logged.Add(tx, Title{title, Source{FromMessage}})
		tx.After(func() { named.Notify(step.Agent.Context(), naming{step.Agent, request}) })
		return err
	})
	if err != nil {
		return agent.Entry{}, err
	}
	return next(ctx)
}

// requestOf returns a person's message, or else what they gave the command, such as
// /goal, that began the work.
func requestOf(tx *session.Tx, input []*llm.Message) string {
	for _, m := range input {
		if m.Source.Kind == llm.FromUser {
			return m.Text()
		}
	}
	command, _ := commands.Began.LastIn(tx)
	return command.Input
}

func (s Service) tidy(title string) string { return shorten(title, s.MaxTitleBytes, s.MaxTitleBytes) }

// shorten returns the first words of s as one inert line.
func shorten(s string, maxWords, maxBytes int) string {
	var words []string
	for word := range strings.FieldsSeq(s) {
		words = append(words, text.Inert(clip(word, maxBytes)))
		if len(words) == maxWords {
			break
		}
	}
	return strings.TrimSpace(clip(strings.Join(words, " "), maxBytes))
}

func clip(s string, maxBytes int) string { return strings.ToValidUTF8(s[:min(len(s), maxBytes)], "") }
