// Package prompt assembles what a model is told before the conversation: the
// system prompt, the tool list and the runtime context.
package prompt

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/core/llm"
	"github.com/dsh-go/dsh/ctxsvc/core/tools"
	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/plugin"
	"github.com/dsh-go/dsh/runtime/schema"
)

// Key is the service.
const Key cordis.Key[*Service] = "systemPrompt"

// Assembling may alter an assembly before it is rendered. It is scoped to the agent.
const Assembling cordis.Waterfall[*agent.Agent, Assembly] = "system-prompt/assemble"

// Persona is the name of the section that says who the agent is.
const Persona = "deployment:persona"

// Section is a part of the system prompt or of the runtime context. One in an
// agent's scope hides a global one of the same name.
type Section struct {
	Name  string
	Order float64 // Lower comes first, and ties go by name.
	Text  string
	// Template makes each {{name}} in Text stand for a variable.
	Template bool
	// Compute, if set, gives the text anew at each step. Empty text is left out.
	Compute func(*agent.Agent) string
	// Tool, if set, leaves the section out for an agent that cannot use the tool of this name.
	Tool string
	// Complete makes this section the whole prompt.
	Complete bool
}

// Assembly is the parts of one request, with their text worked out.
type Assembly struct {
	Sections []Section
	Contexts []Section
	Tools    []llm.Tool
}

// Prompt is a rendered assembly.
type Prompt struct {
	System  string
	Context string
	Tools   []llm.Tool
}

const unlistedTools = "<unlisted-tools>"

type config struct {
	Persona                string   `json:"persona,omitzero" doc:"who the agent is; may use {{model}}, {{provider}} and {{cwd}}"`
	IncludeHarnessIdentity bool     `json:"includeHarnessIdentity,omitzero" doc:"start the prompt with a line that says what the agent runs on"`
	IncludeRuntimeContext  bool     `json:"includeRuntimeContext,omitzero" doc:"tell the model of facts that change, such as its permissions"`
	ToolOrder              []string `json:"toolOrder,omitzero" doc:"tool names, with <unlisted-tools> once among them; a tool that an agent lacks is passed over"`
}

func (c config) Validate() error {
	at := slices.Index(c.ToolOrder, unlistedTools)
	if c.ToolOrder != nil && (at < 0 || slices.Contains(c.ToolOrder[at+1:], unlistedTools)) {
		const problem = "must contain " + unlistedTools + " exactly once"
		return schema.Violations{{Path: schema.Path{"toolOrder"}, Problem: problem}}
	}
	return nil
}

// Service holds the parts of prompts.
type Service struct {
	c          *cordis.Context
	config     config
	checkOrder sync.Once
	sections   cordis.Registry[Section]
	contexts   cordis.Registry[Section]
	variables  cordis.Registry[func(*agent.Agent) string]
}

// Plugin provides [Key].
func Plugin() plugin.Definition {
	defaults := config{IncludeHarnessIdentity: true, IncludeRuntimeContext: true}
	return plugin.Define("system-prompt", defaults, func(c *cordis.Context, config config) error {
		s := &Service{c: c, config: config}
		identity := Section{Name: "harness:identity", Order: -100}
		if config.IncludeHarnessIdentity {
			identity.Text = "You are an agent running on dsh, an agent harness."
		}
		return errors.Join(
			s.Section(c, identity),
			s.Section(c, Section{Name: Persona, Text: config.Persona, Template: true}),
			Key.Provide(c, s),
		)
	})
}

// Section adds a part of the system prompt to c's scope, as an effect of c.
func (s *Service) Section(c *cordis.Context, section Section) error {
	return s.sections.Add(c, "prompt section", section.Name, section)
}

// Context adds a fact that may change during a session. It reaches the model as
// a message, so that the cached start of the request stays the same.
func (s *Service) Context(c *cordis.Context, section Section) error {
	return s.contexts.Add(c, "runtime context", section.Name, section)
}

// Variable defines what {{name}} stands for in c's scope, as an effect of c.
func (s *Service) Variable(c *cordis.Context, name string, value func(*agent.Agent) string) error {
	return s.variables.Add(c, "prompt variable", name, value)
}

// Assemble renders the prompt for an agent that has these tools, sorted by name.
func (s *Service) Assemble(ctx context.Context, a *agent.Agent, offered []llm.Tool) (Prompt, error) {
	s.checkOrder.Do(func() { s.warnOfUnknownTools(a) })
	assembly, err := Assembling.Run(ctx, a.Context(), a, func(context.Context) (Assembly, error) {
		sections, err := s.resolve(a, &s.sections)
		assembly := Assembly{Sections: sections, Tools: s.order(offered)}
		if err == nil && s.config.IncludeRuntimeContext {
			assembly.Contexts, err = s.resolve(a, &s.contexts)
		}
		return assembly, err
	})
	if err != nil {
		return Prompt{}, err
	}
	complete := slices.DeleteFunc(slices.Clone(assembly.Sections), func(s Section) bool { return !s.Complete })
	if len(complete) > 1 {
		return Prompt{}, fmt.Errorf("prompt sections %s and %s both claim to be the whole prompt",
			complete[0].Name, complete[1].Name)
	} else if len(complete) == 1 {
		assembly.Sections = complete
	}
	return Prompt{join(assembly.Sections), join(assembly.Contexts), assembly.Tools}, nil
}

func (s *Service) resolve(a *agent.Agent, registry *cordis.Registry[Section]) (sections []Section, err error) {
	toolset, hasTools := tools.Key.Get(s.c)
	sections = slices.DeleteFunc(registry.View(a.Context().Scope()), func(section Section) bool {
		return section.Tool != "" && (!hasTools || !toolset.CanUse(a, section.Tool))
	})
	for i := range sections {
		section := &sections[i]
		if section.Compute != nil {
			section.Text = section.Compute(a)
		}
		if section.Template {
			if section.Text, err = s.expand(a, section.Text); err != nil {
				return nil, fmt.Errorf("prompt section %s: %w", section.Name, err)
			}
		}
	}
	// Plugins load concurrently, so only their names can order a tie alike in every run.
	slices.SortFunc(sections, func(a, b Section) int {
		return cmp.Or(cmp.Compare(a.Order, b.Order), cmp.Compare(a.Name, b.Name))
	})
	return sections, nil
}

func (s *Service) expand(a *agent.Agent, template string) (string, error) {
	var text strings.Builder
	for {
		before, rest, _ := strings.Cut(template, "{{")
		name, after, closed := strings.Cut(rest, "}}")
		if !closed {
			return text.String() + template, nil
		}
		var value string
		if variable, _, ok := s.variables.Lookup(a.Context().Scope(), name); ok {
			value = variable(a)
		}
		if value == "" {
			return "", fmt.Errorf("the variable {{%s}} has no value", name)
		}
		text.WriteString(before + value)
		template = after
	}
}

// order passes over listed tools that this agent lacks, as a restricted child does.
func (s *Service) order(offered []llm.Tool) []llm.Tool {
	rank := func(tool llm.Tool) int {
		if at := slices.Index(s.config.ToolOrder, tool.Name); at >= 0 {
			return at
		}
		return slices.Index(s.config.ToolOrder, unlistedTools)
	}
	slices.SortStableFunc(offered, func(a, b llm.Tool) int { return rank(a) - rank(b) })
	return offered
}

// warnOfUnknownTools is no error, because a tool may come later, as those of an MCP server do.
func (s *Service) warnOfUnknownTools(a *agent.Agent) {
	registry, ok := tools.Key.Get(s.c)
	for _, name := range s.config.ToolOrder {
		if ok && name != unlistedTools && registry.Get(a, name) == nil && registry.Get(nil, name) == nil {
			s.c.Logger().Warn(fmt.Sprintf("toolOrder names %q, but there is no such tool", name))
		}
	}
}

func join(sections []Section) string {
	var texts []string
	for _, section := range sections {
		if strings.TrimSpace(section.Text) != "" {
			texts = append(texts, section.Text)
		}
	}
	return strings.Join(texts, "\n\n")
}
