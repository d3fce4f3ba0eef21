// Package sandbox defines what an agent may do to files, and the service that
// holds commands to it.
package sandbox

import (
	"slices"
	"strings"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/core/session"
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

// NetworkSwitch is a [Policies] that can answer [Policy.CanUseNetwork] without looking at any file.
type NetworkSwitch interface {
	CanUseNetwork(a *agent.Agent) bool
}

// StateDirs is a [Policies] that can open to a program the directories of its own state and login.
type StateDirs interface {
	// GrantStateDir makes a directory, which starts with / or ~/, and returns a policy that can write it.
	GrantStateDir(policy Policy, dir string) (Policy, error)
}

// Policy is what one call may do. Each path is canonical, need not exist, and
// covers everything beneath it. The lists do not depend on Mode, so changing
// that alone gives the policy of another mode.
type Policy struct {
	Mode      Mode
	Workspace string
	Writable  []string // Projects, Temporary and any caches
	Projects  []string // Projects lists the workspace, what the user added, and their git directories.
	Temporary []string // Temporary lists the temporary areas.
	Protected []string // Protected paths are never written while confined, even inside Writable.
	Hidden    []string // Hidden paths are neither read nor written while confined.
	// Readable lists what may be read inside Hidden: the agent's own directories, and what the user opened.
	Readable []string

	// Credentials are the paths of Hidden that belong to other programs. They exist.
	Credentials []string
	// Installs are the paths of Protected that hold the user's tools and their caches.
	Installs    []string
	Substitutes []Substitute
	// Sealed is what the back end should keep read-only for one command, if that freezes nothing.
	Sealed []string
	Guard  Guard // Guard may be nil.

	// Sockets lists the Unix sockets outside the sandbox that the user has opened to commands.
	// An abstract name follows an "@".
	Sockets []string
	// NoNetwork withholds the network while confined.
	// A tool that uses it for the agent must ask [Policy.CanUseNetwork].
	NoNetwork bool
	// Invalid says what is wrong with the user's settings. No confined command runs until they are mended.
	Invalid error
}

// Substitute is a copy of a hidden file without its secrets. A back end that cannot put
// it in the file's place sets a variable instead, if the file's tool has one.
type Substitute struct {
	Path, Copy      string
	Variable, Value string
}

// Guarded lists the paths that are never written while confined.
func (p Policy) Guarded() []string { return slices.Concat(p.Protected, p.Hidden) }

// Confined reports whether the policy forbids anything.
func (p Policy) Confined() bool { return p.Mode != FullAccess }

// CanUseNetwork reports whether the agent may reach other machines.
func (p Policy) CanUseNetwork() bool { return !p.Confined() || !p.NoNetwork }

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
	isGuarded := Within(path, p.Protected...) || Within(path, p.Hidden...) || describesProcess(path)
	return Within(path, p.Writable...) && !isGuarded
}

// describesProcess matches what shows a process's environment, memory or open files.
func describesProcess(path string) bool {
	rest, ok := strings.CutPrefix(path, "/proc/")
	name, _, _ := strings.Cut(rest, "/")
	isNumber := name != "" && strings.Trim(name, "0123456789") == ""
	return ok && (isNumber || name == "kcore" || name == "self" || name == "thread-self")
}
