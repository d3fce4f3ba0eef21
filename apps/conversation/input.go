package conversation

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/core/commands"
	"github.com/dsh-go/dsh/ctxsvc/core/llm"
	"github.com/dsh-go/dsh/ctxsvc/core/session"
	"github.com/dsh-go/dsh/ctxsvc/workspace/skills"
	"github.com/dsh-go/dsh/ctxsvc/workspace/world"
	"github.com/dsh-go/dsh/internal/jsonx"
	"github.com/dsh-go/dsh/internal/text"
	"github.com/dsh-go/dsh/runtime/cordis"
)

// Input is what a person sends.
type Input struct {
	// ID, if it is given, makes it safe to send the same input again: it is delivered
	// once, even across a restart.
	ID   string `json:"id"`
	Text string `json:"text"`
	// Steer delivers a message at the running turn's next step, not in a turn of its own.
	Steer bool `json:"steer"`
	// Literal makes it a message even if it looks like a command.
	Literal bool `json:"literal"`
	// Images follow the text, which may then be empty.
	Images []Image `json:"-"`
}

// Submit hands over a person's input. Text that starts with /name is run as a command,
// whose output is returned, unless no command has that name and a skill or a path does.
func (conv *Conversation) Submit(ctx context.Context, in Input) (output string, err error) {
	if err := conv.checkImages(in); err != nil {
		return "", err
	}
	in.ID = cmp.Or(in.ID, uuid.NewString())
	queue := agent.NextTurn
	if in.Steer {
		queue = agent.NextStep
	}
	registry, ok := commands.Key.Get(conv.agent.Context())
	if name, _, isCommand := commands.Parse(in.Text); ok && isCommand && !in.Literal {
		output, err = conv.runCommand(ctx, registry, in)
		switch {
		case !errors.Is(err, commands.Unknown):
			return output, err
		case isSkill(ctx, conv.agent, name):
			queue = agent.NextTurn
		case !exists(ctx, conv.agent, strings.Fields(in.Text)[0]):
			return "", unknownCommand(conv.agent, name)
		}
	}
	content, err := conv.content(in.Text, in.Images)
	if err != nil {
		return "", err
	}
	message := llm.NewMessage(llm.User, llm.Source{Kind: llm.FromUser}, content...)
	message.ID = in.ID
	return "", conv.deliverOnce(queue, message)
}

// Send is [Conversation.Submit] for a line that is to get a turn of its own.
func (conv *Conversation) Send(ctx context.Context, line string, images ...Image) (output string, err error) {
	return conv.Submit(ctx, Input{Text: line, Images: images})
}

// Steer is [Conversation.Send], but a message reaches the running turn at its next step.
func (conv *Conversation) Steer(ctx context.Context, line string, images ...Image) (output string, err error) {
	return conv.Submit(ctx, Input{Text: line, Steer: true, Images: images})
}

// Queue gives content a turn of its own, and never takes it for a command.
func (conv *Conversation) Queue(content ...llm.Block) (messageID string, err error) {
	message := llm.NewMessage(llm.User, llm.Source{Kind: llm.FromUser}, content...)
	return message.ID, conv.agent.Followup(message)
}

// deliverOnce does nothing with a message that has ever been in the inbox.
func (conv *Conversation) deliverOnce(queue agent.Queue, message *llm.Message) error {
	id := jsonx.Must(message.ID)
	isSame := func(other *llm.Message) bool { return other != nil && other.ID == message.ID }
	return conv.agent.Session().Update(func(tx *session.Tx) error {
		for _, seq := range tx.Seqs(string(agent.Spliced)) {
			e := tx.Events()[seq]
			if !bytes.Contains(e.Data, id) { // This spares decoding every message.
				continue
			}
			if splice, err := agent.Spliced.Read(e); err == nil && slices.ContainsFunc(splice.Inserted, isSame) {
				return nil
			}
		}
		return conv.agent.Send(tx, queue, message, true)
	})
}

// runCommand gives a command a context that [Controller.Stop] ends.
func (conv *Conversation) runCommand(ctx context.Context, registry *commands.Service, in Input) (string, error) {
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
	return registry.RunOnce(ctx, conv.agent, in.ID, in.Text)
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

func exists(ctx context.Context, a *agent.Agent, path string) bool {
	files := world.Of(a.Context(), a).Files
	if files == nil {
		return false
	}
	_, err := files.Stat(ctx, path)
	return err == nil
}

func isSkill(ctx context.Context, a *agent.Agent, name string) bool {
	service, ok := skills.Key.Get(a.Context())
	if !ok {
		return false
	}
	_, err := service.Load(ctx, a, name)
	return err == nil
}

// unknownCommand lists skills too, which the service of commands does not know of.
func unknownCommand(a *agent.Agent, name string) error {
	var known []string
	for _, completion := range Completions(a.Context(), a) {
		known = append(known, completion.Name)
	}
	return commands.NoSuch(name, known)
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
				add(skill.Name, cmp.Or(text.Line(skill.Usage, 80), "[task]"), skill.Description)
			}
		}
	}
	return list
}
