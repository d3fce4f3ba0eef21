// Package sandboxlocal confines commands with what this machine's kernel offers.
package sandboxlocal

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/dsh-go/dsh/ctxsvc/workspace/sandbox"
	"github.com/dsh-go/dsh/internal/text"
	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/plugin"
	"github.com/dsh-go/dsh/runtime/schema"
)

type config struct {
	Backend                 string   `json:"backend,omitzero" enum:"auto,bubblewrap,landlock,seatbelt" doc:"auto takes the first that works here"`
	ProbeTimeoutMs          int      `json:"probeTimeoutMs,omitzero" min:"1" doc:"milliseconds allowed for trying a back end"`
	RunnerCommand           []string `json:"runnerCommand,omitzero" doc:"a program of your own that takes bubblewrap's arguments"`
	RunnerFailureSignatures []string `json:"runnerFailureSignatures,omitzero" doc:"what that program prints when it cannot confine"`
}

func (c config) Validate() error {
	blank := func(s string) bool { return strings.TrimSpace(s) == "" }
	unpaired := (len(c.RunnerCommand) == 0) != (len(c.RunnerFailureSignatures) == 0)
	if unpaired || slices.ContainsFunc(c.RunnerFailureSignatures, blank) {
		const problem = "must be given exactly when runnerCommand is, with no blank entry"
		return schema.Violations{{Path: schema.Path{"runnerFailureSignatures"}, Problem: problem}}
	}
	return nil
}

// backend is a way to confine.
type backend interface {
	confine(argv []string, policy sandbox.Policy) (sandbox.Confinement, error)
	// freezes reports whether a writable directory takes no new names, for the sake of
	// something guarded in it.
	freezes(policy sandbox.Policy, dir string) bool
	// describe gives its name, and says what would make it stricter.
	describe() sandbox.Backend
}

// choice is the back end in use, and why the stricter ones are not.
type choice struct {
	backend
	passedOver []string
}

// candidate is a back end that may work here.
type candidate struct {
	name string
	open func(prober) (backend, error)
}

type service struct {
	c       *cordis.Context
	chosen  func() (choice, error)
	temp    func() (string, error) // temp returns the temporary directory.
	scratch func() (string, error) // scratch returns a directory of our own within it.
	warned  sync.Map               // warned holds the workspaces that were said to be frozen.
}

// Plugin provides [sandbox.Key].
func Plugin() plugin.Definition {
	defaults := config{Backend: "auto", ProbeTimeoutMs: 5000}
	return plugin.Define("sandbox-local", defaults, func(c *cordis.Context, config config) error {
		s := &service{c: c, chosen: sync.OnceValues(config.choose)}
		s.temp = sync.OnceValues(func() (string, error) { return filepath.EvalSymlinks(os.TempDir()) })
		s.scratch = sync.OnceValues(s.makeScratch)
		return sandbox.Key.Provide(c, s)
	})
}

func (s *service) makeScratch() (string, error) {
	temp, _ := s.temp()
	dir, err := os.MkdirTemp(temp, "dsh-")
	if err != nil {
		return "", err
	}
	return dir, s.c.Defer("temporary directory", func() error { return os.RemoveAll(dir) })
}

func (s *service) Confine(argv []string, policy sandbox.Policy) (sandbox.Confinement, error) {
	chosen, err := s.chosen()
	if err != nil {
		return sandbox.Confinement{}, sandbox.NotRun(policy.Mode, err)
	}
	frozen := func(dir string) bool { return policy.CanWrite(dir) && chosen.freezes(policy, dir) }
	if frozen(policy.Workspace) {
		if _, said := s.warned.LoadOrStore(policy.Workspace, true); !said {
			s.c.Logger().Warn("commands cannot add or remove names at the top of the workspace, "+
				"because it holds something guarded, such as a patch file, "+
				"a plugin, credentials or data of dsh's own: move that out of it, or start in a project",
				"workspace", policy.Workspace)
		}
	}
	var env map[string]string
	if temp, err := s.temp(); err == nil && frozen(temp) {
		if scratch, err := s.scratch(); err == nil {
			env, policy.Writable = map[string]string{"TMPDIR": scratch}, append(slices.Clip(policy.Writable), scratch)
		}
	}
	confinement, err := chosen.confine(argv, policy)
	if err != nil {
		return confinement, sandbox.NotRun(policy.Mode, err)
	}
	confinement.Env = env
	if policy.NoNetwork {
		confinement.NetworkDenials = slices.Clone(networkDenials)
		confinement.Denials = append(confinement.Denials, confinement.NetworkDenials...)
	}
	return confinement, nil
}

// networkDenials lists what programs print when they have no network.
var networkDenials = []string{
	"network is unreachable", "ENETUNREACH", "EAI_AGAIN", "getaddrinfo ENOTFOUND", "failure in name resolution",
	"could not resolve host", "couldn't resolve host", "could not resolve proxy", "failed to lookup address",
	"name or service not known", "nodename nor servname", "dial udp", "read udp", "no such host",
	"UnknownHostException", "unknown host", "temporary failure resolving",
	"couldn't connect to server", "could not connect to server", // curl gives no cause.
}

func (s *service) Backend() (sandbox.Backend, error) {
	chosen, err := s.chosen()
	if err != nil {
		return sandbox.Backend{}, err
	}
	described := chosen.describe()
	described.Advice = slices.Concat(chosen.passedOver, described.Advice)
	return described, nil
}

func (c config) choose() (choice, error) {
	if len(c.RunnerCommand) > 0 {
		return choice{backend: runner{c.RunnerCommand, c.RunnerFailureSignatures}}, nil
	}
	var reasons, passedOver []string
	for _, candidate := range candidates() {
		if c.Backend != "auto" && c.Backend != candidate.name {
			reason := candidate.name + " is stricter, but the config of the sandbox row asks for " + c.Backend + "."
			passedOver = append(passedOver, reason)
			continue
		}
		opened, err := candidate.open(c.probe)
		if err == nil {
			return choice{opened, passedOver}, nil
		}
		reasons = append(reasons, candidate.name+": "+err.Error())
		passedOver = append(passedOver, fmt.Sprintf("%s is stricter, but %v.", candidate.name, err))
	}
	if reasons == nil {
		return choice{}, fmt.Errorf("this system has no %s back end", c.Backend)
	}
	return choice{}, errors.New(strings.Join(reasons, "; "))
}

// prober checks that a command succeeds.
type prober func(argv ...string) error

func (c config) probe(argv ...string) error {
	ctx, cancel := context.WithTimeout(context.Background(), time.Duration(c.ProbeTimeoutMs)*time.Millisecond)
	defer cancel()
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	cmd.Env, cmd.Dir, cmd.WaitDelay = []string{}, "/", time.Second
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%w %s", err, text.Line(string(output), 300))
	}
	return nil
}

// runner is the user's own program, which takes bubblewrap's arguments.
type runner struct{ command, failures []string }

func (runner) freezes(policy sandbox.Policy, dir string) bool { return mountsFreeze(policy, dir) }

func (r runner) describe() sandbox.Backend {
	advice := "Commands can reach any socket that this runner shows them: remove runnerCommand to have those guarded."
	return sandbox.Backend{Name: r.command[0], Advice: []string{advice}}
}

// networkFlags gives a sandbox of bubblewrap's a loopback of its own, and nothing else.
func networkFlags(policy sandbox.Policy) []string {
	if policy.NoNetwork {
		return []string{"--unshare-net"}
	}
	return nil
}

func (r runner) confine(argv []string, policy sandbox.Policy) (sandbox.Confinement, error) {
	flags := append(networkFlags(policy), "--cap-drop", "ALL", "--die-with-parent", "--")
	return sandbox.Confinement{
		Argv:           slices.Concat(r.command, planMounts(policy).args(), flags, argv),
		Enforcement:    sandbox.Full,
		Seals:          true,
		Denials:        []string{"read-only file system", "permission denied"},
		RunnerFailures: r.failures,
	}, nil
}
