package cordis_test

import (
	"context"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/runtime/cordis"
)

func BenchmarkEmitToTen(b *testing.B) {
	for _, scopes := range []int{0, 1, 1000} {
		b.Run(fmt.Sprint("scopes=", scopes), func(b *testing.B) {
			const tick cordis.Emit[int] = "tick"
			root, sum := cordis.New(nil), 0
			add := func(n int) error { sum += n; return nil }
			for range 10 {
				require.NoError(b, tick.On(root, add))
			}
			c := root
			for range scopes {
				scope, err := root.NewScope("agent")
				require.NoError(b, err)
				c = scope.Context()
				require.NoError(b, tick.On(c, add))
			}
			for b.Loop() {
				_ = tick.Emit(c, 1)
			}
		})
	}
}

func BenchmarkWaterfallOfTen(b *testing.B) {
	const flow cordis.Waterfall[int, int] = "flow"
	root := cordis.New(nil)
	for range 10 {
		require.NoError(b, flow.On(root, func(ctx context.Context, _ int, next cordis.Next[int]) (int, error) { return next(ctx) }))
	}
	for b.Loop() {
		_, _ = flow.Run(context.Background(), root, 1, func(context.Context) (int, error) { return 1, nil })
	}
}

func BenchmarkMountAndDispose(b *testing.B) {
	const (
		answer cordis.Key[int]  = "answer"
		tick   cordis.Emit[int] = "tick"
	)
	root := cordis.New(nil)
	require.NoError(b, answer.Provide(root, 42))
	plugin := cordis.Plugin{Name: "p", Inject: cordis.Names(answer), Apply: func(c *cordis.Context) error {
		return tick.On(c, func(int) error { return nil })
	}}
	for b.Loop() {
		in, _ := root.Mount(plugin)
		_ = in.Wait()
		in.Dispose()
	}
}

func BenchmarkLookup(b *testing.B) {
	const answer cordis.Key[int] = "answer"
	root := cordis.New(nil)
	require.NoError(b, answer.Provide(root, 42))
	for b.Loop() {
		answer.Get(root)
	}
}
