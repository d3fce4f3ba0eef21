package sandboxlocal

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	landlock "github.com/landlock-lsm/go-landlock/landlock/syscall"

	"github.com/dsh-go/dsh/ctxsvc/workspace/sandbox"
	"github.com/dsh-go/dsh/ctxsvc/workspace/subprocess"
	"github.com/dsh-go/dsh/ctxsvc/workspace/subprocess/subprocesslocal/ruleset"
	"github.com/dsh-go/dsh/ctxsvc/workspace/subprocess/subprocesslocal/seccomp"
)

// sharedMemory is written like a temporary directory.
const sharedMemory = "/dev/shm"

type landlocked struct {
	enforcement sandbox.Enforcement
	advice      []string
}

func openLandlock(prober) (backend, error) {
	abi, err := landlock.LandlockGetABIVersion()
	if err != nil {
		const remedy = "it needs Linux 5.13, with landlock in the boot option lsm"
		return nil, fmt.Errorf("the kernel does not offer it (%w); %s", err, remedy)
	}
	if !seccomp.Supported() {
		return nil, errors.New("it needs a 64-bit x86 or Arm machine")
	}
	var l landlocked
	l.enforcement, l.advice = filterLimits()
	if abi < ruleset.TruncateABI {
		l.enforcement = sandbox.Partial
		l.advice = append(l.advice, "Commands can truncate any file of yours: use Linux 6.2 or later.")
	}
	if abi < ruleset.ScopeABI {
		l.advice = append(l.advice, "Commands can signal your other programs: use Linux 6.12 or later.")
	}
	return l, nil
}

func (l landlocked) describe() sandbox.Backend {
	return sandbox.Backend{Name: "Landlock", Advice: l.advice}
}

func (landlocked) freezes(policy sandbox.Policy, dir string) bool {
	return len(ruleset.StepsToward(dir, policy.Guarded())) > 0
}

func (l landlocked) confine(argv []string, policy sandbox.Policy) (sandbox.Confinement, error) {
	isolation := subprocess.Isolation{Ruleset: baseRules(policy), Sockets: reachable(policy), Offline: policy.NoNetwork}
	if policy.Mode == sandbox.WorkspaceWrite {
		isolation.Writable = append([]string{sharedMemory}, policy.Writable...)
		isolation.Protected = policy.Guarded()
		if slices.Contains(policy.Writable, "/") {
			isolation.Protected = append(isolation.Protected, "/dev")
		}
	}
	for _, socket := range isolation.Sockets {
		if filepath.IsAbs(socket) {
			isolation.Ruleset = append(isolation.Ruleset, subprocess.Rule{Path: socket, Access: subprocess.Connect})
		}
	}
	for _, root := range isolation.Writable {
		rule := subprocess.Rule{Path: root, Access: subprocess.Write, Except: isolation.Protected}
		isolation.Ruleset = append(isolation.Ruleset, rule)
	}
	denials := append(socketDenials(), "permission denied")
	return sandbox.Confinement{Argv: argv, Isolation: isolation, Enforcement: l.enforcement, Denials: denials}, nil
}

// baseRules grants what a command has in every mode.
func baseRules(policy sandbox.Policy) []subprocess.Rule {
	// Disks would show every file, and terminals what the user types.
	withheld := append([]string{"/dev"}, policy.Hidden...)
	rules := []subprocess.Rule{
		{Path: "/", Access: subprocess.Read, Except: withheld},
		// The workspace may lie in a directory that cannot be listed.
		{Path: policy.Workspace, Access: subprocess.Read, Except: withheld},
		{Path: sharedMemory, Access: subprocess.Read, Except: policy.Hidden},
	}
	for _, dir := range policy.Readable {
		rules = append(rules, subprocess.Rule{Path: dir, Access: subprocess.Read})
	}
	for _, device := range []string{"null", "zero", "full", "random", "urandom", "tty", "ptmx", "pts/ptmx"} {
		rules = append(rules, subprocess.Rule{Path: "/dev/" + device, Access: subprocess.Write})
	}
	return rules
}
