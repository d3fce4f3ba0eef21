package bridge_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/apps/manage"
	"github.com/dsh-go/dsh/ctxsvc/bridge"
	"github.com/dsh-go/dsh/ctxsvc/person/slots"
	"github.com/dsh-go/dsh/dshtest"
	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/plugin"
	"github.com/dsh-go/dsh/runtime/wasm"
	"github.com/dsh-go/dsh/runtime/wasm/wasmtest"
)

// bootSlotGuest runs a guest called shown, which has one registration.
func bootSlotGuest(t *testing.T, hook, spec string, guest wasmtest.Guest, grants ...string) *dshtest.Tree {
	const manifest = `{"abi": 1, "name": "shown", "inject": ["slots"], "registrations": [{"method": %q, "payload": %s}]}`
	guest.Manifest = fmt.Sprintf(manifest, hook, spec)
	home := t.TempDir()
	dshtest.WriteFile(t, filepath.Join(home, "plugins", "shown.wasm"), guest.Bytes())
	tree, _ := dshtest.TryBoot(t, dshtest.Options{ // The test reads the row's own error.
		Home: home, Bindings: bridge.Bindings(), Plugins: []plugin.Definition{slots.Plugin()},
		Patch: "- {id: shown, grants: [" + strings.Join(grants, ",") + "]}",
	})
	return tree
}

func TestEachSlotNeedsItsGrants(t *testing.T) {
	for _, c := range []struct {
		hook, spec string
		grants     []string // The last is withheld.
	}{
		{"slots.status", `{"name": "a"}`, []string{"panels"}},
		{"slots.panel", `{"name": "a", "title": "A"}`, []string{"panels"}},
		{"slots.action", `{"name": "a"}`, []string{"panels"}},
		{"slots.page", `{"name": "a", "title": "A", "html": ""}`, []string{"pages"}},
		{"slots.status", `{"name": "a", "usage": true}`, []string{"panels", "usage"}},
		{"slots.panel", `{"name": "a", "title": "A", "usage": true}`, []string{"panels", "usage"}},
	} {
		last := len(c.grants) - 1
		row, _ := manage.FindRow(bootSlotGuest(t, c.hook, c.spec, wasmtest.Guest{}, c.grants[:last]...).Loader.Rows(), "shown")
		require.ErrorIs(t, row.Err, wasm.Denied, c.spec)
		assert.Contains(t, row.Error, c.grants[last])
		row, _ = manage.FindRow(bootSlotGuest(t, c.hook, c.spec, wasmtest.Guest{}, c.grants...).Loader.Rows(), "shown")
		require.Equal(t, cordis.Active, row.State, row.Error)
		assert.Equal(t, c.grants, bridge.Wanted(row.Manifest))
	}
}

func TestAGuestThatCrashesFailsInItsSlot(t *testing.T) {
	tree := bootSlotGuest(t, "slots.status", `{"name": "a"}`, wasmtest.Guest{Dispatch: wasmtest.Overflow}, "panels")
	viewer := slots.NewViewer(t.Context(), func() {})
	var screen slots.Screen
	dshtest.Eventually(t, func() bool {
		screen = viewer.Look(dshtest.Service(tree, slots.Key), slots.Focus{})
		return len(screen.Status) > 0
	}, "the status item")
	assert.Contains(t, screen.Status[0].Problem.Text, "plugin shown")
}
