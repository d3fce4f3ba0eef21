package session

import (
	"fmt"
	"reflect"
	"slices"

	"github.com/dsh-go/dsh/ctxsvc/core/llm"
	"github.com/dsh-go/dsh/internal/jsonx"
)

// Preamble is all of a request but its messages.
type Preamble struct {
	Config   llm.Config      `json:"config"`
	Defaults AdapterDefaults `json:"adapterDefaults,omitzero"`
	System   string          `json:"system,omitzero"`
	Tools    []llm.Tool      `json:"tools,omitempty"`
}

// AdapterDefaults marks the parts of a config that the caller did not choose.
type AdapterDefaults struct {
	ReasoningEffort bool `json:"reasoningEffort,omitzero"`
	MaxTokens       bool `json:"maxTokens,omitzero"`
}

// Chosen returns the config less what the adapter filled in.
func (p *Preamble) Chosen() llm.Config {
	config := p.Config
	if p.Defaults.ReasoningEffort {
		config.ReasoningEffort = ""
	}
	if p.Defaults.MaxTokens {
		config.MaxTokens = 0
	}
	return config
}

// Equal reports whether the two would start a request alike.
func (p *Preamble) Equal(other *Preamble) bool {
	return p.Defaults == other.Defaults && p.System == other.System &&
		slices.EqualFunc(p.Tools, other.Tools, llm.Tool.Equal) && reflect.DeepEqual(p.Config, other.Config)
}

// HeaderChange logs the preamble of the requests that follow it.
type HeaderChange struct {
	Header *Preamble `json:"header"`
	Reason string    `json:"reason"` // initial, resume, change or HeaderLost
}

// HeaderLost is the reason of a header that stands in for one which its store has
// lost. It has the model, so the conversation can go on, but no prompt or tools.
const HeaderLost = "lost"

// Route logs which model the following requests go to.
type Route struct {
	Provider      string `json:"provider"`
	Model         string `json:"model"`
	ContextWindow int    `json:"contextWindow,omitzero"`
}

// Preamble returns how the last logged request began, or nil if there was none.
func (tx *Tx) Preamble() *Preamble {
	if seq := tx.LastSeq(string(RequestHeader)); seq != tx.preambleSeq {
		change, _ := RequestHeader.LastIn(tx) // One that cannot be read counts as none.
		tx.preamble, tx.preambleSeq = change.Header, seq
	}
	return tx.preamble
}

// LogRequest records how the next request begins and where it goes, as far as
// that differs from the last one since the session was opened.
func (tx *Tx) LogRequest(preamble *Preamble, contextWindow int) error {
	if err := tx.logPreamble(preamble); err != nil {
		return err
	}
	route := Route{Provider: preamble.Config.Provider, Model: preamble.Config.Model, ContextWindow: contextWindow}
	if last, _ := RequestContext.LastIn(tx); last == route {
		return nil
	}
	_, err := RequestContext.Add(tx, route)
	return err
}

func (tx *Tx) logPreamble(preamble *Preamble) error {
	change := HeaderChange{Header: preamble, Reason: "change"}
	switch last := tx.LastSeq(string(RequestHeader)); {
	case last < 0:
		change.Reason = "initial"
	case last < tx.openedAt:
		change.Reason = "resume"
	case tx.Preamble() != nil && tx.Preamble().Equal(preamble):
		return nil
	}
	// A header is most of a short log, and the children of a workflow all have the same.
	header := tx.service.headers.Get(change, HeaderChange.equal, HeaderChange.encode)
	if header.err != nil {
		return fmt.Errorf("cannot log %s: %w", RequestHeader, header.err)
	}
	seq, err := tx.commit(Event{Type: string(RequestHeader), Data: header.data}, nil)
	if err == nil {
		tx.preamble, tx.preambleSeq = preamble, seq
	}
	return err
}

type encodedHeader struct {
	data []byte
	err  error
}

func (c HeaderChange) equal(other HeaderChange) bool {
	return c.Reason == other.Reason && c.Header.Equal(other.Header)
}

func (c HeaderChange) encode() encodedHeader {
	data, err := jsonx.Marshal(c)
	return encodedHeader{data, err}
}
