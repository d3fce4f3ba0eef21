// Package bash runs each command with bash -c, in the sandbox or without one.
package bash

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/dsh-go/dsh/ctxsvc/sandbox"
	"github.com/dsh-go/dsh/ctxsvc/shell"
	"github.com/dsh-go/dsh/ctxsvc/subprocess"
	"github.com/dsh-go/dsh/internal/text"
	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/plugin"
)

type config struct {
	Cwd            string `json:"cwd,omitzero" doc:"where a command runs if its caller names no directory"`
	TimeoutMs      int64  `json:"timeoutMs,omitzero" min:"1"`
	MaxTimeoutMs   int64  `json:"maxTimeoutMs,omitzero" min:"1"`
	MaxOutputBytes int    `json:"maxOutputBytes,omitzero" min:"1" doc:"how much of the end of each stream is kept"`
	MaxSpillBytes  int64  `json:"maxSpillBytes,omitzero" min:"1" doc:"the longest stream that is also saved whole"`
	GraceMs        int64  `json:"graceMs,omitzero" min:"1" doc:"the time between SIGTERM and SIGKILL"`
}

func defaults() config {
	return config{TimeoutMs: 120_000, MaxTimeoutMs: 600_000, MaxOutputBytes: 64_000, MaxSpillBytes: 64 << 20, GraceMs: 3000}
}

type service struct {
	config
	programs subprocess.Service
	sandbox  sandbox.Service // nil if commands are not confined
	spills   spills
}

// SandboxPlugin provides a [shell.Key] that holds commands to their policy.
func SandboxPlugin() plugin.Definition {
	return plugin.Define("bash-sandbox", defaults(), func(c *cordis.Context, config config) error {
		return provide(c, &service{config: config, sandbox: sandbox.Key.Use(c)})
	}, subprocess.Key, sandbox.Key, sandbox.PolicyKey)
}

// LocalPlugin provides a [shell.Key] that confines nothing.
func LocalPlugin() plugin.Definition {
	return plugin.Define("bash-local", defaults(), func(c *cordis.Context, config config) error {
		return provide(c, &service{config: config})
	}, subprocess.Key)
}

func provide(c *cordis.Context, s *service) error {
	s.programs = subprocess.Key.Use(c)
	return errors.Join(c.Defer("spill files", s.spills.close), shell.Key.Provide(c, s))
}

func (s *service) Confines() bool { return s.sandbox != nil }

func (s *service) Run(caller context.Context, request shell.Request) (shell.Result, error) {
	timeout := min(cmp.Or(request.Timeout, time.Duration(s.TimeoutMs)*time.Millisecond), time.Duration(s.MaxTimeoutMs)*time.Millisecond)
	ctx, cancel := context.WithCancelCause(caller)
	defer cancel(nil)
	p, err := s.Start(ctx, request)
	if err != nil {
		return shell.Result{}, err
	}
	expired := errors.New("the command timed out")
	defer time.AfterFunc(timeout, func() { cancel(expired) }).Stop()
	result, err := p.Wait()
	if result.Aborted && errors.Is(context.Cause(ctx), expired) {
		result.Aborted, result.TimedOut = false, true
	}
	result.TimeoutMs = timeout.Milliseconds()
	if result.Stdout, result.Stderr = p.Read(); result.Sandbox.RunnerFailed {
		err = sandbox.Unavailable.Errorf("the %s sandbox is unavailable, because its runner failed: %s", result.Sandbox.Mode, text.Line(result.Stderr.Text, 500))
	}
	return result, err
}

func (s *service) Start(ctx context.Context, request shell.Request) (_ shell.Process, err error) {
	p := &process{stdout: s.tail(), stderr: s.tail(), confinement: sandbox.Confinement{Argv: []string{"bash", "-c", "--", request.Command}}}
	if s.Confines() {
		if p.mode = request.Policy.Mode; request.Policy.Confined() {
			if p.confinement, err = s.sandbox.Confine(p.confinement.Argv, request.Policy); err != nil {
				return nil, err
			}
			defer p.confinement.Close()
		}
	}
	spec := subprocess.Spec{
		Argv: p.confinement.Argv, Isolation: p.confinement.Isolation, Dir: cmp.Or(request.Dir, s.Cwd),
		Env:    map[string]string{"NO_COLOR": "1", "TERM": "dumb", "PAGER": "cat", "GIT_PAGER": "cat"},
		Stdout: p.stdout, Stderr: p.stderr, Grace: time.Duration(s.GraceMs) * time.Millisecond,
	}
	maps.Copy(spec.Env, p.confinement.Env)
	maps.Copy(spec.Env, request.Env)
	if request.Stdin != "" {
		spec.Stdin = strings.NewReader(request.Stdin)
	}
	p.wait, err = s.programs.Spawn(ctx, spec)
	if errors.Is(err, subprocess.IsolationFailed) || err != nil && spec.Argv[0] != "bash" && s.missing(spec.Argv[0]) {
		err = sandbox.Unavailable.Errorf("the command was not run, because the %s sandbox is unavailable: %w", p.mode, err)
	}
	if err != nil {
		return nil, err
	}
	return p, nil
}

func (s *service) missing(program string) bool {
	_, err := s.programs.LookPath(program)
	return err != nil
}

func (s *service) tail() *subprocess.Tail {
	return &subprocess.Tail{Limit: s.MaxOutputBytes, Spill: s.spills.create, SpillLimit: s.MaxSpillBytes}
}

type process struct {
	mode           sandbox.Mode
	confinement    sandbox.Confinement
	stdout, stderr *subprocess.Tail
	wait           subprocess.Wait
}

func (p *process) Read() (stdout, stderr subprocess.Output) { return p.stdout.Take(), p.stderr.Take() }

func (p *process) Wait() (shell.Result, error) {
	exit, err := p.wait()
	p.stdout.Close()
	p.stderr.Close()
	result := shell.Result{
		ExitCode: &exit.Code, Aborted: exit.Terminated, Lingered: exit.Lingered,
		Sandbox: shell.Sandbox{Mode: p.mode, Enforcement: p.confinement.Enforcement},
	}
	if exit.Signal != "" {
		result.ExitCode, result.Signal = nil, &exit.Signal
	}
	if exit.Code > 0 {
		stderr := strings.ToLower(p.stderr.String())
		printed := func(signature string) bool { return strings.Contains(stderr, strings.ToLower(signature)) }
		result.Sandbox.RunnerFailed = slices.ContainsFunc(p.confinement.RunnerFailures, printed)
		result.Sandbox.Denied = !result.Sandbox.RunnerFailed && slices.ContainsFunc(p.confinement.Denials, printed)
	}
	return result, err
}
