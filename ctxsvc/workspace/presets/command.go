package presets

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/core/commands"
	"github.com/dsh-go/dsh/ctxsvc/person/approval"
	"github.com/dsh-go/dsh/ctxsvc/workspace/rules"
	"github.com/dsh-go/dsh/internal/jsonx"
	"github.com/dsh-go/dsh/runtime/fault"
)

// command is /permission.
func (s *Service) command(ctx context.Context, a *agent.Agent, input string) (string, error) {
	var err error
	if verb, which, _ := strings.Cut(input, " "); verb == "remove" {
		err = s.removeRules(a, strings.TrimSpace(which))
	} else if input != "" {
		err = s.Select(a, input)
	}
	if err != nil {
		return "", err
	}
	now := s.effective(a)
	const format = "Permission preset: %s (sandbox %s, approval %s). Available: %s."
	facts := []any{s.Current(a), now.Sandbox, now.Approval, names(s.List())}
	kept, err := s.listRules(a)
	if len(kept) == 0 && err == nil {
		return commands.Say(ctx, fault.Code("PERMISSION_PRESET").Messagef(format, facts...)), nil
	}
	var problem string
	if err != nil {
		problem = "\nThe project's rules cannot be read: " + err.Error()
	}
	const heading = "%s\nAllowed without asking (/permission remove NUMBER, or all):"
	said := fault.Code("PERMISSION_RULES").Messagef(format+heading, append(facts, problem)...)
	for i, rule := range kept {
		said.Text += fmt.Sprintf("\n%d. %s: %s", i+1, rule.Scope, rule)
		said.Params = append(said.Params, string(jsonx.Must(rule))) // A front end may word it in another language.
	}
	return commands.Say(ctx, said), nil
}

func (s *Service) listRules(a *agent.Agent) ([]approval.Rule, error) {
	service, ok := rules.Key.Get(s.c)
	if !ok {
		return nil, nil
	}
	return service.List(a)
}

func (s *Service) removeRules(a *agent.Agent, which string) error {
	var kept []approval.Rule
	service, ok := rules.Key.Get(s.c)
	if ok {
		// The session's rules can go though the project's cannot be read. The listing that follows says so.
		kept, _ = service.List(a)
	}
	if which != "all" {
		number, err := strconv.Atoi(which)
		if err != nil || number < 1 || number > len(kept) {
			return fault.Code("NO_SUCH_RULE").Errorf("there is no rule %.20q: "+
				"give a number that /permission lists, or all", which)
		}
		kept = kept[number-1 : number]
	}
	for _, rule := range kept {
		if err := service.Forget(a, rule); err != nil {
			return err
		}
	}
	return nil
}
