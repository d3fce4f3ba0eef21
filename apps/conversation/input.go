package conversation

import (
	"context"
	"errors"
	"slices"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/core/commands"
	"github.com/dsh-go/dsh/ctxsvc/core/llm"
	"github.com/dsh-go/dsh/ctxsvc/core/session"
	"github.com/dsh-go/dsh/ctxsvc/workspace/skills"
	"github.com/dsh-go/dsh/internal/text"
	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/fault"
)

// Send hands over a person's line, to get a turn of its own. A line that starts with
// /name is run as a command, whose output is returned, unless the name is a skill's.
func (conv *Conversation) Send(ctx context.Context, line string) (output string, err error) {
	registry, ok := commands.Key.Get(conv.agent.Context())
	if name, _, isCommand := commands.Parse(line); ok && isCommand {
		output, err = conv.runCommand(ctx, registry, line)
		if !errors.Is(err, commands.Unknown) || !isSkill(ctx, conv.agent, name) {
			return output, err
		}
	}
	_, err = conv.Queue(llm.Block{Type: llm.Text, Text: line})
	return "", err
}

// Steer is [Conversation.Send], but a message reaches the running turn at its next step.
func (conv *Conversation) Steer(ctx context.Context, line string) (output string, err error) {
	if _, _, isCommand := commands.Parse(line); isCommand {
		return conv.Send(ctx, line)
	}
	return "", conv.agent.Steer(llm.NewText(llm.Source{Kind: llm.FromUser}, line))
}

// Queue gives content a turn of its own, and never takes it for a command.
func (conv *Conversation) Queue(content ...llm.Block) (messageID string, err error) {
	message := llm.NewMessage(llm.User, llm.Source{Kind: llm.FromUser}, content...)
	return message.ID, conv.agent.Followup(message)
}

// Unqueue takes back a message that is waiting. With steer, it is delivered at the
// next step instead of being dropped.
func (conv *Conversation) Unqueue(messageID string, steer bool) error {
	a := conv.agent
	return a.Session().Update(func(tx *session.Tx) error {
		inbox := a.Inbox(tx)
		queues := map[agent.Queue][]*llm.Message{agent.NextTurn: inbox.NextTurn, agent.NextStep: inbox.NextStep}
		for queue, messages := range queues {
			at := slices.IndexFunc(messages, func(m *llm.Message) bool { return m.ID == messageID })
			if at < 0 {
				continue
			}
			if err := a.Splice(tx, queue, at, 1); err != nil || !steer {
				return err
			}
			return a.Send(tx, agent.NextStep, messages[at], true)
		}
		return fault.Code("ALREADY_TAKEN").Errorf("the agent has already taken that message")
	})
}

// runCommand gives a command a context that [Controller.Stop] ends.
func (conv *Conversation) runCommand(ctx context.Context, registry *commands.Service, line string) (string, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	conv.ctl.mu.Lock()
	conv.commands = append(conv.commands, &cancel)
	conv.ctl.mu.Unlock()
	defer func() {
		conv.ctl.mu.Lock()
		at := slices.Index(conv.commands, &cancel)
		conv.commands = slices.Delete(conv.commands, at, at+1)
		conv.ctl.mu.Unlock()
		conv.ctl.changed(Change{Session: conv.ID()})
	}()
	return registry.Run(ctx, conv.agent, line)
}

// runningCommands returns what cancels each command that is running in a session.
func (ctl *Controller) runningCommands(id string) []*context.CancelFunc {
	ctl.mu.Lock()
	defer ctl.mu.Unlock()
	if conv := ctl.open[id]; conv != nil {
		return slices.Clone(conv.commands)
	}
	return nil
}

func isSkill(ctx context.Context, a *agent.Agent, name string) bool {
	service, ok := skills.Key.Get(a.Context())
	if !ok {
		return false
	}
	_, err := service.Load(ctx, a, name)
	return err == nil
}

// Completion is something that [Conversation.Send] takes after a slash.
type Completion struct {
	Name        string `json:"name"`
	Usage       string `json:"usage"`
	Description string `json:"description"`
}

// Completions lists the commands and then the skills of an agent, which may be nil.
func Completions(c *cordis.Context, a *agent.Agent) (list []Completion) {
	add := func(name, usage, description string) {
		if !slices.ContainsFunc(list, func(other Completion) bool { return other.Name == name }) {
			list = append(list, Completion{name, usage, text.Line(description, 200)})
		}
	}
	if service, ok := commands.Key.Get(c); ok {
		for _, command := range service.List(a) {
			add(command.Name, command.Usage, command.Description)
		}
	}
	if service, ok := skills.Key.Get(c); ok {
		found, _ := service.List(context.Background(), a) // Those that could be read are still offered.
		for _, skill := range found {
			if !skill.NotForUsers {
				add(skill.Name, "[task]", skill.Description)
			}
		}
	}
	return list
}
