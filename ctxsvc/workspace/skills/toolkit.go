package skills

import (
	"context"
	"slices"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/core/prompt"
	"github.com/dsh-go/dsh/ctxsvc/core/session"
	"github.com/dsh-go/dsh/ctxsvc/core/tools"
	"github.com/dsh-go/dsh/runtime/cordis"
)

// toolkitsLoaded lists all the toolkits that a session has loaded so far.
const toolkitsLoaded session.Type[toolkitNames] = "skill/toolkits"

type toolkitNames struct {
	Names []string `json:"names"`
}

// Toolkit is a set of tools that most sessions do not need. Their schemas stay out of an agent's
// requests until it loads the skill of the toolkit's name, or calls one of them unasked.
type Toolkit struct {
	Name string
	// Purpose completes "For …, load the skill", which is all that the prompt says of it.
	Purpose string
	// Manual is the skill's content. An error keeps the tools back.
	Manual func(*agent.Agent) (string, error)
	Tools  []tools.Tool
	// Preload offers the tools from the first request on.
	Preload bool
}

// Register adds the tools as effects of c, which must inject [tools.Key] and [prompt.Key].
func (k Toolkit) Register(c *cordis.Context) error {
	registry := tools.Key.Use(c)
	for _, tool := range k.Tools {
		if !k.Preload {
			tool = k.deferred(registry, tool)
		}
		if err := registry.Register(c, tool); err != nil {
			return err
		}
	}
	if k.Preload {
		return nil
	}
	pointer := prompt.Section{Name: "toolkit:" + k.Name, Order: 107, Tool: ToolName}
	pointer.Compute = func(a *agent.Agent) string {
		if registry.Get(a, k.Tools[0].Name) == nil {
			return ""
		}
		return "For " + k.Purpose + ", load the skill " + k.Name + "."
	}
	if err := prompt.Key.Use(c).Section(c, pointer); err != nil {
		return err
	}
	// It is mounted apart, so that the tools can be called in a profile without skills.
	_, err := c.Mount(cordis.Plugin{Inject: cordis.Names(Key), Apply: func(c *cordis.Context) error {
		return Key.Use(c).Register(c, Skill{Name: k.Name, Unlisted: true, NotForUsers: true, Reload: k.skill})
	}})
	return err
}

func (k Toolkit) deferred(registry *tools.Service, tool tools.Tool) tools.Tool {
	tool.Usable = func(a *agent.Agent) bool {
		loaded, _ := toolkitsLoaded.Last(a.Session())
		// An agent that was given these tools and not the skill tool could never ask for them.
		cannotAsk := registry.Get(a, ToolName) == nil && registry.Get(nil, ToolName) != nil
		return slices.Contains(loaded.Names, k.Name) || cannotAsk
	}
	execute := tool.Execute
	tool.Execute = func(ctx context.Context, call *tools.Call) (tools.Output, error) {
		if !call.ByPerson {
			if err := k.load(call.Agent); err != nil {
				return tools.Output{}, err
			}
		}
		return execute(ctx, call)
	}
	return tool
}

func (k Toolkit) skill(_ context.Context, a *agent.Agent) (*Skill, error) {
	manual, err := k.Manual(a)
	if err != nil {
		return nil, err
	}
	return &Skill{Name: k.Name, Provider: "runtime", Content: manual}, k.load(a)
}

// load is logged, so that a session has the same tools after a resume.
func (k Toolkit) load(a *agent.Agent) error {
	if a == nil {
		return nil
	}
	return a.Session().Update(func(tx *session.Tx) error {
		loaded, _ := toolkitsLoaded.LastIn(tx)
		if slices.Contains(loaded.Names, k.Name) {
			return nil
		}
		_, err := toolkitsLoaded.Add(tx, toolkitNames{append(slices.Clip(loaded.Names), k.Name)})
		return err
	})
}
