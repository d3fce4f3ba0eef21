package tools

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/loader"
	"github.com/dsh-go/dsh/runtime/plugin"
)

// Key is the service.
const Key cordis.Key[*Service] = "tools"

// Changed announces, without a scope, that a tool came or went.
const Changed cordis.Emit[struct{}] = "tools/change"

// Service holds the tools and runs calls.
type Service struct {
	c            *cordis.Context
	rows         *loader.Loader // nil in a tree that has none
	config       Config
	modes        cordis.Registry[Mode]
	tools        cordis.Registry[*Tool]
	restrictions cordis.Registry[Filter]
	guards       cordis.Registry[Guard]
}

// Plugin provides [Key].
func Plugin() plugin.Definition {
	defaults := Config{Mode: Native, MaxParallelSubCalls: 10}
	return plugin.Define("tools", defaults, func(c *cordis.Context, config Config) error {
		rows, _ := loader.Key.Get(c)
		return Key.Provide(c, &Service{c: c, rows: rows, config: config})
	})
}

// Model APIs refuse the whole request if a tool has any other name.
const (
	maxNameLength  = 64
	nameCharacters = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_-"
)

// Register adds tools to c's scope, as effects of c.
func (s *Service) Register(c *cordis.Context, tools ...Tool) error {
	for _, tool := range tools {
		if tool.Name == RunCode {
			return fmt.Errorf("cannot register tool %q: the name is reserved", tool.Name)
		}
		if err := s.register(c, &tool); err != nil {
			return fmt.Errorf("cannot register tool %q: %w", tool.Name, err)
		}
	}
	return nil
}

func (s *Service) register(c *cordis.Context, tool *Tool) error {
	if tool.Name == "" || len(tool.Name) > maxNameLength || strings.Trim(tool.Name, nameCharacters) != "" {
		return fmt.Errorf("a name is 1 to %d letters, digits, _ and -", maxNameLength)
	}
	if err := tool.prepareSchemas(); err != nil {
		return err
	}
	tool.Owner = c.Instance().Name()
	announce := func() { Changed.Notify(s.c, struct{}{}) }
	_, err := c.Effect("tool "+tool.Name, func(c *cordis.Context) error {
		defer announce()
		if err := c.Defer("notice", func() error { announce(); return nil }); err != nil {
			return err
		}
		return s.tools.Add(c, "tool", tool.Name, tool)
	})
	return err
}

// Filter narrows the tools that a scope inherits.
type Filter struct {
	Allow []string `json:"allow,omitzero" doc:"if given, only these tools are kept"`
	Deny  []string `json:"deny,omitzero" doc:"these tools are left out"`
}

// Intersect returns the filter that keeps only what both keep. Either may be nil.
func Intersect(f, other *Filter) *Filter {
	if f == nil {
		return other
	}
	if other == nil {
		return f
	}
	both := &Filter{Allow: other.Allow, Deny: append(slices.Clone(f.Deny), other.Deny...)}
	if f.Allow != nil {
		both.Allow = slices.DeleteFunc(slices.Clone(f.Allow), func(name string) bool { return !other.admits(name) })
	}
	return both
}

func (f Filter) admits(name string) bool {
	return (f.Allow == nil || slices.Contains(f.Allow, name)) && !slices.Contains(f.Deny, name)
}

// Restrict hides inherited tools from c's scope, as an effect of c. Restrictions
// intersect, and never touch the scope's own tools.
func (s *Service) Restrict(c *cordis.Context, filter Filter) error {
	if c.Scope() == nil || filter.Allow == nil && filter.Deny == nil {
		return errors.New("a tool restriction needs a scoped context, and an allow or a deny list")
	}
	for _, name := range slices.Concat(filter.Allow, filter.Deny) {
		if _, _, ok := s.tools.Lookup(c.Scope().Parent(), name); !ok || name == RunCode {
			return UnknownTool.Errorf("the tool restriction names %q, which is not an inherited tool", name)
		}
	}
	return s.restrictions.Add(c, "tool restriction", "", filter)
}

// Guard adds a guard to c's scope, as an effect of c.
func (s *Service) Guard(c *cordis.Context, guard Guard) error {
	return s.guards.Add(c, "tool guard", "", guard)
}

// context is where a caller's tools and events are.
func (s *Service) context(caller *agent.Agent) *cordis.Context {
	if caller == nil {
		return s.c
	}
	return caller.Context()
}

// Get returns the tool that a caller, which may be nil, knows by name, or nil.
func (s *Service) Get(caller *agent.Agent, name string) *Tool {
	scope := s.context(caller).Scope()
	tool, from, _ := s.tools.Lookup(scope, name)
	var hidden bool
	if name == RunCode {
		hidden = s.Config(caller).Mode == Native
	} else if inherited := from != scope; inherited {
		hidden = slices.ContainsFunc(s.restrictions.View(scope), func(f Filter) bool { return !f.admits(name) })
	}
	if hidden {
		return nil
	}
	return tool
}

// Display returns how a caller's calls of a tool show. It is empty for an unknown tool.
func (s *Service) Display(caller *agent.Agent, name string) wire.ToolDisplay {
	if tool := s.Get(caller, name); tool != nil {
		return tool.Display
	}
	return wire.ToolDisplay{}
}

// List returns the tools that a caller, which may be nil, can use, by name.
func (s *Service) List(caller *agent.Agent) []*Tool {
	scope := s.context(caller).Scope()
	tools := s.tools.View(scope)
	restricted := len(s.restrictions.View(scope)) > 0
	tools = slices.DeleteFunc(tools, func(tool *Tool) bool {
		mayBeHidden := restricted || tool.Name == RunCode
		return mayBeHidden && s.Get(caller, tool.Name) == nil
	})
	slices.SortFunc(tools, func(a, b *Tool) int { return strings.Compare(a.Name, b.Name) })
	return tools
}
