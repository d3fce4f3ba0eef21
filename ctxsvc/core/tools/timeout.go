package tools

import (
	"context"
	"errors"

	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/plugin"
)

// TimeoutPlugin enforces [Tool.Timeout]. It signals the body and waits for it.
func TimeoutPlugin() plugin.Definition {
	return plugin.Simple("tool-call-timeout-policy", func(c *cordis.Context) error {
		return Execute.On(c, func(ctx context.Context, call *Call, next cordis.Next[Output]) (Output, error) {
			if call.Tool == nil || call.Tool.Timeout <= 0 {
				return next(ctx)
			}
			expired := TimedOut.Errorf("%s timed out after %d ms", call.Name, call.Tool.Timeout.Milliseconds())
			ctx, cancel := context.WithTimeoutCause(ctx, call.Tool.Timeout, expired)
			defer cancel()
			output, err := next(ctx)
			if errors.Is(context.Cause(ctx), expired) {
				return Output{}, expired
			}
			return output, err
		})
	})
}
