package sandbox

import (
	"github.com/dsh-go/dsh/ctxsvc/workspace/subprocess"
	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/fault"
)

// Key is the service that confines commands.
const Key cordis.Key[Service] = "sandbox"

// Unavailable is the code of a command that was not run, since it could not be confined.
const Unavailable fault.Code = "SANDBOX_UNAVAILABLE"

// NotRun returns the error of a command that could not be confined.
func NotRun(mode Mode, cause error) error {
	return Unavailable.Errorf("the command was not run, because the %s sandbox is unavailable: %w", mode, cause)
}

// Service confines commands.
type Service interface {
	// Confine says how to run argv under a policy, or fails with [Unavailable].
	Confine(argv []string, policy Policy) (Confinement, error)
}

// Enforcement says how much of a policy a back end can hold a command to.
type Enforcement string

// The levels of enforcement.
const (
	Full    Enforcement = "full"
	Partial Enforcement = "partial"
)

// Confinement is a command made ready to spawn. It is plain data.
type Confinement struct {
	Argv        []string
	Env         map[string]string
	Isolation   subprocess.Isolation
	Enforcement Enforcement
	// Seals says that the policy's Sealed paths are read-only, and its Substitutes in place.
	Seals bool
	// A failed command's stderr holds one of these, in any case, if it was denied
	// something or if the program that was to confine it failed.
	Denials, RunnerFailures []string
	// NetworkDenials are those of Denials that mean the network.
	NetworkDenials []string
}
