package sandbox

import "github.com/dsh-go/dsh/ctxsvc/core/agent"

// Deferrer is the [Policies] of another machine, where Resolve costs a round trip.
type Deferrer interface {
	// Deferred returns policies that hold only a mode and a workspace until they reach that machine.
	Deferred() Policies
}

// Deferred is for a caller that only hands its policy to the world's services. It may
// change the mode, but must not ask the policy what it allows.
func Deferred(policies Policies) Policies {
	if far, ok := policies.(Deferrer); ok {
		return far.Deferred()
	}
	return policies
}

// Portable is a [Policies] whose like on another machine can work out the policies there.
type Portable interface {
	// Export returns what the user and the session have chosen for an agent, which may be nil.
	Export(a *agent.Agent) []byte
	// Import makes those choices hold for the agent's stand-in.
	Import(a *agent.Agent, choices []byte) error
}
