package sandbox

import "github.com/dsh-go/dsh/runtime/cordis"

// CachesKey is the optional service that gives confined commands caches to write.
const CachesKey cordis.Key[Caches] = "shellCaches"

// Caches stands in for the user's own caches, which a confined command may only read.
type Caches interface {
	// Prepare returns the policy with its workspace's caches made writable, and the
	// variables that point tools at them. It changes only a workspace-write policy.
	Prepare(command string, policy Policy) (Policy, map[string]string)
}
