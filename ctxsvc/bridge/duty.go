package bridge

import (
	"context"
	"time"

	"github.com/dsh-go/dsh/ctxsvc/longwork/duty"
	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/runtime/abi"
	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/wasm"
)

func dutyAPI(all *owners) family {
	return family{
		bindings: []wasm.Binding{
			bindDuty(all, wire.AddSchedule, addSchedule),
			bindDuty(all, wire.RunTask, addTask),
			bind(wire.TaskStopping, awaitStopping),
			bindDuty(all, wire.AddRoute, addRoute),
		},
		grants: []GrantKind{{
			Syntax: "schedule", Code: "MAY_RUN_ON_SCHEDULE",
			May: "run at times of its choosing while dsh serve is up",
		}, {
			Syntax: "background", Code: "MAY_RUN_IN_BACKGROUND",
			May: "keep running in the background while dsh serve is up",
		}, {
			Syntax: "route", Code: "MAY_RECEIVE_HTTP",
			May: "receive HTTP requests, under its own name, from whoever can reach the port of dsh serve",
		}},
	}
}

func addSchedule(guest wasm.Caller, spec wire.Schedule, call func(context.Context, wire.Tick) (abi.None, error)) error {
	calendar, err := duty.ParseCalendar(spec.Cron, spec.TimeZone)
	if err != nil {
		return wasm.BadMessage.Errorf("its schedule %q: %w", spec.Name, err)
	}
	run := func(ctx context.Context, due time.Time) error {
		_, err := call(ctx, wire.Tick{Time: due.UnixMilli()})
		return err
	}
	schedule := duty.Schedule{Name: spec.Name, Calendar: calendar, CatchUp: spec.CatchUp, Run: run}
	return duty.AddSchedule(guest.Context, guest.Module, schedule)
}

// stoppingKey finds, in a task's context, the channel that tells it to stop. Other guests that it calls find none.
type stoppingKey struct{ guest *cordis.Instance }

func addTask(guest wasm.Caller, spec wire.Task, call func(context.Context, abi.None) (abi.None, error)) error {
	return duty.AddTask(guest.Context, guest.Module, spec.Name, func(ctx context.Context, shift duty.Shift) error {
		ctx = context.WithValue(ctx, stoppingKey{guest.Context.Instance()}, shift.Stopping)
		_, err := call(wasm.OnReplaced(ctx, shift.Relieve), abi.None{})
		return err
	})
}

func awaitStopping(ctx context.Context, guest wasm.Caller, _ abi.None) (none abi.None, _ error) {
	stopping, ok := ctx.Value(stoppingKey{guest.Context.Instance()}).(<-chan struct{})
	if !ok {
		return none, wasm.BadMessage.Errorf("%s is for the handler of %s", wire.TaskStopping, wire.RunTask)
	}
	select {
	case <-stopping:
		return none, nil
	case <-ctx.Done():
		return none, context.Cause(ctx)
	}
}

func addRoute(
	guest wasm.Caller, spec wire.Route, call func(context.Context, wire.RouteRequest) (wire.HTTPResponse, error),
) error {
	return duty.AddRoute(guest.Context, guest.Module, spec.Path, call)
}
