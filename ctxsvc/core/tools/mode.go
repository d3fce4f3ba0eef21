package tools

import (
	"errors"
	"fmt"
	"slices"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/runtime/cordis"
)

// Mode is how a model reaches its tools.
type Mode string

// The modes.
const (
	Native Mode = "native" // it calls them
	Code   Mode = "code"   // it writes programs that do
	Both   Mode = "both"
)

// RunCode is the reserved name of the tool that runs programs. Only the mode
// decides who sees it: restrictions apply to what a program calls.
const RunCode = "run_code"

// Config is the config of [Plugin].
type Config struct {
	Mode                Mode `json:"mode,omitzero" enum:"native,code,both" doc:"Whether models call tools directly, through run_code, or either way."`
	MaxParallelSubCalls int  `json:"maxParallelSubCalls,omitzero" min:"1" doc:"Calls of one program that may overlap."`
}

// Config returns what applies to a caller, which may be nil.
func (s *Service) Config(caller *agent.Agent) Config {
	config := s.config
	if mode, _, ok := s.modes.Lookup(s.context(caller).Scope(), "override"); ok {
		config.Mode = mode
	}
	return config
}

// SetMode overrides the configured mode in c's scope, as an effect of c.
func (s *Service) SetMode(c *cordis.Context, mode Mode) error {
	if !slices.Contains([]Mode{Native, Code, Both}, mode) {
		return fmt.Errorf("a tool mode is native, code or both, not %q", mode)
	}
	return s.modes.Add(c, "tool mode", "override", mode)
}

// RegisterRunCode is [Service.Register] for the tool named [RunCode].
func (s *Service) RegisterRunCode(c *cordis.Context, tool Tool) error {
	tool.Name = RunCode
	return s.register(c, &tool)
}

// Offered returns the tools that a caller's model may call directly, by name.
func (s *Service) Offered(caller *agent.Agent) ([]*Tool, error) {
	mode, runCode := s.Config(caller).Mode, s.Get(caller, RunCode)
	switch {
	case mode != Native && runCode == nil:
		return nil, errors.New("tools mode " + string(mode) + " needs the code-runtime row, which is not running")
	case mode == Code:
		return []*Tool{runCode}, nil
	}
	return s.Usable(caller), nil
}

// Usable is [Service.List] without the tools that cannot work for the caller.
func (s *Service) Usable(caller *agent.Agent) []*Tool {
	return slices.DeleteFunc(s.List(caller), func(tool *Tool) bool { return !tool.usableBy(caller) })
}

// CanUse reports whether [Service.Usable] has a tool.
func (s *Service) CanUse(caller *agent.Agent, name string) bool {
	tool := s.Get(caller, name)
	return tool != nil && tool.usableBy(caller)
}

func (t *Tool) usableBy(caller *agent.Agent) bool {
	return t.Usable == nil || caller == nil || t.Usable(caller)
}

// outOfReach refuses a direct call that has to be made from a program.
func (s *Service) outOfReach(call *Call) error {
	if call.Parent != nil || call.ByPerson || call.Name == RunCode || s.Config(call.Agent).Mode != Code {
		return nil
	}
	call.Tool = nil
	const why = "the only tool is " + RunCode + ", whose program calls the others as tools.<name>(args)"
	return unreviewed{UnknownTool.Errorf("%q cannot be called directly: %s", call.Name, why)}
}
