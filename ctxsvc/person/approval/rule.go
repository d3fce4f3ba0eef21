package approval

import (
	"context"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/runtime/cordis"
)

// MemoryKey is the service that remembers approvals. Without it, each covers one call.
const MemoryKey cordis.Key[Memory] = "approvalRules"

// Memory keeps the rules that a person has agreed to.
type Memory interface {
	// Recall returns the rule that allows an action. If there is none, it may offer one that would.
	Recall(ctx context.Context, a *agent.Agent, action Action) (allowing, offer *Rule)
	// Remember keeps a rule for as long as its scope says.
	Remember(a *agent.Agent, rule Rule) error
}

// Action is what a call would do in a wider sandbox mode: run a command, or change a file.
type Action struct {
	Mode    string
	Command string
	// Path is the command's directory, or else the file. It has no links in it.
	Path string
	// Preview may be nil, and may return nil. It is called only if a person is asked.
	Preview func() *Change
}

// Change is what a call would do to a file.
type Change struct {
	Path   string `json:"path"` // Path has no links in it.
	Diff   string `json:"diff"` // Diff is unified, and whole.
	Before string `json:"-"`
	After  string `json:"-"`
}

// Scope says how long a rule lasts.
type Scope string

// The scopes.
const (
	Session Scope = "session"
	Project Scope = "project"
)

// Rule allows a command in one directory or, if it has no command, changes to the files beneath one.
type Rule struct {
	Command   string `json:"command,omitzero"` // Command is quoted as for a shell.
	Prefix    bool   `json:"prefix,omitzero"`  // Prefix lets ordinary arguments follow Command.
	Directory string `json:"directory"`
	// From is the narrowest mode of a session in which the rule holds, and Mode the widest that it grants.
	From  string `json:"from"`
	Mode  string `json:"mode"`
	Scope Scope  `json:"scope,omitzero"`
}

// String says what the rule allows.
func (r Rule) String() string {
	what := "edits under " + r.Directory
	if r.Prefix {
		what = "`" + r.Command + " …` in " + r.Directory
	} else if r.Command != "" {
		what = "`" + r.Command + "` in " + r.Directory
	}
	return what + ", with " + r.Mode
}
