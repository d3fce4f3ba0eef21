// Package skills holds instructions that a model loads only when a task calls for them.
package skills

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"unicode"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/fault"
	"github.com/dsh-go/dsh/runtime/plugin"
)

// Key is the service.
const Key cordis.Key[*Service] = "skills"

// ToolName is the tool with which a model loads a skill.
const ToolName = "skill"

// Changed announces, without a scope, that the skills may differ.
const Changed cordis.Emit[struct{}] = "skills/change"

// The codes of skills.
const (
	InvalidName  fault.Code = "SKILL_INVALID_NAME"
	Unknown      fault.Code = "SKILL_NOT_FOUND"
	NotForModels fault.Code = "SKILL_NOT_MODEL_INVOCABLE"
)

// runtimeRank is that of a registered skill: after a project's and before a user's.
const runtimeRank = 250

// Skill is a named piece of instructions.
type Skill struct {
	Name, Description, WhenToUse string
	Metadata                     map[string]any
	NotForModels, NotForUsers    bool
	// Unlisted keeps it out of the model's catalogue, because the prompt names it.
	Unlisted bool
	// IsCommand marks a prompt that counts only at the start of a message, and takes the rest as arguments.
	IsCommand bool
	Usage     string // Usage says what may follow the name.

	Provider string
	Source   string // Source says which of the provider's places it is from.
	Rank     int    // Of two with one name, the lower wins.
	Base     string // Base is the directory that its relative paths start from, if any.
	Content  string
	// Reload, if set, gives the skill as it is now, with its content.
	Reload func(context.Context, *agent.Agent) (*Skill, error)
}

// Provider lists the skills that an agent, which may be nil, has from one kind of
// place. It is called at every step. An error says that the list is incomplete.
type Provider func(context.Context, *agent.Agent) ([]*Skill, error)

type placed struct {
	list  Provider
	depth int // It is the depth of the provider's scope.
}

// Service merges the skills of all providers.
type Service struct {
	c         *cordis.Context
	providers cordis.Registry[placed]
}

// Plugin provides [Key].
func Plugin() plugin.Definition {
	return plugin.Simple("skill", func(c *cordis.Context) error { return Key.Provide(c, &Service{c: c}) })
}

// NameFrom makes a name of any title: its letters and digits, in lower case and joined by hyphens.
func NameFrom(title string) string {
	separates := func(r rune) bool { return !unicode.In(r, unicode.Letter, unicode.Mark, unicode.Digit) }
	return strings.Join(strings.FieldsFunc(strings.ToLower(title), separates), "-")
}

// Spelling returns a name as it is listed, if it was given with capitals, spaces, underscores, dots or colons.
func Spelling(name string) string {
	return strings.NewReplacer("_", "-", " ", "-", ".", "-", ":", "-").Replace(strings.ToLower(name))
}

// CheckName refuses a name that is not in kebab-case.
func CheckName(name string) error {
	if name == "" || name != NameFrom(name) {
		return InvalidName.Errorf("invalid skill name %q: use lower-case letters and digits, joined by hyphens", name)
	}
	return nil
}

// Provide adds a provider to c's scope, as an effect of c.
func (s *Service) Provide(c *cordis.Context, name string, provider Provider) error {
	p := placed{list: provider}
	for scope := c.Scope(); scope != nil; scope = scope.Parent() {
		p.depth++
	}
	announce := func() error { Changed.Notify(s.c, struct{}{}); return nil }
	return errors.Join(c.Defer("notice", announce), s.providers.Add(c, "skill provider", name, p), announce())
}

// Register adds one skill to c's scope, as an effect of c.
func (s *Service) Register(c *cordis.Context, skill Skill) error {
	if err := CheckName(skill.Name); err != nil {
		return err
	}
	skill.Provider, skill.Source, skill.Rank = "runtime", "runtime", runtimeRank
	list := func(context.Context, *agent.Agent) ([]*Skill, error) { return []*Skill{&skill}, nil }
	return s.Provide(c, "runtime "+skill.Name, list)
}

// List returns the skills of an agent, which may be nil, by name. A nearer scope
// beats any rank. After an error the list is incomplete.
func (s *Service) List(ctx context.Context, a *agent.Agent) (list []*Skill, err error) {
	var scope *cordis.Scope
	if a != nil {
		scope = a.Context().Scope()
	}
	type candidate struct {
		*Skill
		depth int
	}
	var all []candidate
	for _, p := range s.providers.View(scope) {
		found, incomplete := p.list(ctx, a)
		err = errors.Join(err, incomplete)
		for _, skill := range found {
			all = append(all, candidate{skill, p.depth})
		}
	}
	slices.SortStableFunc(all, func(a, b candidate) int {
		return cmp.Or(strings.Compare(a.Name, b.Name), b.depth-a.depth, a.Rank-b.Rank)
	})
	for _, c := range slices.CompactFunc(all, func(a, b candidate) bool { return a.Name == b.Name }) {
		list = append(list, c.Skill)
	}
	return list, err
}

// Load returns a skill as it is now, with its content.
func (s *Service) Load(ctx context.Context, a *agent.Agent, name string) (*Skill, error) {
	name = Spelling(name)
	if err := CheckName(name); err != nil {
		return nil, err
	}
	list, _ := s.List(ctx, a) // What was found can be used.
	at := slices.IndexFunc(list, func(skill *Skill) bool { return skill.Name == name })
	if at < 0 {
		return nil, Unknown.Errorf("unknown skill %q", name)
	} else if list[at].Reload == nil {
		return list[at], nil
	}
	skill, err := list[at].Reload(ctx, a)
	if err == nil && skill.Name != name {
		err = errors.New("it has been renamed")
	}
	if err != nil {
		return nil, Unknown.Errorf("skill %q is no longer available: %w", name, err)
	}
	return skill, nil
}
