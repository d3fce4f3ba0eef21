package rules

import (
	"fmt"
	"slices"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/core/session"
	"github.com/dsh-go/dsh/ctxsvc/person/approval"
	"github.com/dsh-go/dsh/internal/jsonx"
	"github.com/dsh-go/dsh/runtime/yamlfile"
)

// fileName is in dsh's home, which no confined agent can write. It maps each workspace to its rules.
const fileName = "approvals.yaml"

// Set replaces a session's own rules.
const Set session.Type[SessionRules] = "approval/rules"

// SessionRules is all the rules of a session.
type SessionRules struct {
	Rules []approval.Rule `json:"rules"`
}

// List returns the project's rules and then the session's. With an error, it still returns the session's.
func (s *Service) List(a *agent.Agent) ([]approval.Rule, error) {
	own, _ := Set.Last(a.Session())
	file, document, err := s.open()
	if err != nil {
		return own.Rules, err
	}
	rules, err := decode(document, s.project(a))
	if err != nil {
		return own.Rules, fmt.Errorf("%s: %w", file.Path(), err)
	}
	return append(rules, own.Rules...), nil
}

// Remember implements [approval.Memory].
func (s *Service) Remember(a *agent.Agent, rule approval.Rule) error {
	return s.edit(a, rule.Scope, func(rules []approval.Rule) []approval.Rule {
		return append(without(rules, rule), rule)
	})
}

// Forget removes one of the rules that [Service.List] returned.
func (s *Service) Forget(a *agent.Agent, rule approval.Rule) error {
	return s.edit(a, rule.Scope, func(rules []approval.Rule) []approval.Rule { return without(rules, rule) })
}

func without(rules []approval.Rule, rule approval.Rule) []approval.Rule {
	return slices.DeleteFunc(rules, func(other approval.Rule) bool { return other == rule })
}

func (s *Service) edit(a *agent.Agent, scope approval.Scope, change func([]approval.Rule) []approval.Rule) error {
	if scope == approval.Session {
		return a.Session().Update(func(tx *session.Tx) error {
			own, _ := Set.LastIn(tx)
			_, err := Set.Add(tx, SessionRules{change(own.Rules)})
			return err
		})
	}
	file, _, err := s.open()
	if err != nil {
		return err
	}
	project := s.project(a)
	return file.Edit(func(document *yamlfile.Document) error {
		rules, err := decode(document, project)
		if err != nil {
			return fmt.Errorf("%s: %w", file.Path(), err)
		}
		if rules = change(rules); len(rules) == 0 {
			delete(document.Values, project)
			return nil
		}
		for i := range rules {
			rules[i].Scope = "" // The file implies it.
		}
		document.Values[project], err = jsonx.Decode[any](jsonx.Must(rules))
		return err
	})
}

func (s *Service) project(a *agent.Agent) string { return s.policies.Resolve(a).Workspace }

// open reads the file anew at each use, so that a rule which another process removed is gone at once.
func (s *Service) open() (*yamlfile.File, *yamlfile.Document, error) {
	var latest *yamlfile.Document
	file := &yamlfile.File{Accept: func(document *yamlfile.Document) (func(), error) {
		latest = document
		return func() {}, nil
	}}
	err := file.Open(s.c, s.home, yamlfile.Config{Path: fileName})
	return file, latest, err
}

func decode(document *yamlfile.Document, project string) (rules []approval.Rule, _ error) {
	encoded, err := jsonx.Marshal(document.Values[project])
	if err != nil {
		return nil, err
	}
	if err := jsonx.Strict(encoded, &rules); err != nil {
		return nil, fmt.Errorf("the rules of %s: %w", project, err)
	}
	for i := range rules {
		rules[i].Scope = approval.Project
	}
	return rules, nil
}
