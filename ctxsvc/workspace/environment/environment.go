// Package environment tells a model the date and where it works: the directory, the system
// and the state of git. It reads a few small files of the agent's world, and runs no program.
package environment

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/core/agent/peragent"
	"github.com/dsh-go/dsh/ctxsvc/core/prompt"
	"github.com/dsh-go/dsh/ctxsvc/core/session"
	"github.com/dsh-go/dsh/ctxsvc/workspace/fs"
	"github.com/dsh-go/dsh/ctxsvc/workspace/sandbox"
	"github.com/dsh-go/dsh/ctxsvc/workspace/world"
	"github.com/dsh-go/dsh/internal/text"
	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/plugin"
)

const (
	name         = "environment"
	maxFileBytes = 8 << 10
	maxNameChars = 200

	// sharedFor is how long the children of one agent get the same report.
	sharedFor = time.Second
)

type reporter struct {
	c      *cordis.Context
	agents peragent.State[report]
	broods peragent.State[shared] // by parent
}

// shared is the report that a parent's children were last given.
type shared struct {
	made time.Time
	text string
}

// report is made once in a turn, so that a step costs nothing.
type report struct {
	turn int // It is where in the log the turn starts.
	text string
}

// Plugin adds to the runtime context, which follows the part of a request that providers cache.
func Plugin() plugin.Definition {
	return plugin.Simple(name, func(c *cordis.Context) error {
		r := &reporter{c: c}
		return errors.Join(
			r.agents.Attach(c),
			r.broods.Attach(c),
			prompt.Key.Use(c).Context(c, prompt.Section{Name: name, Order: 100}),
			prompt.Assembling.On(c, r.fill),
		)
	}, prompt.Key)
}

// fill does the work of a section's Compute, which could not be cancelled.
func (r *reporter) fill(
	ctx context.Context, a *agent.Agent, next cordis.Next[prompt.Assembly],
) (prompt.Assembly, error) {
	assembly, err := next(ctx)
	if err != nil {
		return assembly, err
	}
	if at := slices.IndexFunc(assembly.Contexts, func(s prompt.Section) bool { return s.Name == name }); at >= 0 {
		assembly.Contexts[at].Text = r.current(ctx, a)
	}
	return assembly, nil
}

func (r *reporter) current(ctx context.Context, a *agent.Agent) string {
	var turn int
	a.Session().View(func(tx *session.Tx) { turn, _ = tx.OpenTurn() })
	last, unlock := r.agents.Lock(a)
	defer unlock()
	if last.text == "" {
		*last = report{turn, r.first(ctx, a)}
	} else if last.turn != turn {
		*last = report{turn, describe(ctx, world.Of(r.c, a), a)}
	}
	return last.text
}

// first spares a fan-out from reading the same files for each of its children.
func (r *reporter) first(ctx context.Context, a *agent.Agent) string {
	parent := a.Owner()
	if parent == nil || parent.Place() != a.Place() {
		return describe(ctx, world.Of(r.c, a), a)
	}
	last, unlock := r.broods.Lock(parent)
	defer unlock()
	if time.Since(last.made) < sharedFor {
		return last.text
	}
	text := describe(ctx, world.Of(r.c, a), a)
	if ctx.Err() == nil { // Otherwise some files were not read.
		*last = shared{time.Now(), text}
	}
	return text
}

func describe(ctx context.Context, here world.World, a *agent.Agent) string {
	lines := []string{"Date: " + time.Now().Format("2006-01-02 (Monday)")}
	if a.Cwd() != "" {
		lines = append(lines, "Working directory: "+a.Cwd())
	}
	system := here.Platform
	if here.Files != nil && here.Policies != nil {
		files := reader{here.Files, here.Policies.Resolve(a)}
		system = strings.TrimSpace(system + " " + files.distribution(ctx))
		if a.Cwd() != "" {
			lines = append(lines, "Git: "+files.git(ctx, a.Cwd()))
		}
	}
	if system != "" {
		lines = append(lines, "System: "+system)
	}
	return strings.Join(lines, "\n")
}

// reader takes what is missing, withheld or too large as empty.
type reader struct {
	files  fs.FS
	policy sandbox.Policy
}

func (r reader) read(ctx context.Context, path string) string {
	content, err := fs.ReadUnasked(ctx, r.files, r.policy, path, maxFileBytes)
	if err != nil {
		return ""
	}
	return strings.TrimSpace(content)
}

func (r reader) exists(ctx context.Context, path string) bool {
	_, err := r.files.Stat(ctx, path)
	return err == nil
}

func (r reader) distribution(ctx context.Context) string {
	for line := range strings.Lines(r.read(ctx, "/etc/os-release")) {
		if value, ok := strings.CutPrefix(line, "PRETTY_NAME="); ok {
			return fmt.Sprintf("(%s)", text.Line(strings.Trim(value, "\"'\n"), maxNameChars))
		}
	}
	return ""
}
