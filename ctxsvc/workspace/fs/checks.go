package fs

import "github.com/dsh-go/dsh/ctxsvc/workspace/sandbox"

// These checks are shared by the providers, so that a model hears the same words in every world.

// CheckEdit refuses a target that the policy does not let a file tool change.
func CheckEdit(policy sandbox.Policy, target Target) error {
	if policy.CanEdit(target.Key) {
		return nil
	}
	marker := sandbox.DenialMarker(policy.Mode)
	return SandboxDenied.Errorf("cannot change %s\n%s\n%s", target.Path, marker, sandbox.EscalationHint)
}

// Check compares the guard with the version that a file has now.
func (g Guard) Check(now Version) error {
	switch {
	case g.IfAbsent && now != "":
		return ExistsError()
	case g.IfVersion != "" && g.IfVersion != now:
		return StaleError()
	}
	return nil
}

// ExistsError is the error of a file that was expected not to exist.
func ExistsError() error {
	return NotObserved.Errorf("the file exists and has not been read in this session: read it, then retry")
}

// StaleError is the error of a file that no longer has the expected version.
func StaleError() error {
	return StaleVersion.Errorf("the file has changed since it was last read: read it again, then retry")
}

// HiddenError is the error of a path that the policy does not let an agent read.
func HiddenError(policy sandbox.Policy) error {
	const why = "this holds credentials, stored conversations or the state of a process, which agents may not read"
	return SandboxDenied.Errorf("%s\n%s", why, sandbox.DenialMarker(policy.Mode))
}
