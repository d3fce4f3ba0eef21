// Package snapshot defines the record of what agents do to the files of a workspace, and how it is taken back.
//
// A [Store] belongs to a world, and keeps recordings: each runs from before some work until after
// it. A session's log names its recordings, and [History] reads them by turn.
package snapshot

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"time"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/core/session"
	"github.com/dsh-go/dsh/ctxsvc/workspace/fs"
	"github.com/dsh-go/dsh/ctxsvc/workspace/sandbox"
	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/fault"
)

// The store of the profile's own world, and the history of every session.
const (
	Key        cordis.Key[Store]   = "snapshots"
	HistoryKey cordis.Key[History] = "changes"
)

// The codes of snapshots.
const (
	Gone       fault.Code = "SNAPSHOT_GONE"       // The recording is no longer kept.
	Unfinished fault.Code = "SNAPSHOT_UNFINISHED" // The recording has not ended.
	TooLarge   fault.Code = "SNAPSHOT_TOO_LARGE"  // The workspace is past a limit.
)

// ID names a recording.
type ID string

// NewID names a recording of a session, in that session's folder. Names sort by age.
func NewID(sessionID string) ID {
	return ID(fmt.Sprintf("%s/%016x%.8s", Tag(sessionID), time.Now().UnixNano(), rand.Text()))
}

// Tag stands for a session or a path in a name.
func Tag(text string) string { return fmt.Sprintf("%.12x", sha256.Sum256([]byte(text))) }

// Store keeps recordings. One recording must not be used concurrently. Compare stores to tell
// whether two agents share their files. A store on another machine may leave the errors of Begin,
// KeepOthers and the Cover methods for End to report, so that they cost no round trip.
type Store interface {
	// Begin starts a recording that covers nothing yet, and is deleted with the session.
	Begin(id ID) error
	// CoverWorkspace takes a snapshot of the policy's workspace.
	CoverWorkspace(ctx context.Context, policy sandbox.Policy, id ID) error
	// CoverFile takes a snapshot of one canonical path, which may be ignored or lie anywhere
	// that the policy can read.
	CoverFile(policy sandbox.Policy, id ID, path string) error
	// KeepOthers is called before the agent writes again to a covered path or, if that is empty, to
	// the workspace. It keeps what others may have written there, so that no undo goes back past it.
	KeepOthers(ctx context.Context, policy sandbox.Policy, id ID, path string, activity Activity) error
	// End works out what has changed since it was covered, and who changed it.
	End(ctx context.Context, policy sandbox.Policy, id ID, activity Activity) error
	// Changes returns those of a recording that has ended, in order of path.
	Changes(id ID) ([]Change, error)
	// Content returns that of a file in one of the changes.
	Content(id ID, file State) ([]byte, error)
	// Apply makes changes of a recording, or their reverses, wherever the path is still as
	// the change found it. It returns what became of each.
	Apply(policy sandbox.Policy, id ID, changes []Change) []Outcome
}

// State is what was at a path. The zero value is nothing.
type State struct {
	Kind        fs.Kind
	Permissions uint32
	Target      string // of a link
	Hash        string // of a file's content; empty if that was not kept
}

// Change is a path that differs between the ends of a recording.
type Change struct {
	Path          string
	Before, After State
	// Doubtful marks a change that a [Person] made, which is never taken back.
	Doubtful bool
	// Unsure marks one that [Either] made, which is taken back only on request.
	Unsure bool
	// Partial marks one that starts from what a person saved during the recording.
	Partial bool
}

// Reverse returns the change that takes c back.
func (c Change) Reverse() Change {
	c.Before, c.After = c.After, c.Before
	return c
}

// Outcome is what became of a change that was to be applied.
type Outcome string

// The outcomes. After all but the first two, the path was left although it differs.
const (
	Applied   Outcome = "applied"
	Needless  Outcome = "needless"
	Edited    Outcome = "changed since"
	NotKept   Outcome = "no copy was kept"
	Forbidden Outcome = "the sandbox forbids it"
	Failed    Outcome = "cannot be written"
	Unsure    Outcome = "may be your own edit"
	Partial   Outcome = "taken back only to your own edit"
)

// History is what the turns of a session have changed. A turn is numbered from 1 among those that
// have not been undone, and includes the work that it led to. Turn 0 stands for all of them.
type History interface {
	// Turns lists those that changed files. The agent is nil unless the session is live.
	Turns(a *agent.Agent, header session.Header, log []session.Event) ([]Turn, error)
	// Diff returns what a turn changed.
	Diff(a *agent.Agent, header session.Header, log []session.Event, turn int) ([]FileDiff, error)
	// Revert takes back what a turn did to the file that a [FileDiff] names, and tells the model.
	Revert(ctx context.Context, a *agent.Agent, turn int, name string) error
	// Record calls change, which writes an agent's files without a tool, and counts that as the agent's work.
	Record(ctx context.Context, a *agent.Agent, change func())
	// Attribute calls run, which does something for an agent between its calls, and judges what
	// changes meanwhile as it does for a command with this input.
	Attribute(ctx context.Context, a *agent.Agent, input string, run func())
}

// Turn is a person's message and the work that it led to.
type Turn struct {
	Number int    `json:"number"`
	Prompt string `json:"prompt"`
}

// FileDiff is a change as people read it.
type FileDiff struct {
	Name    string `json:"name"`            // It is relative inside the workspace, and quoted if it is not plain text.
	Status  string `json:"status"`          // added, deleted or modified
	Modes   string `json:"modes,omitzero"`  // the old and the new, if they differ
	Unified string `json:"diff,omitzero"`   // It is empty if only the mode differs.
	Opaque  bool   `json:"opaque,omitzero"` // It is binary, or too large to show.
	Added   int    `json:"added"`
	Removed int    `json:"removed"`
}
