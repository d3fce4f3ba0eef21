package sdk

import (
	"context"
	"iter"
	"time"

	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/runtime/abi"
)

// Task keeps run going while dsh serve is up, and starts it again after a failure. Its context
// ends when it has to make way for a new version, or dsh stops. It then has 3 s, in which host
// calls still work under [context.WithoutCancel]. The next run begins only after that.
func Task(r *Registry, name string, run func(context.Context) error) {
	Register(r, wire.RunTask, wire.Task{Name: name}, func(ctx context.Context, _ abi.None) (abi.None, error) {
		ctx, stop := context.WithCancel(ctx)
		defer stop()
		go func() {
			defer stop()
			_, _ = Call(ctx, wire.TaskStopping, abi.None{}) // It fails only if the task is over anyway.
		}()
		return abi.None{}, run(ctx)
	})
}

// Schedule calls run at set times while dsh serve is up.
func Schedule(r *Registry, schedule wire.Schedule, run func(ctx context.Context, due time.Time) error) {
	Register(r, wire.AddSchedule, schedule, func(ctx context.Context, tick wire.Tick) (abi.None, error) {
		return abi.None{}, run(ctx, time.UnixMilli(tick.Time))
	})
}

// Route answers the requests that dsh serve gets for /plugins/NAME followed by path, and for all below that.
func Route(r *Registry, path string, serve func(context.Context, wire.RouteRequest) (wire.HTTPResponse, error)) {
	Register(r, wire.AddRoute, wire.Route{Path: path}, serve)
}

// RunSession prompts a session of the plugin's own, which it creates if need be, and waits for the work to end.
func RunSession(ctx context.Context, session wire.NewSession, prompt string) (none wire.SessionOutcome, _ error) {
	created, err := Call(ctx, wire.CreateSession, session)
	if err != nil {
		return none, err
	}
	from, err := Call(ctx, wire.PromptSession, wire.Prompt{Session: created.ID, Text: prompt})
	if err != nil {
		return none, err
	}
	return Call(ctx, wire.AwaitSession, wire.SessionCursor{Session: created.ID, From: from})
}

// Events gives the events that a session has logged so far. An error is the last thing that it gives.
func Events(ctx context.Context, query wire.LogQuery) iter.Seq2[wire.LogEntry, error] {
	return pages(ctx, wire.ReadLog, query)
}

// Follow is [Events] that goes on with new ones, until ctx ends.
func Follow(ctx context.Context, query wire.LogQuery) iter.Seq2[wire.LogEntry, error] {
	return pages(ctx, wire.FollowLog, query)
}

func pages(
	ctx context.Context, method abi.Method[wire.LogQuery, wire.LogPage], first wire.LogQuery,
) iter.Seq2[wire.LogEntry, error] {
	return func(yield func(wire.LogEntry, error) bool) {
		for query, more := first, true; more; {
			page, err := Call(ctx, method, query)
			for _, entry := range page.Events {
				if err = ctx.Err(); err != nil {
					break
				} else if !yield(entry, nil) {
					return
				}
			}
			if err != nil {
				yield(wire.LogEntry{}, err)
				return
			}
			query.From, more = page.Next, page.More || method == wire.FollowLog
		}
	}
}
