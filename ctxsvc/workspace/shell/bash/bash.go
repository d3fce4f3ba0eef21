// Package bash runs each command with bash -c, in the sandbox or without one.
package bash

import (
	"cmp"
	"context"
	"errors"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/workspace/sandbox"
	"github.com/dsh-go/dsh/ctxsvc/workspace/shell"
	"github.com/dsh-go/dsh/ctxsvc/workspace/subprocess"
	"github.com/dsh-go/dsh/ctxsvc/workspace/world"
	"github.com/dsh-go/dsh/internal/text"
	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/plugin"
)

type config struct {
	Cwd            string `json:"cwd,omitzero" doc:"where a command runs if its caller names no directory"`
	TimeoutMs      int64  `json:"timeoutMs,omitzero" min:"1" doc:"milliseconds that a command may run by default"`
	MaxTimeoutMs   int64  `json:"maxTimeoutMs,omitzero" min:"1" doc:"the most milliseconds that a model can ask for"`
	MaxOutputBytes int    `json:"maxOutputBytes,omitzero" min:"1" doc:"the bytes kept of each stream, half from either end"`
	MaxSpillBytes  int64  `json:"maxSpillBytes,omitzero" min:"1" doc:"the longest output, in bytes, that is also saved whole"`
	GraceMs        int64  `json:"graceMs,omitzero" min:"1" doc:"milliseconds between SIGTERM and SIGKILL"`
}

func defaults() config {
	return config{
		TimeoutMs:      120_000,
		MaxTimeoutMs:   600_000,
		MaxOutputBytes: 64_000,
		MaxSpillBytes:  64 << 20,
		GraceMs:        3000,
	}
}

type service struct {
	config
	c        *cordis.Context
	confines bool
	spills   spills
}

// SandboxPlugin provides a [shell.Key] that holds commands to their policy.
func SandboxPlugin() plugin.Definition {
	return plugin.Define("bash-sandbox", defaults(), func(c *cordis.Context, config config) error {
		return provide(&service{config: config, c: c, confines: true})
	}, subprocess.Key, sandbox.Key, sandbox.PolicyKey)
}

// LocalPlugin provides a [shell.Key] that confines nothing.
func LocalPlugin() plugin.Definition {
	return plugin.Define("bash-local", defaults(), func(c *cordis.Context, config config) error {
		return provide(&service{config: config, c: c})
	}, subprocess.Key)
}

func provide(s *service) error {
	return errors.Join(s.c.Defer("spill files", s.spills.close), shell.Key.Provide(s.c, s))
}

func (s *service) Confines() bool { return s.confines }

func (s *service) Timeouts() (usual, longest time.Duration) {
	longest = time.Duration(s.MaxTimeoutMs) * time.Millisecond
	return min(time.Duration(s.TimeoutMs)*time.Millisecond, longest), longest
}

func (s *service) Run(caller context.Context, request shell.Request) (shell.Result, error) {
	if far, ok := world.Of(s.c, agent.From(caller)).Processes.(shell.Runner); ok {
		return far.Run(caller, request)
	}
	timeout := cmp.Or(request.Timeout, time.Duration(s.TimeoutMs)*time.Millisecond)
	timeout = min(timeout, time.Duration(s.MaxTimeoutMs)*time.Millisecond)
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
	result.Stdout, result.Stderr = p.Read()
	if result.Sandbox.RunnerFailed {
		mode, said := result.Sandbox.Mode, text.Line(result.Stderr.Text, 500)
		err = sandbox.Unavailable.Errorf("the %s sandbox is unavailable, because its runner failed: %s", mode, said)
	}
	return result, err
}

func (s *service) Start(ctx context.Context, request shell.Request) (shell.Process, error) {
	w, err := world.Require(s.c, agent.From(ctx), subprocess.Key)
	if err != nil {
		return nil, err
	}
	if far, ok := w.Processes.(shell.Runner); ok {
		return far.Start(ctx, request)
	}
	var cacheEnv map[string]string
	if w.Caches != nil && s.Confines() {
		request.Policy, cacheEnv = w.Caches.Prepare(request.Command, request.Policy)
	}
	confinement, watch, err := s.confine(w, []string{"bash", "-c", "--", request.Command}, request.Policy)
	if err != nil {
		return nil, err
	}
	p := &process{command: request.Command, confinement: confinement, watch: watch, output: s.capture(ctx, w, request)}
	p.stderr.Limit = 4096
	if s.Confines() && request.Policy.Confined() {
		// A push to a repository that cannot be written does not give the system's reason.
		signatures := append([]string{"unable to create temporary object directory"}, confinement.Denials...)
		p.outDenials.signatures, p.errDenials.signatures = signatures, signatures
	}
	if s.Confines() {
		p.mode = request.Policy.Mode
	}
	spec := subprocess.Spec{
		Argv:      confinement.Argv,
		Isolation: confinement.Isolation,
		Dir:       cmp.Or(request.Dir, s.Cwd),
		Env:       shell.Unattended(),
		Stdout:    io.MultiWriter(p.output.Stdout(), &p.outDenials),
		Stderr:    io.MultiWriter(p.output.Stderr(), &p.errDenials, &p.stderr),
		Grace:     time.Duration(s.GraceMs) * time.Millisecond,
	}
	if request.Echo != nil {
		spec.Stdout = io.MultiWriter(spec.Stdout, request.Echo)
		spec.Stderr = io.MultiWriter(spec.Stderr, request.Echo)
	}
	maps.Copy(spec.Env, confinement.Env)
	maps.Copy(spec.Env, request.Env)
	maps.Copy(spec.Env, cacheEnv)
	if request.Stdin != "" {
		spec.Stdin = strings.NewReader(request.Stdin)
	}
	p.program, err = w.Processes.Spawn(ctx, spec)
	if err == nil {
		return p, nil
	}
	watch.End()
	runner := spec.Argv[0]
	if errors.Is(err, subprocess.IsolationFailed) || runner != "bash" && missing(w.Processes, runner) {
		return nil, sandbox.NotRun(p.mode, err)
	}
	return nil, err
}

func (s *service) confine(w world.World, argv []string, policy sandbox.Policy) (
	sandbox.Confinement, sandbox.Watch, error,
) {
	if !s.Confines() {
		policy.Mode = sandbox.FullAccess
	}
	if !policy.Confined() {
		return sandbox.Confinement{Argv: argv}, policy.Watch(), nil
	}
	return policy.Confine(w.Sandbox, argv)
}

func missing(programs subprocess.Service, name string) bool {
	_, err := programs.LookPath(name)
	return err != nil
}

type process struct {
	mode                   sandbox.Mode
	confinement            sandbox.Confinement
	watch                  sandbox.Watch
	command                string
	output                 *subprocess.Capture
	stderr                 subprocess.Tail // stderr is where a runner says that it failed.
	outDenials, errDenials denialLines
	program                subprocess.Process
}

func (p *process) Read() (stdout, stderr subprocess.Output) { return p.output.Take() }

func (p *process) Wait() (shell.Result, error) {
	exit, err := p.program.Wait()
	p.output.Close()
	result := shell.Result{
		ExitCode: &exit.Code, Aborted: exit.Terminated, Lingered: exit.Lingered,
		Sandbox: shell.Sandbox{Mode: p.mode, Enforcement: p.confinement.Enforcement, Undone: p.watch.End()},
	}
	if exit.Signal != "" {
		result.ExitCode, result.Signal = nil, &exit.Signal
	}
	if exit.Code > 0 {
		stderr := strings.ToLower(p.stderr.String())
		printed := func(signature string) bool { return strings.Contains(stderr, strings.ToLower(signature)) }
		result.Sandbox.RunnerFailed = slices.ContainsFunc(p.confinement.RunnerFailures, printed)
	}
	failed := exit.Code > 0
	result.Sandbox.Denied = !result.Sandbox.RunnerFailed && denied(p.command, failed, &p.outDenials, &p.errDenials)
	network := denialLines{signatures: p.confinement.NetworkDenials}
	result.Sandbox.NetworkDenied = result.Sandbox.Denied &&
		slices.ContainsFunc(slices.Concat(p.outDenials.found, p.errDenials.found), network.hasSignature)
	return result, err
}
