package conversation

import (
	"slices"
	"strings"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/core/llm"
	"github.com/dsh-go/dsh/ctxsvc/core/session"
	"github.com/dsh-go/dsh/runtime/fault"
)

// waiting is a message and its place in the inbox.
type waiting struct {
	queue   agent.Queue
	at      int
	message *llm.Message
}

// withQueued calls use while the agent cannot take the message.
func (conv *Conversation) withQueued(messageID string, use func(*session.Tx, waiting) error) error {
	return conv.agent.Session().Update(func(tx *session.Tx) error {
		inbox := conv.agent.Inbox(tx)
		queues := map[agent.Queue][]*llm.Message{agent.NextTurn: inbox.NextTurn, agent.NextStep: inbox.NextStep}
		for queue, messages := range queues {
			if at := slices.IndexFunc(messages, func(m *llm.Message) bool { return m.ID == messageID }); at >= 0 {
				return use(tx, waiting{queue, at, messages[at]})
			}
		}
		return fault.Code("ALREADY_TAKEN").Errorf("the agent has already taken that message")
	})
}

// Unqueue takes back a message that is waiting. With steer, it is delivered at the
// next step instead of being dropped.
func (conv *Conversation) Unqueue(messageID string, steer bool) error {
	return conv.withQueued(messageID, func(tx *session.Tx, w waiting) error {
		if err := conv.agent.Splice(tx, w.queue, w.at, 1); err != nil || !steer {
			return err
		}
		return conv.agent.Send(tx, agent.NextStep, w.message, true)
	})
}

// QueuedText returns the whole text of a message that is waiting, which [Queued] may cut.
func (conv *Conversation) QueuedText(messageID string) (whole string, err error) {
	err = conv.withQueued(messageID, func(_ *session.Tx, w waiting) error {
		whole = w.message.Text()
		return nil
	})
	return whole, err
}

// EditQueued replaces the text of a message that is waiting. It keeps its place and its images.
func (conv *Conversation) EditQueued(messageID, replacement string) error {
	if strings.TrimSpace(replacement) == "" {
		return fault.Code("EMPTY_MESSAGE").Errorf("the message is empty")
	}
	return conv.withQueued(messageID, func(tx *session.Tx, w waiting) error {
		edited := *w.message
		others := slices.DeleteFunc(slices.Clone(edited.Content), func(b llm.Block) bool { return b.Type == llm.Text })
		edited.Content = slices.Insert(others, 0, llm.Block{Type: llm.Text, Text: replacement})
		return conv.agent.Splice(tx, w.queue, w.at, 1, &edited)
	})
}
