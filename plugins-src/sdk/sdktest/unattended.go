package sdktest

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/plugins-src/sdk"
	"github.com/dsh-go/dsh/runtime/abi"
)

// Tick runs a schedule once, as if it were due at a time.
func (h *Host) Tick(name string, due time.Time) error {
	h.t.Helper()
	_, err := Invoke(h.t.Context(), h, wire.AddSchedule, name, wire.Tick{Time: due.UnixMilli()})
	return err
}

// StartTasks starts the plugin's tasks, each once. Stop tells them to return, as a swap
// does, and gives their errors other than that of being stopped.
func (h *Host) StartTasks() (stop func() error) {
	stopping, signal := context.WithCancel(h.t.Context())
	Fake(h, wire.TaskStopping, func(ctx context.Context, _ abi.None) (abi.None, error) {
		select {
		case <-stopping.Done():
		case <-ctx.Done():
		}
		return abi.None{}, nil
	})
	var running sync.WaitGroup
	failures := make([]error, len(h.Manifest.Registrations))
	for i, registration := range h.Manifest.Registrations {
		if registration.Method != string(wire.RunTask) {
			continue
		}
		task, _ := sdk.Decode[wire.Task](registration.Payload)
		running.Go(func() {
			_, err := Invoke(h.t.Context(), h, wire.RunTask, task.Name, abi.None{})
			if err != nil && err.Error() != context.Canceled.Error() {
				failures[i] = err
			}
		})
	}
	return func() error {
		signal()
		running.Wait()
		return errors.Join(failures...)
	}
}
