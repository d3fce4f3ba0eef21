package wire

import "github.com/dsh-go/dsh/runtime/abi"

// RegisterSkill adds a skill. The plugin is asked for its instructions each time that an agent loads it.
//
// Service: skills. Grant: skills.
const RegisterSkill abi.Hook[Skill, Agent, string] = "skills.register"

// Skill describes a skill.
type Skill struct {
	Name        string `json:"name" doc:"in kebab-case"`
	Description string `json:"description" minLength:"1" maxLength:"1024"`
	WhenToUse   string `json:"whenToUse,omitzero" maxLength:"1024"`
}
