// Package skillstool brings skills to a model: it lists them, loads one when the model
// asks, and loads those that a person names with a slash.
package skillstool

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/core/agent/peragent"
	"github.com/dsh-go/dsh/ctxsvc/core/llm"
	"github.com/dsh-go/dsh/ctxsvc/core/tools"
	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/ctxsvc/workspace/skills"
	"github.com/dsh-go/dsh/internal/jsonx"
	"github.com/dsh-go/dsh/internal/text"
	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/plugin"
)

const (
	toolName = skills.ToolName
	// The kinds of source of our messages.
	fromCatalog    = "skill-catalog"
	fromInvocation = "skill-invocation"
)

type config struct {
	CatalogDescriptionMaxLength int `json:"catalogDescriptionMaxLength,omitzero" min:"3" doc:"characters shown of each description"`
}

type presenter struct {
	config
	c      *cordis.Context
	skills *skills.Service
	tools  *tools.Service
	agents peragent.State[catalog]
}

// catalog is what one agent has been told.
type catalog struct {
	cursor peragent.Cursor
	shown  string          // It is the last list on the surface.
	listed []*skills.Skill // The text was made from these skills.
	text   string
}

type arguments struct {
	Name string `json:"name"`
}

type loaded struct {
	Name         string `json:"name"`
	Provider     string `json:"provider"`
	ResourceBase string `json:"resourceBase,omitzero"`
	Content      string `json:"content"`
}

// Plugin registers the tool, and adds to steps.
func Plugin() plugin.Definition {
	return plugin.Define("tool-skill", config{500}, func(c *cordis.Context, config config) error {
		p := &presenter{config: config, c: c, skills: skills.Key.Use(c), tools: tools.Key.Use(c)}
		tool := tools.Define(tools.Tool{
			Name:        toolName,
			Display:     wire.Shows(wire.ReadTool, "name"),
			Description: "Load a skill before a task that it covers.",
			ReadOnly:    true,
		}, p.load, func(_ arguments, l loaded) string { return l.render() })
		// The outermost listener has the last word, which is where an invoked skill belongs.
		return errors.Join(
			p.agents.Attach(c),
			p.tools.Register(c, tool),
			peragent.KeepInView(c, p.enter, cordis.Prepend),
		)
	}, skills.Key, tools.Key)
}

func (p *presenter) load(ctx context.Context, call *tools.Call, args arguments) (loaded, error) {
	skill, err := p.skills.Load(ctx, call.Agent, args.Name)
	if err != nil {
		return loaded{}, err
	} else if skill.NotForModels {
		const userOnly = "skill %q is not available to the model: only the user can invoke it"
		return loaded{}, skills.NotForModels.Errorf(userOnly, args.Name)
	}
	return loadedOf(skill), nil
}

func loadedOf(s *skills.Skill) loaded { return loaded{s.Name, s.Provider, s.Base, s.Content} }

func (l loaded) render() string {
	resources := "This skill has no directory of its own."
	if l.ResourceBase != "" {
		resources = "Base directory: " + escape(l.ResourceBase) + "\nRelative paths in this skill start there. " +
			"Read those files only as you need them."
	}
	return `<skill_content name="` + l.Name + "\">\n<skill_resources>\n" + resources + "\n</skill_resources>\n\n" +
		"<skill_instructions>\n" + l.Content + "\n</skill_instructions>\n</skill_content>"
}

func escape(s string) string {
	return strings.ReplaceAll(strings.ReplaceAll(strings.ReplaceAll(s, "&", "&amp;"), "<", "&lt;"), ">", "&gt;")
}

func (p *presenter) enter(ctx context.Context, step agent.Step, entry *agent.Entry) {
	list, incomplete := p.skills.List(ctx, step.Agent)
	if incomplete == nil && p.tools.Get(step.Agent, toolName) != nil {
		if news := p.news(step.Agent, list); news != "" {
			entry.Messages = append(entry.Messages, llm.NewText(llm.Source{Kind: fromCatalog, Form: "catalog"}, news))
		}
	}
	names, arguments := invoked(step.Input, list)
	for _, name := range names {
		skill, err := p.skills.Load(ctx, step.Agent, name)
		if err != nil {
			p.c.Logger().Warn("cannot load a skill", "error", err)
			continue
		}
		filled := loadedOf(skill)
		if given, ok := arguments[name]; ok {
			filled.Content = skill.Fill(given)
		}
		if skill.IsCommand {
			filled.ResourceBase = step.Agent.Cwd() // The paths in a command start where the person works.
		}
		extra := map[string]json.RawMessage{"name": jsonx.Must(name)}
		source := llm.Source{Kind: fromInvocation, Form: "instructions", Extra: extra}
		entry.Messages = append(entry.Messages, llm.NewText(source, filled.render()))
	}
}

// invoked returns the skills that a person has named as /name, each once. One that
// begins a message has the rest of it as arguments.
func invoked(input []*llm.Message, list []*skills.Skill) (names []string, arguments map[string]string) {
	arguments = map[string]string{}
	for _, m := range input {
		if m.Source.Kind != llm.FromUser {
			continue
		}
		typed := strings.TrimSpace(text.Typed(m.Text()))
		for at, word := range strings.Fields(typed) {
			name, slashed := strings.CutPrefix(word, "/")
			if !slashed {
				continue
			}
			name = skills.Spelling(name)
			offered := func(s *skills.Skill) bool {
				return s.Name == name && !s.NotForUsers && (at == 0 || !s.IsCommand)
			}
			if slices.ContainsFunc(list, offered) && !slices.Contains(names, name) {
				names = append(names, name)
				if at == 0 {
					arguments[name] = strings.TrimSpace(typed[len(word):])
				}
			}
		}
	}
	return names, arguments
}

// news returns the catalogue, unless it is what the model can already see.
func (p *presenter) news(a *agent.Agent, list []*skills.Skill) string {
	c, unlock := p.agents.Lock(a)
	defer unlock()
	fresh, restarted := c.cursor.Advance(a)
	if restarted {
		c.shown = ""
	}
	for _, m := range fresh {
		if m.Source.Kind == fromCatalog {
			c.shown = m.Text()
		}
	}
	if !slices.Equal(list, c.listed) {
		c.listed, c.text = list, p.describe(list)
	}
	current := c.text
	if current == "" && c.shown != "" {
		current = noSkills
	}
	if current == c.shown {
		return ""
	}
	return current
}

const noSkills = "<system-reminder>\nNo skills are available any more.\n" +
	"<available_skills>\n</available_skills>\n</system-reminder>"

func (p *presenter) describe(list []*skills.Skill) string {
	var entries strings.Builder
	for _, skill := range list {
		if !skill.NotForModels && !skill.Unlisted {
			description := text.Line(skill.Description, p.CatalogDescriptionMaxLength)
			entries.WriteString("- " + skill.Name + ": " + escape(description) + "\n")
		}
	}
	if entries.Len() == 0 {
		return ""
	}
	return "<system-reminder>\nThese skills hold instructions for particular tasks. The list replaces any earlier " +
		"one.\n<available_skills>\n" +
		entries.String() +
		"</available_skills>\nIf the task matches a skill, load it with the skill tool before " +
		"you act: a description is not the instructions. Do not load one whose content is already in " +
		"the conversation.\n</system-reminder>"
}
