// Command driver is a second version of the goal driver, which traps on request.
package main

import (
	"context"
	"os"

	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/plugins-src/sdk"
	"github.com/dsh-go/dsh/runtime/abi"
)

func init() {
	sdk.Serve(sdk.Plugin[struct{}]{Name: "goal-round-driver", Inject: []string{"goals"}, Setup: func(r *sdk.Registry, _ struct{}) error {
		sdk.Register(r, wire.DriveGoals, abi.None{}, func(_ context.Context, q wire.GoalQuestion) (wire.GoalDecision, error) {
			if q.Goal.Objective == "trap" {
				os.Exit(3)
			}
			return wire.GoalDecision{Prompt: "go on"}, nil
		})
		return nil
	}})
}

func main() {}
