package wire

// Worktree is the isolation of a child that works in a copy of its parent's files.
const Worktree = "worktree"

// What has become of the changes of an isolated child.
const (
	ChangesNone      = "none"
	ChangesMerged    = "merged"
	ChangesConflict  = "conflict"
	ChangesHeld      = "held" // The script will decide.
	ChangesKept      = "kept" // The child failed.
	ChangesDiscarded = "discarded"
)

// Changes is what an isolated child did to its copy of the files.
type Changes struct {
	Status    string   `json:"status" enum:"none,merged,conflict,held,kept,discarded"`
	Branch    string   `json:"branch,omitzero" doc:"its last commit is the work, until that is merged or discarded"`
	Files     []string `json:"files" doc:"from the top of the repository; at most the first 1000"`
	FileCount int      `json:"fileCount"`
	Conflicts []string `json:"conflicts,omitzero" doc:"the paths that kept the work from being merged"`
	Reason    string   `json:"reason,omitzero" doc:"why it was not merged"`
}
