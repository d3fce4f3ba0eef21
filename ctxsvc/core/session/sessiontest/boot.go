package sessiontest

import (
	"log/slog"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/ctxsvc/core/session"
	"github.com/dsh-go/dsh/ctxsvc/host/launch"
	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/plugin"
)

// Boot mounts a store with its config, and the session service, until the test
// ends. Several runtimes may share a home.
func Boot(t testing.TB, home string, store plugin.Definition, config []byte) (*cordis.Context, *session.Service) {
	t.Helper()
	root := Root(t, home)
	Mount(t, root, store, config)
	Mount(t, root, session.Plugin(), nil)
	sessions, ok := session.Key.Get(root)
	require.True(t, ok)
	return root, sessions
}

// Root returns an empty runtime that lasts until the test ends.
func Root(t testing.TB, home string) *cordis.Context {
	root := cordis.New(slog.New(slog.DiscardHandler))
	t.Cleanup(root.Instance().Dispose)
	require.NoError(t, launch.Key.Provide(root, &launch.Info{Home: home, Env: new(launch.Env)}))
	return root
}

// Mount starts a plugin whose services are already there.
func Mount(t testing.TB, root *cordis.Context, definition plugin.Definition, config []byte) {
	t.Helper()
	apply, err := definition.Configure(config)
	require.NoError(t, err)
	instance, err := root.Mount(cordis.Plugin{Name: definition.Name, Inject: definition.Inject, Apply: apply})
	require.NoError(t, err)
	require.NoError(t, instance.Wait())
}

// Put stores events as they are, in one append.
func Put(t testing.TB, store session.Store, header session.Header, events []session.Event) {
	t.Helper()
	writer, err := store.Acquire(header.ID)
	require.NoError(t, err)
	defer writer.Close()
	require.NoError(t, writer.Append(header, events, false))
}
