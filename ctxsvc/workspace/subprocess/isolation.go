package subprocess

// Isolation is the part of a sandbox that cannot be put in a program's argv. It is plain data, and its
// paths are those of the machine that runs the program.
// With a wrapper or a ruleset the program also loses the privileges that could undo it.
type Isolation struct {
	// Wrapper is a command, such as bwrap, that runs the command after it in a
	// sandbox. It is slow to start, so one run of it serves all the programs that
	// have the same Wrapper and Version.
	Wrapper []string `json:"wrapper,omitzero"`
	Version string   `json:"version,omitzero"`
	// Ruleset, unless it is nil, lists all the access to files that Landlock leaves the program.
	Ruleset []Rule `json:"ruleset,omitzero"`
	// A ruleset does not govern a file's mode, owner, times or extended attributes.
	// With one, those can be changed only beneath Writable, and not beneath Protected.
	Writable  []string `json:"writable,omitzero"`
	Protected []string `json:"protected,omitzero"`
	// An isolated program can connect to the Unix sockets that isolated programs made,
	// and to those at or beneath Sockets. An abstract name follows an "@".
	Sockets []string `json:"sockets,omitzero"`
	// Offline leaves of the network only TCP over loopback to the servers of isolated programs.
	Offline bool `json:"offline,omitzero"`
	// Untracked is for a program that can write nothing which needs guarding. A [Tracker] passes over it.
	Untracked bool `json:"untracked,omitzero"`
}

// Rule grants access at and beneath a path, but not at or beneath the exceptions.
// It grants nothing if the path is missing or leads through a link.
type Rule struct {
	Path   string   `json:"path"`
	Access Access   `json:"access"`
	Except []string `json:"except,omitzero"`
}

// Access is what a [Rule] grants.
type Access string

// The kinds of access.
const (
	Read    Access = "read"
	Write   Access = "write" // It includes reading, and making and removing names.
	Connect Access = "connect"
)
