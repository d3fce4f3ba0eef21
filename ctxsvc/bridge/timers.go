package bridge

import (
	"context"
	"time"

	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/runtime/abi"
	"github.com/dsh-go/dsh/runtime/wasm"
)

func timerAPI() family {
	return family{
		bindings: []wasm.Binding{
			bindHook(wire.AddTimer, addTimer),
		},
	}
}

func addTimer(guest wasm.Caller, timer wire.Timer, call func(context.Context, abi.None) (abi.None, error)) error {
	pause := milliseconds(timer.EveryMs)
	return guest.Context.Go("timer "+timer.Name, func(ctx context.Context) {
		var reported string
		for {
			select {
			case <-ctx.Done():
				return
			case <-time.After(pause):
			}
			if _, err := call(ctx, abi.None{}); err == nil {
				reported = ""
			} else if err.Error() != reported {
				reported = err.Error()
				report(ctx, guest, "timer "+timer.Name, err)
			}
		}
	})
}
