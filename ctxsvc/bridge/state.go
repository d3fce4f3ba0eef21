package bridge

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/google/renameio/v2"

	"github.com/dsh-go/dsh/ctxsvc/host/plugindata"
	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/internal/jsonx"
	"github.com/dsh-go/dsh/internal/text"
	"github.com/dsh-go/dsh/runtime/wasm"
)

const maxStateBytes = 1 << 20

// A module's state is one JSON object in a file. The file is replaced whole, so
// readers need no lock.
type state map[string]json.RawMessage

func stateAPI() family {
	oneAtATime := &limiter{width: 1}
	return family{
		bindings: []wasm.Binding{
			bindLimited(oneAtATime, wire.GetState, getState),
			bindLimited(oneAtATime, wire.ListState, listState),
			bindLimited(oneAtATime, wire.SetState, setState),
		},
	}
}

func statePlace(guest wasm.Caller) plugindata.Place {
	return plugindata.At(guest.Context, guest.Module, ".json")
}

func readState(path string) (state, error) {
	values := state{}
	data, err := text.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return values, nil
	} else if err != nil {
		return nil, err
	}
	if err := jsonx.Unmarshal(data, &values); err != nil || values == nil {
		return nil, fmt.Errorf("the plugin's state in %s is not a JSON object: mend or remove the file", path)
	}
	return values, nil
}

func getState(_ context.Context, guest wasm.Caller, key string) (json.RawMessage, error) {
	values, err := readState(statePlace(guest).Path)
	return values[key], err
}

func listState(_ context.Context, guest wasm.Caller, prefix string) ([]string, error) {
	values, err := readState(statePlace(guest).Path)
	if err != nil {
		return nil, err
	}
	keys := slices.Sorted(maps.Keys(values))
	return slices.DeleteFunc(keys, func(key string) bool { return !strings.HasPrefix(key, prefix) }), nil
}

func setState(ctx context.Context, guest wasm.Caller, change wire.StateChange) (changed bool, _ error) {
	path := statePlace(guest).Path
	unlock, err := statePlace(guest).Lock(ctx)
	if err != nil {
		return false, err
	}
	defer unlock()
	values, err := readState(path)
	if err != nil {
		return false, err
	}
	if change.Expect != nil && !bytes.Equal(jsonx.Must(change.Expect), jsonx.Must(values[change.Key])) {
		return false, nil
	}
	values[change.Key] = change.Value
	if isNull(change.Value) {
		delete(values, change.Key)
	}
	data, err := jsonx.Marshal(values)
	if err != nil {
		return false, err
	} else if len(data) > maxStateBytes {
		return false, wire.OverLimit.Errorf("a plugin's state may hold at most %d MiB, and is left as it was",
			maxStateBytes>>20)
	}
	return true, renameio.WriteFile(path, data, 0o600, renameio.WithTempDir(filepath.Dir(path)))
}
