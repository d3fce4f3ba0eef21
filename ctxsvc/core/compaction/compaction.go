// Package compaction keeps a conversation inside the model's context window, by
// shortening old tool results and by summarising old messages. The log loses nothing.
package compaction

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/google/uuid"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/core/agent/peragent"
	"github.com/dsh-go/dsh/ctxsvc/core/llm"
	"github.com/dsh-go/dsh/ctxsvc/core/meter"
	"github.com/dsh-go/dsh/ctxsvc/core/session"
	"github.com/dsh-go/dsh/internal/jsonx"
	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/fault"
	"github.com/dsh-go/dsh/runtime/plugin"
)

// Key is the service.
const Key cordis.Key[*Service] = "compaction"

// sender is the source of the messages that compaction writes.
const sender = "compact"

// The ways in which a compaction fails.
const (
	Busy        fault.Code = "busy"        // The agent is in a turn, or is being compacted.
	Changed     fault.Code = "changed"     // The messages were replaced while they were being summarised.
	BadSummary  fault.Code = "summary"     // The model gave no usable summary.
	Uncommitted fault.Code = "commit"      // The session refused the summary.
	Unstored    fault.Code = "persistence" // The summary is in use, but is not on disk.
)

// Service summarises conversations.
type Service struct {
	c      *cordis.Context
	config config
	llm    *llm.Service
	meter  *meter.Service
	life   context.Context // It ends when the plugin is unloaded.

	overflows peragent.State[overflows]
}

// Plugin provides [Key], and unless told not to, compacts by itself.
func Plugin() plugin.Definition {
	return plugin.Define("compaction-basic", defaults(), func(c *cordis.Context, config config) error {
		life, unload := context.WithCancel(context.Background())
		s := &Service{c: c, config: config, llm: llm.Key.Use(c), meter: meter.Key.Use(c), life: life}
		err := errors.Join(c.Defer("summary requests", func() error { unload(); return nil }), Key.Provide(c, s))
		if err != nil || !config.Auto {
			return err
		}
		return s.automate()
	}, llm.Key, meter.Key)
}

// Compact summarises all but the last exchange of an idle agent, and holds back new
// turns meanwhile. It returns nil if there is nothing to summarise.
func (s *Service) Compact(ctx context.Context, a *agent.Agent, commandID string) (summary *Summary, err error) {
	err = a.Maintain(ctx, func(ctx context.Context) error {
		summary, err = s.compact(ctx, a, Run{CommandID: commandID}, 0)
		if unstored := a.Session().Sync(); unstored != nil && err == nil {
			return Unstored.Errorf("%w", unstored)
		}
		return err
	})
	if errors.Is(err, agent.Busy) {
		err = Busy.Errorf("%w", err)
	}
	return summary, err
}

// compact puts a summary in the place of all but about the last retain tokens.
func (s *Service) compact(ctx context.Context, a *agent.Agent, run Run, retain int) (*Summary, error) {
	log := a.Session()
	measured := s.meter.Measure(log)
	end := cut(measured, retain)
	onlyASummary := end == 1 && measured.Surface.Nodes[0].Message.Source.Plugin == sender
	if byHand := run.Turn == nil; end == 0 || byHand && onlyASummary {
		return nil, nil
	}
	run.ID = uuid.NewString()
	if err := log.Update(run.begin); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(s.life, cancel)()
	summary, err := s.summarize(ctx, a, measured, end)
	if err != nil {
		err = BadSummary.Errorf("cannot summarise the conversation: %w", err)
	}
	// One critical section is one write, so a crash keeps all of this or none.
	return summary, log.Update(func(tx *session.Tx) error {
		if err == nil {
			err = run.commit(tx, summary)
		}
		if err != nil {
			run.Error = err.Error()
		}
		_, unlogged := Ended.Add(tx, run)
		return errors.Join(err, unlogged)
	})
}

// begin takes the lock, which is a start with no end since the session was opened.
func (run Run) begin(tx *session.Tx) error {
	if tx.LastSeq(string(Started)) > max(tx.LastSeq(string(Ended)), tx.LastSeq(string(session.EndSeed))) {
		return Busy.Errorf("the conversation is already being compacted")
	}
	_, err := Started.Add(tx, run)
	return err
}

func (run Run) commit(tx *session.Tx, summary *Summary) error {
	nodes, seqs := tx.Surface().Nodes, summary.Seqs
	hasSeq := func(node session.Node, seq int) bool { return node.Seq == seq }
	if !slices.EqualFunc(nodes[:min(len(nodes), len(seqs))], seqs, hasSeq) {
		return Changed.Errorf("the conversation changed while it was being summarised")
	}
	summary.ID, summary.CommandID = run.ID, run.CommandID
	source := llm.Source{Kind: llm.FromPlugin, Plugin: sender}
	source.Extra = map[string]json.RawMessage{"compactionId": jsonx.Must(run.ID)}
	message := llm.NewText(source, frame(llm.Join(summary.Summary, llm.Text)))
	seq, err := Summarized.Add(tx, *summary)
	if err == nil {
		sources := append([]int{seq}, seqs...)
		_, err = session.UserMessage.Replace(tx, message, summary.Range.Start, summary.Range.End, sources)
	}
	if err != nil {
		return Uncommitted.Errorf("%w", err)
	}
	return nil
}

// cut returns how many messages to summarise so that at least one, and at least
// retain tokens, are kept.
func cut(m meter.Measurement, retain int) int {
	nodes := m.Surface.Nodes
	end := len(nodes)
	for kept := 0; end > 0 && kept < max(retain, 1); {
		end--
		kept += m.Nodes[end]
	}
	// What plugins added after a person's message is no reason to summarise their words.
	for i := end; i > 0 && nodes[i].Message.Role == llm.User && !nodes[i].Message.IsToolResult(); i-- {
		if nodes[i].Message.IsPrompt() {
			return i
		}
	}
	return beforeCall(nodes, end)
}

// beforeCall moves a cut back until it parts no call from its result.
func beforeCall(nodes []session.Node, end int) int {
	for end > 0 && nodes[end].Message.IsToolResult() {
		end--
	}
	return end
}

// preambleOf returns how the last logged request began, or nil if there was none.
func preambleOf(a *agent.Agent) (preamble *session.Preamble) {
	a.Session().View(func(tx *session.Tx) { preamble = tx.Preamble() })
	return preamble
}

func (s *Service) warn(a *agent.Agent, err error) {
	s.c.Logger().Warn(fmt.Sprintf("session %s was not compacted", a.ID()), "error", err)
}
