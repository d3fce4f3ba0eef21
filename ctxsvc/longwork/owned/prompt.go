package owned

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/core/llm"
	"github.com/dsh-go/dsh/ctxsvc/core/session"
	"github.com/dsh-go/dsh/ctxsvc/core/title"
	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/ctxsvc/workspace/sandbox"
	"github.com/dsh-go/dsh/internal/text"
	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/wasm"
)

const (
	maxWaiting = 256 // prompts, in one session
	titleChars = 60
)

// Prompted logs the id that a plugin gave a prompt.
const Prompted session.Type[Receipt] = "session/prompted"

// Receipt names a prompt.
type Receipt struct {
	ID string `json:"id"`
}

// ChooseModel reads [provider/]model. An empty name is the user's default.
func ChooseModel(c *cordis.Context, name string) (*llm.Route, agent.Options, error) {
	models, hasModels := llm.Key.Get(c)
	defaults, hasDefaults := agent.DefaultsKey.Get(c)
	if !hasModels || !hasDefaults {
		return nil, agent.Options{}, errors.New("this profile has no default model")
	}
	chosen, err := defaults()
	if err == nil && name != "" {
		current := llm.Config{Provider: chosen.Provider, Model: chosen.Model}
		chosen = agent.Options{}
		chosen.Provider, chosen.Model, err = models.ParseModel(name, current)
	}
	if err != nil {
		return nil, chosen, err
	}
	route, err := models.Resolve(llm.Config{
		Provider: chosen.Provider, Model: chosen.Model,
		ReasoningEffort: chosen.ReasoningEffort, MaxTokens: chosen.MaxTokens,
	})
	return route, chosen, err
}

// Create stores a new session, unless there is one with the key.
func (s *Sessions) Create(ctx context.Context, wanted wire.NewSession) (none session.Summary, _ error) {
	s.opening.Lock()
	defer s.opening.Unlock()
	header := session.Header{Plugin: s.Plugin}
	if wanted.Key != "" {
		header.ID = "session-" + uuid.NewSHA1(uuid.NameSpaceURL, []byte(s.Plugin+"/"+wanted.Key)).String()
		if stored, err := s.stat(header.ID); !errors.Is(err, session.NotFound) {
			return stored, err
		}
	}
	cwd, widest, err := s.place(ctx, wanted.Cwd)
	if err != nil {
		return none, err
	}
	header.Cwd = cwd
	mode := cmp.Or(sandbox.Mode(wanted.Mode), widest)
	if !mode.WiderThan("") {
		return none, wasm.BadMessage.Errorf("%.40q is not a sandbox mode", mode)
	} else if mode.WiderThan(widest) {
		return none, wasm.Denied.Errorf("a session in the mode %s needs a grant: "+
			"add `agents:%[1]s@%s` to the plugin's row", mode, cwd)
	}
	_, model, err := ChooseModel(s.c, wanted.Model)
	if err != nil {
		return none, err
	}
	setup := func(a *agent.Agent) error {
		return a.Session().Update(func(tx *session.Tx) error {
			if _, err := agent.ModelChosen.Add(tx, model); err != nil {
				return err
			}
			return errors.Join(s.confine(tx, mode), nameOnce(tx, wanted.Title))
		})
	}
	a, err := s.start(ctx, agent.Spec{Header: header, Options: model, Setup: setup})
	if err == nil {
		err = a.Session().Flush()
	}
	if err != nil {
		return none, err
	}
	return s.stat(a.ID())
}

// nameOnce titles a session here, since the title service goes by what a person wrote.
func nameOnce(tx *session.Tx, words string) (err error) {
	name := text.Line(words, titleChars)
	if name != "" && tx.LastSeq(string(title.Logged)) < 0 {
		_, err = title.Logged.Add(tx, title.Title{Title: name, Source: title.Source{Kind: title.FromMessage}})
	}
	return err
}

// Prompt queues a message and stores it, unless the session has had one with the id. It returns
// the seq from which the work on it is logged. The message must not claim to be a person's.
func (s *Sessions) Prompt(ctx context.Context, prompt wire.Prompt, message *llm.Message) (from int, _ error) {
	s.opening.Lock()
	defer s.opening.Unlock()
	a, widest, err := s.reopen(ctx, prompt.Session)
	if err != nil {
		return 0, err
	}
	if err := s.setBusy(ctx, prompt.Session, true); err != nil {
		return 0, err
	}
	spent := s.Ledger.Check()
	err = a.Session().Update(func(tx *session.Tx) error {
		if err := s.confine(tx, widest); err != nil {
			return err
		}
		if from = findReceipt(tx, prompt.ID); from >= 0 {
			return wakeIfWaiting(tx, a)
		}
		if spent != nil {
			return spent
		}
		from = len(tx.Events())
		return send(tx, a, prompt, message)
	})
	if err != nil {
		return 0, err
	}
	return from, a.Session().Sync()
}

// reopen returns the agent of one of the owner's sessions, and the widest mode that the rights now give it.
func (s *Sessions) reopen(ctx context.Context, id string) (*agent.Agent, sandbox.Mode, error) {
	stored, err := s.stat(id)
	if err != nil {
		return nil, "", err
	}
	_, widest, err := s.place(ctx, stored.Header.Cwd)
	if err != nil {
		return nil, "", err
	}
	a, err := s.resume(ctx, id, widest)
	return a, widest, err
}

func (s *Sessions) resume(ctx context.Context, id string, widest sandbox.Mode) (*agent.Agent, error) {
	if a := s.live(id); a != nil {
		var closing bool
		if a.Session().View(func(tx *session.Tx) { closing = a.Closing(tx) }); !closing {
			s.open.Store(a, time.Now())
			return a, nil
		}
		if err := dispose(ctx, a); err != nil {
			return nil, err
		}
		s.open.Delete(a)
	}
	setup := func(a *agent.Agent) error {
		return a.Session().Update(func(tx *session.Tx) error { return s.confine(tx, widest) })
	}
	return s.start(ctx, agent.Spec{Header: session.Header{ID: id}, Resume: true, Setup: setup})
}

// findReceipt returns the seq of a prompt's receipt, or -1.
func findReceipt(tx *session.Tx, id string) int {
	if id == "" {
		return -1
	}
	for _, seq := range slices.Backward(tx.Seqs(string(Prompted))) {
		if receipt, _ := Prompted.Read(tx.Events()[seq]); receipt.ID == id {
			return seq
		}
	}
	return -1
}

func send(tx *session.Tx, a *agent.Agent, prompt wire.Prompt, message *llm.Message) error {
	if inbox := a.Inbox(tx); len(inbox.NextStep)+len(inbox.NextTurn) >= maxWaiting {
		return wire.OverLimit.Errorf("the session already has %d messages waiting", maxWaiting)
	} else if a.Closing(tx) {
		return agent.NotLive.Errorf("session %s is being closed: prompt it again", a.ID())
	}
	if prompt.ID != "" {
		if _, err := Prompted.Add(tx, Receipt{prompt.ID}); err != nil {
			return err
		}
	}
	if err := nameOnce(tx, prompt.Text); err != nil {
		return err
	}
	queue := agent.NextTurn
	if prompt.Steer {
		queue = agent.NextStep
	}
	return a.Send(tx, queue, message, true)
}

// Words returns what a prompt or a reply says, or why a turn did not complete.
func Words(e session.Event) string {
	switch {
	case session.UserMessage.Is(e):
		if message, _ := session.UserMessage.Read(e); message != nil && message.IsPrompt() {
			return message.Text()
		}
	case session.AssistantMessage.Is(e):
		if reply, _ := session.AssistantMessage.Read(e); reply.Message != nil {
			return reply.Message.Text()
		}
	case session.TurnEnd.Is(e):
		if ended, _ := session.TurnEnd.Read(e); ended.Reason.Error != nil {
			return ended.Reason.Error.Message
		} else if ended.Reason.Kind != session.Completed {
			return "the turn ended as " + ended.Reason.Kind
		}
	}
	return ""
}
