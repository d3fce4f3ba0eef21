package sdktest

import (
	"bytes"
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/plugins-src/sdk"
)

func fakeState(h *Host) {
	var mu sync.Mutex
	values := map[string]json.RawMessage{}
	Fake(h, wire.GetState, func(_ context.Context, key string) (json.RawMessage, error) {
		mu.Lock()
		defer mu.Unlock()
		return values[key], nil
	})
	Fake(h, wire.SetState, func(_ context.Context, change wire.StateChange) (bool, error) {
		mu.Lock()
		defer mu.Unlock()
		if change.Expect != nil && !bytes.Equal(change.Expect, sdk.JSON(values[change.Key])) {
			return false, nil
		}
		if values[change.Key] = change.Value; string(change.Value) == "null" {
			delete(values, change.Key)
		}
		return true, nil
	})
	Fake(h, wire.ListState, func(_ context.Context, prefix string) ([]string, error) {
		mu.Lock()
		defer mu.Unlock()
		keys := slices.Sorted(maps.Keys(values))
		return slices.DeleteFunc(keys, func(key string) bool { return !strings.HasPrefix(key, prefix) }), nil
	})
}
