package instructions_test

import (
	"context"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/core/session"
	"github.com/dsh-go/dsh/ctxsvc/person/plan"
	"github.com/dsh-go/dsh/ctxsvc/workspace/fs"
	"github.com/dsh-go/dsh/ctxsvc/workspace/fs/filetest"
	"github.com/dsh-go/dsh/ctxsvc/workspace/instructions"
	"github.com/dsh-go/dsh/ctxsvc/workspace/skills"
	"github.com/dsh-go/dsh/ctxsvc/workspace/skills/skillslocal"
	"github.com/dsh-go/dsh/ctxsvc/workspace/skills/skillstool"
	"github.com/dsh-go/dsh/dshtest"
	"github.com/dsh-go/dsh/runtime/plugin"
)

// BenchmarkPreStep measures what instructions, ten skills and plan mode add to a step.
func BenchmarkPreStep(b *testing.B) {
	w := filetest.Boot(b, dshtest.Options{
		Plugins: []plugin.Definition{instructions.Plugin(), skills.Plugin(), skillslocal.Plugin(), skillstool.Plugin(), plan.Plugin()},
	})
	w.Put("AGENTS.md", "Keep it short.")
	for i := range 10 {
		w.Put(fmt.Sprintf(".dsh/skills/s%d.md", i), fmt.Sprintf("---\nname: s%d\ndescription: What it is for.\n---\n", i))
	}
	enter := func(a *agent.Agent) {
		step := agent.Step{Agent: a, Step: session.Step{Step: 2}}
		_, err := agent.PreStep.Run(b.Context(), a.Context(), step, func(context.Context) (agent.Entry, error) { return agent.Entry{}, nil })
		require.NoError(b, err)
	}
	a := w.Agent()
	w.Ask(a, "go")
	b.Run("after a read", func(b *testing.B) {
		for b.Loop() {
			fs.Observed.Notify(a.Context(), fs.Observation{Access: fs.Access{Agent: a, Target: fs.Target{Path: w.At("src/a.go")}}, Version: "1"})
			enter(a)
		}
	})
	b.Run("new agent", func(b *testing.B) {
		for range b.N {
			b.StopTimer()
			a := w.Agent()
			b.StartTimer()
			enter(a)
			b.StopTimer()
			a.Dispose()
		}
	})
}
