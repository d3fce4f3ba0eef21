package bridge

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"
	"github.com/google/renameio/v2"

	"github.com/dsh-go/dsh/ctxsvc/launch"
	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/internal/jsonx"
	"github.com/dsh-go/dsh/internal/text"
	"github.com/dsh-go/dsh/runtime/wasm"
)

const (
	maxStateBytes = 1 << 20
	lockPoll      = 2 * time.Millisecond
)

// A module's state is one JSON object in a file. The file is replaced whole, so
// readers need no lock.
type state map[string]json.RawMessage

func stateBindings() []wasm.Binding {
	gate := &turnstile{width: 1}
	return []wasm.Binding{
		bindInTurn(gate, wire.GetState, getState),
		bindInTurn(gate, wire.ListState, listState),
		bindInTurn(gate, wire.SetState, setState),
	}
}

func statePath(guest wasm.Caller) string {
	return launch.Key.Use(guest.Context).HomePath("plugin-state", guest.Module+".json")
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
	values, err := readState(statePath(guest))
	return values[key], err
}

func listState(_ context.Context, guest wasm.Caller, prefix string) ([]string, error) {
	values, err := readState(statePath(guest))
	return slices.DeleteFunc(slices.Sorted(maps.Keys(values)), func(key string) bool { return !strings.HasPrefix(key, prefix) }), err
}

func setState(ctx context.Context, guest wasm.Caller, change wire.StateChange) (changed bool, _ error) {
	path := statePath(guest)
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return false, err
	}
	ctx, cancel := context.WithTimeout(ctx, defaultTimeout)
	defer cancel()
	lock := flock.New(path + ".lock")
	if _, err := lock.TryLockContext(ctx, lockPoll); err != nil {
		return false, fmt.Errorf("cannot lock %s: %w", path, err)
	}
	defer lock.Close()
	values, err := readState(path)
	if err != nil || change.Expect != nil && !bytes.Equal(jsonx.Must(change.Expect), jsonx.Must(values[change.Key])) {
		return false, err
	}
	if values[change.Key] = change.Value; isNull(change.Value) {
		delete(values, change.Key)
	}
	data, err := jsonx.Marshal(values)
	if err != nil {
		return false, err
	} else if len(data) > maxStateBytes {
		return false, wire.OverLimit.Errorf("a plugin's state may hold at most %d MiB, and is left as it was", maxStateBytes>>20)
	}
	return true, renameio.WriteFile(path, data, 0o600, renameio.WithTempDir(filepath.Dir(path)))
}
