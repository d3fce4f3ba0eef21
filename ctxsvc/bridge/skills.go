package bridge

import (
	"context"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/ctxsvc/workspace/skills"
	"github.com/dsh-go/dsh/runtime/wasm"
)

const maxSkillBytes = 256 << 10

func skillAPI() family {
	return family{
		bindings: []wasm.Binding{
			bindHook(wire.RegisterSkill, registerSkill),
		},
		grants: []GrantKind{{
			Syntax: "skills", Code: "MAY_PROVIDE_SKILLS",
			May: "add skills, whose instructions agents follow, also in place of yours with the same names",
		}},
	}
}

func registerSkill(guest wasm.Caller, spec wire.Skill, call func(context.Context, wire.Agent) (string, error)) error {
	skill := skills.Skill{Name: spec.Name, Description: spec.Description, WhenToUse: spec.WhenToUse}
	skill.Reload = func(ctx context.Context, a *agent.Agent) (*skills.Skill, error) {
		ctx, cancel := context.WithTimeout(ctx, defaultTimeout)
		defer cancel()
		content, err := call(ctx, describeAgent(a))
		if err != nil {
			return nil, err
		}
		if len(content) > maxSkillBytes {
			return nil, wire.OverLimit.Errorf("it is larger than the limit of %d KiB for plugins", maxSkillBytes>>10)
		}
		loaded := skill
		loaded.Provider, loaded.Content = guest.Module, content
		return &loaded, nil
	}
	return skills.Key.Use(guest.Context).Register(guest.Context, skill)
}
