package wire

import (
	"encoding/json"

	"github.com/dsh-go/dsh/runtime/abi"
)

// ProvideSubagents makes the plugin a provider of subagents, which a tool-subagent row or a workflow can
// name. Each call is one child's whole task, and is cancelled if the child is stopped.
//
// Service: subagents. Grant: subagents:NAME.
const ProvideSubagents abi.Hook[Named, SubagentTask, SubagentResult] = "subagents.provide"

// SubagentTask is what an agent delegates.
type SubagentTask struct {
	Parent       Agent           `json:"parent"`
	Prompt       string          `json:"prompt"`
	Label        string          `json:"label,omitzero"`
	Provider     string          `json:"provider,omitzero" doc:"of the model, if the caller chose one"`
	Model        string          `json:"model,omitzero"`
	Persona      string          `json:"persona,omitzero" doc:"who the child is to be"`
	OutputSchema json.RawMessage `json:"outputSchema,omitzero" doc:"if it is set, the result needs a value that fits it"`
}

// SubagentResult is what came of a task.
type SubagentResult struct {
	Output     string          `json:"output,omitzero" doc:"the child's last words"`
	Value      json.RawMessage `json:"value,omitzero"`
	StopReason string          `json:"stopReason,omitzero" enum:"completed,max-tokens,refusal" doc:"completed if left out"`
	Tokens     int             `json:"tokens,omitzero" doc:"what the task cost, where that is known"`
}
