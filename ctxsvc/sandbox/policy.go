// Package sandbox defines what an agent may do to files, and the service that
// holds commands to it.
package sandbox

import (
	"slices"
	"strings"

	"github.com/dsh-go/dsh/ctxsvc/agent"
	"github.com/dsh-go/dsh/ctxsvc/session"
	"github.com/dsh-go/dsh/runtime/cordis"
)

// Mode says which files may be changed.
type Mode string

// The modes, narrowest first.
const (
	ReadOnly       Mode = "read-only"
	WorkspaceWrite Mode = "workspace-write"
	FullAccess     Mode = "danger-full-access"
)

// WiderThan reports whether m allows strictly more than other.
func (m Mode) WiderThan(other Mode) bool {
	order := []Mode{ReadOnly, WorkspaceWrite, FullAccess}
	return slices.Index(order, m) > slices.Index(order, other)
}

// ModeSet fixes a session's mode until the next such event.
const ModeSet session.Type[ModeChange] = "sandbox/mode"

// ModeChange is a session's own mode.
type ModeChange struct {
	Mode   Mode   `json:"mode"`
	Source string `json:"source,omitzero"` // "delegation" if it came from the parent
}

// PolicyKey is the service that says what an agent may do.
const PolicyKey cordis.Key[Policies] = "sandboxPolicy"

// Policies resolves policies. The agent may be nil.
type Policies interface {
	// Mode returns the session's own mode, or else the configured one.
	Mode(a *agent.Agent) Mode
	// Resolve returns the policy for one call. It follows links anew each time.
	Resolve(a *agent.Agent) Policy
}

// Policy is what one call may do. Each path is canonical, need not exist, and
// covers everything beneath it. The lists do not depend on Mode, so changing
// that alone gives the policy of another mode.
type Policy struct {
	Mode      Mode
	Workspace string
	Writable  []string // the workspace, its git directory, what the user added, and Temporary
	Temporary []string // the temporary areas
	Protected []string // never written while confined, even inside Writable
	Hidden    []string // neither read nor written while confined
	Readable  []string // the agent's own directories inside Hidden, which it may read
	// Invalid says what is wrong with the user's settings. No confined command runs until they are mended.
	Invalid error
}

// Guarded lists the paths that are never written while confined.
func (p Policy) Guarded() []string { return slices.Concat(p.Protected, p.Hidden) }

// Confined reports whether the policy forbids anything.
func (p Policy) Confined() bool { return p.Mode != FullAccess }

// CanRead reports whether dsh may read a canonical path for the agent.
func (p Policy) CanRead(path string) bool {
	if !p.Confined() || Within(path, p.Readable...) {
		return true
	}
	return !Within(path, p.Hidden...) && !describesProcess(path)
}

// CanWrite reports whether dsh may create or change a canonical path for the agent.
func (p Policy) CanWrite(path string) bool {
	if p.Mode != WorkspaceWrite {
		return !p.Confined()
	}
	return Within(path, p.Writable...) && !Within(path, p.Protected...) && !Within(path, p.Hidden...) && !describesProcess(path)
}

// describesProcess matches what shows a process's environment, memory or open files.
func describesProcess(path string) bool {
	rest, ok := strings.CutPrefix(path, "/proc/")
	name, _, _ := strings.Cut(rest, "/")
	return ok && name != "" && (name == "kcore" || name == "self" || name == "thread-self" || strings.Trim(name, "0123456789") == "")
}
