// Package local confines commands with what this machine's kernel offers.
package local

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/dsh-go/dsh/ctxsvc/sandbox"
	"github.com/dsh-go/dsh/internal/text"
	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/plugin"
	"github.com/dsh-go/dsh/runtime/schema"
)

type config struct {
	Backend                 string   `json:"backend,omitzero" enum:"auto,bubblewrap,landlock,seatbelt" doc:"auto takes the first that works here"`
	ProbeTimeoutMs          int      `json:"probeTimeoutMs,omitzero" min:"1"`
	RunnerCommand           []string `json:"runnerCommand,omitzero" doc:"a program of your own that takes bubblewrap's arguments"`
	RunnerFailureSignatures []string `json:"runnerFailureSignatures,omitzero" doc:"what that program prints when it cannot confine"`
}

func (c config) Validate() error {
	blank := func(s string) bool { return strings.TrimSpace(s) == "" }
	if (len(c.RunnerCommand) == 0) != (len(c.RunnerFailureSignatures) == 0) || slices.ContainsFunc(c.RunnerFailureSignatures, blank) {
		return schema.Violations{{Path: schema.Path{"runnerFailureSignatures"}, Problem: "must be given exactly when runnerCommand is, with no blank entry"}}
	}
	return nil
}

type confine func(argv []string, policy sandbox.Policy) (sandbox.Confinement, error)

// backend is a way to confine, which open checks.
type backend struct {
	name string
	open func(*cordis.Context, prober) (confine, error)
}

type service struct{ chosen func() (confine, error) }

// Plugin provides [sandbox.Key].
func Plugin() plugin.Definition {
	return plugin.Define("sandbox-local", config{Backend: "auto", ProbeTimeoutMs: 5000}, func(c *cordis.Context, config config) error {
		return sandbox.Key.Provide(c, service{sync.OnceValues(func() (confine, error) { return config.choose(c) })})
	})
}

func (s service) Confine(argv []string, policy sandbox.Policy) (confinement sandbox.Confinement, err error) {
	confine, err := s.chosen()
	if err == nil {
		confinement, err = confine(argv, policy)
	}
	if err != nil {
		err = sandbox.Unavailable.Errorf("the command was not run, because the %s sandbox is unavailable: %w", policy.Mode, err)
	}
	return confinement, err
}

func (c config) choose(owner *cordis.Context) (confine, error) {
	if len(c.RunnerCommand) > 0 {
		return c.custom, nil
	}
	var reasons []string
	for _, candidate := range backends() {
		if c.Backend != "auto" && c.Backend != candidate.name {
			continue
		}
		confine, err := candidate.open(owner, c.probe)
		if err == nil {
			return confine, nil
		}
		reasons = append(reasons, candidate.name+": "+err.Error())
	}
	if reasons == nil {
		return nil, fmt.Errorf("this system has no %s back end", c.Backend)
	}
	return nil, errors.New(strings.Join(reasons, "; "))
}

func (c config) custom(argv []string, policy sandbox.Policy) (sandbox.Confinement, error) {
	return sandbox.Confinement{
		Argv:        slices.Concat(c.RunnerCommand, planMounts(policy).args(), []string{"--cap-drop", "ALL", "--die-with-parent", "--"}, argv),
		Enforcement: sandbox.Full, Denials: []string{"read-only file system", "permission denied"}, RunnerFailures: c.RunnerFailureSignatures,
	}, nil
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
