package agent

import (
	"github.com/dsh-go/dsh/ctxsvc/llm"
	"github.com/dsh-go/dsh/ctxsvc/session"
)

// Options choose an agent's model.
type Options struct {
	Provider        string `json:"provider,omitzero"`
	Model           string `json:"model,omitzero"`
	ReasoningEffort string `json:"reasoningEffort,omitzero"`
	MaxTokens       int    `json:"maxTokens,omitzero" min:"1"`
}

// Selection returns the config that the agent's next request starts from.
func (a *Agent) Selection() (config llm.Config) {
	a.session.View(func(*session.Tx) { config = a.selection })
	return config
}

// Select chooses the model for the agent's next request and those after it.
// Options that name no model keep the one in the log, and an effort that was
// chosen before is kept while the model stays the same.
func (a *Agent) Select(options Options) {
	a.session.View(func(tx *session.Tx) {
		var logged llm.Config
		if last, ok := session.RequestHeader.LastIn(tx); ok && last.Header != nil {
			logged = last.Header.Chosen()
		}
		if options == (Options{}) {
			a.selection = logged
			return
		}
		a.selection = llm.Config{Provider: options.Provider, Model: options.Model, ReasoningEffort: options.ReasoningEffort, MaxTokens: options.MaxTokens}
		if options.ReasoningEffort == "" && logged.Provider == options.Provider && logged.Model == options.Model {
			a.selection.ReasoningEffort = logged.ReasoningEffort
		}
	})
}

// Preamble returns how the agent's last request began, or nil before its first.
func (a *Agent) Preamble(*session.Tx) *session.Preamble { return a.preamble }

// LogPreamble records how the next request begins, unless the last began alike.
func (a *Agent) LogPreamble(tx *session.Tx, preamble *session.Preamble) error {
	reason := "change"
	switch {
	case len(tx.Seqs(string(session.RequestHeader))) == 0:
		reason = "initial"
	case a.preamble == nil:
		reason = "resume"
	case a.preamble.Equal(preamble):
		return nil
	}
	_, err := session.RequestHeader.Add(tx, session.HeaderChange{Header: preamble, Reason: reason})
	if err == nil {
		a.preamble = preamble
	}
	return err
}
