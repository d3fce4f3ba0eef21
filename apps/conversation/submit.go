package conversation

import (
	"context"
	"errors"
	"slices"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/core/commands"
	"github.com/dsh-go/dsh/ctxsvc/core/llm"
	"github.com/dsh-go/dsh/ctxsvc/person/approval"
	"github.com/dsh-go/dsh/ctxsvc/person/questions"
	"github.com/dsh-go/dsh/ctxsvc/workspace/skills"
	"github.com/dsh-go/dsh/internal/text"
	"github.com/dsh-go/dsh/runtime/cordis"
)

// Submit hands a person's line to an agent. One that starts with /name is run as a
// command, whose output is returned, unless the name is a skill's.
func Submit(ctx context.Context, a *agent.Agent, line string) (output string, err error) {
	registry, ok := commands.Key.Get(a.Context())
	if name, _, isCommand := commands.Parse(line); ok && isCommand {
		if output, err = registry.Run(ctx, a, line); !errors.Is(err, commands.Unknown) || !isSkill(ctx, a, name) {
			return output, err
		}
	}
	return "", a.Followup(llm.NewText(llm.Source{Kind: llm.FromUser}, line))
}

func isSkill(ctx context.Context, a *agent.Agent, name string) bool {
	service, ok := skills.Key.Get(a.Context())
	if !ok {
		return false
	}
	_, err := service.Load(ctx, a, name)
	return err == nil
}

// Completion is something that [Submit] takes after a slash.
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
		found, _ := service.List(context.Background(), a) // those that could be read
		for _, skill := range found {
			if !skill.NotForUsers {
				add(skill.Name, "[task]", skill.Description)
			}
		}
	}
	return list
}

// HandleAsks has a front end put approvals and questions to its person, until c is undone.
// If answer gives no answers, the person has dismissed the questions.
func HandleAsks(c *cordis.Context, approve func(context.Context, approval.Request) (approval.Outcome, error), answer questions.Provider) error {
	provider := func(ctx context.Context, a *agent.Agent, asked []questions.Question) ([]questions.Answer, error) {
		answers, err := answer(ctx, a, asked)
		if err == nil && len(answers) == 0 {
			err = questions.Cancelled.Errorf("the user dismissed the question")
		}
		return answers, err
	}
	// A plugin of its own follows the service through reloads, and does without it.
	_, err := c.Mount(cordis.Plugin{Inject: cordis.Names(questions.Key), Apply: func(c *cordis.Context) error {
		return questions.Key.Use(c).Register(c, provider)
	}})
	return errors.Join(err, approval.Answer(c, approve))
}
