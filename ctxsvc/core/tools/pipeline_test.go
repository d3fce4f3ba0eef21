package tools_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/ctxsvc/core/tools"
	"github.com/dsh-go/dsh/dshtest"
	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/fault"
	"github.com/dsh-go/dsh/runtime/schema"
)

type operand struct {
	N int `json:"n"`
}

func double(name string) tools.Tool {
	return tools.Define(tools.Tool{Name: name},
		func(_ context.Context, _ *tools.Call, a operand) (int, error) { return 2 * a.N / min(a.N, 1), nil },
		func(_ operand, n int) string { return fmt.Sprint("it is ", n) })
}

func boot(t *testing.T, all ...tools.Tool) (*dshtest.Tree, *tools.Service) {
	tree := dshtest.Boot(t, dshtest.Options{})
	registry := dshtest.Service(tree, tools.Key)
	require.NoError(t, registry.Register(tree.Context, all...))
	return tree, registry
}

func TestEveryFailureIsAResult(t *testing.T) {
	liar := double("liar")
	liar.Execute = func(context.Context, *tools.Call) (tools.Output, error) {
		return tools.Output{Value: json.RawMessage(`"4"`)}, nil
	}
	slow := double("slow")
	slow.Timeout, slow.Execute = time.Millisecond, func(ctx context.Context, _ *tools.Call) (tools.Output, error) {
		<-ctx.Done()
		return tools.Output{Value: 1}, nil
	}
	tree, _ := boot(t, double("double"), liar, slow)
	assert.Equal(t, "it is 4", tree.Call(nil, "double", ` {"n": 2.0, "other": 9} `).Text)
	for _, failure := range []struct {
		tool, args, text string
		code             fault.Code
	}{
		{"double", "", "n is required", tools.InvalidArgs},
		{"double", `{"n": 2, "N": 9}`, "N", tools.InvalidArgs},
		{"double", `{"n": 1`, "not valid JSON", tools.InvalidArgs},
		{"double", `{"n": 1, "n": 2}`, "duplicate", tools.InvalidArgs},
		{"double", `{"n": 0}`, "divide by zero", fault.Unknown},
		{"triple", `{}`, "triple", tools.UnknownTool},
		{"liar", `{"n": 2}`, "must be of type integer", tools.InvalidOutput},
		{"slow", `{"n": 2}`, "timed out", tools.TimedOut},
	} {
		result := tree.Call(nil, failure.tool, failure.args)
		assert.Equal(t, failure.code, fault.CodeOf(result.Err), failure)
		assert.Regexp(t, "^Error: .*"+failure.text, result.Text)
	}
}

func TestRegistrationIsChecked(t *testing.T) {
	tree, registry := boot(t, double("double"))
	require.ErrorContains(t, registry.Register(tree.Context, double("double")), "already registered")
	require.ErrorContains(t, registry.Register(tree.Context, double("two words")), "letters")
	odd := double("odd")
	odd.Parameters = json.RawMessage(`{"type": "object", "$ref": "#/nowhere"}`)
	require.ErrorIs(t, registry.Register(tree.Context, odd), schema.Unsupported)
}

func TestPolicies(t *testing.T) {
	tree, registry := boot(t, double("double"))
	decide := func(decision tools.Decision) func(*cordis.Context) error {
		return func(c *cordis.Context) error {
			return tools.PreExecute.On(c, func(context.Context, *tools.Call, cordis.Next[tools.Decision]) (tools.Decision, error) {
				return decision, nil
			})
		}
	}
	review := func(review tools.Review) func(*cordis.Context) error {
		return func(c *cordis.Context) error {
			return tools.PostExecute.On(c, func(context.Context, tools.Outcome, cordis.Next[tools.Review]) (tools.Review, error) {
				return review, nil
			})
		}
	}
	guard := func(guard tools.Guard) func(*cordis.Context) error {
		return func(c *cordis.Context) error { return registry.Guard(c, guard) }
	}
	for want, install := range map[string]func(*cordis.Context) error{
		"Error: not today":       decide(tools.Decision{Deny: true, Reason: "not today"}),
		"there is nobody to ask": decide(tools.Decision{Ask: true}),
		"Error: guarded":         guard(func(context.Context, *tools.Call) error { return errors.New("guarded") }),
		"Error: panic: broken":   guard(func(context.Context, *tools.Call) error { panic("broken") }),
		"Error: try again":       review(tools.Review{Block: "try again"}),
		"reworded":               review(tools.Review{Text: new("reworded")}),
		"it is 7":                review(tools.Review{Value: json.RawMessage("7")}),
		"its own schema":         review(tools.Review{Value: json.RawMessage("true")}),
	} {
		a, seen := tree.Agent(), ""
		require.NoError(t, errors.Join(install(a.Context()), tools.Finished.On(a.Context(), func(o tools.Outcome) error { seen = o.Result.Text; return nil })))
		assert.Contains(t, tree.Call(a, "double", `{"n": 2}`).Text, want)
		assert.Contains(t, seen, want)
		assert.Equal(t, "it is 4", tree.Call(tree.Agent(), "double", `{"n": 2}`).Text, "another agent is not affected")
	}
}

func TestWrapperCannotShedTheCallersCancellation(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	wait := double("wait")
	wait.Execute = func(ctx context.Context, _ *tools.Call) (tools.Output, error) {
		cancel()
		<-ctx.Done()
		return tools.Output{Value: 1}, nil
	}
	tree, registry := boot(t, wait)
	require.NoError(t, tools.Execute.On(tree.Context, func(_ context.Context, _ *tools.Call, next cordis.Next[tools.Output]) (tools.Output, error) {
		return next(context.Background())
	}))
	require.ErrorIs(t, registry.Run(ctx, tools.NewCall(nil, "1", "wait", `{"n": 1}`)).Err, tools.Aborted)
}

func TestRestrictionsAndShadowing(t *testing.T) {
	tree, registry := boot(t, double("a"), double("b"), double("c"))
	agent := tree.Agent()
	names := func() (names string) {
		for _, tool := range registry.List(agent) {
			names += tool.Name + tool.Description
		}
		return names
	}
	require.Error(t, registry.Restrict(tree.Context, tools.Filter{Deny: []string{"a"}}), "it needs a scope")
	require.ErrorIs(t, registry.Restrict(agent.Context(), tools.Filter{Deny: []string{"typo"}}), tools.UnknownTool)
	require.NoError(t, errors.Join(registry.Restrict(agent.Context(), tools.Filter{Deny: []string{"a"}}), registry.Register(tree.Context, double("d"))))
	assert.Equal(t, "bcd", names())
	own := double("c")
	own.Description = "*"
	require.NoError(t, errors.Join(registry.Restrict(agent.Context(), tools.Filter{Allow: []string{"a", "b"}}), registry.Register(agent.Context(), own)))
	assert.Equal(t, "bc*", names())
	require.ErrorIs(t, tree.Call(agent, "a", `{"n": 1}`).Err, tools.UnknownTool)
}

// For any mix of calls: they begin and end in order, the pool is bounded, and an
// exclusive call runs alone.
func TestScheduling(t *testing.T) {
	const limit = 3
	var mu sync.Mutex
	var running, peak int
	tool := tools.Define(tools.Tool{Name: "work", Concurrent: func(args json.RawMessage) bool { return string(args) != `{"n":0}` }},
		func(_ context.Context, _ *tools.Call, a operand) (int, error) {
			for _, change := range []int{1, -1} {
				mu.Lock()
				assert.True(t, a.N > 0 || running == max(0, -change), "an exclusive call runs alone")
				running += change
				peak = max(peak, running)
				mu.Unlock()
				time.Sleep(time.Duration(a.N*max(change, 0)) * time.Millisecond)
			}
			return a.N, nil
		}, nil)
	_, registry := boot(t, tool)
	for seed := range uint64(10) {
		random := rand.New(rand.NewPCG(seed, 0))
		calls := make(chan *tools.Call, 20)
		var sent, begun, ended []string
		for i := range cap(calls) {
			sent = append(sent, fmt.Sprint(i))
			calls <- tools.NewCall(nil, sent[i], "work", fmt.Sprintf(`{"n":%d}`, random.IntN(6)))
		}
		close(calls)
		registry.RunBatch(t.Context(), tools.Batch{Calls: calls, Limit: limit,
			Begin: func(call *tools.Call) { begun = append(begun, call.ID) },
			End: func(call *tools.Call, result tools.Result) {
				ended = append(ended, call.ID)
				assert.NoError(t, result.Err)
			}})
		assert.Equal(t, [][]string{sent, sent}, [][]string{begun, ended})
	}
	assert.Equal(t, limit, peak)
}
