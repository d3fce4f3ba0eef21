package session_test

import (
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/ctxsvc/core/llm"
	"github.com/dsh-go/dsh/ctxsvc/core/session"
	"github.com/dsh-go/dsh/ctxsvc/core/session/logfile"
	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/runtime/cordis"
)

const picture = "\x89PNG\r\n\x1a\nthe pixels"

// copiesIn returns one path for each file under home that holds the picture, however many names it has.
func copiesIn(t *testing.T, home string) (paths []string) {
	var files []fs.FileInfo
	require.NoError(t, filepath.Walk(home, func(path string, info fs.FileInfo, err error) error {
		if err != nil || info.Size() != int64(len(picture)) || info.Name() != session.ImageHash([]byte(picture)) {
			return err
		}
		for _, file := range files {
			if os.SameFile(file, info) {
				return nil
			}
		}
		files, paths = append(files, info), append(paths, path)
		return nil
	}))
	return paths
}

// show stores a closed session that has the picture, in a message if logged is set.
func show(t *testing.T, root *cordis.Context, sessions *session.Service, id string, logged bool) {
	effect, err := root.Effect("session", func(c *cordis.Context) error {
		s, err := sessions.Create(c, session.Header{ID: id}, nil)
		require.NoError(t, err)
		_, err = s.AddImage(wire.ImageData{Data: []byte("<svg/>")})
		require.ErrorIs(t, err, session.InvalidImage)
		block, err := s.AddImage(wire.ImageData{Data: []byte(picture)})
		require.NoError(t, err)
		require.NoError(t, sessions.Store().Scrub(), "an open session keeps its images")
		if !logged {
			return nil
		}
		return session.UserMessage.Append(s, llm.NewMessage(llm.User, llm.Source{Kind: llm.FromUser}, block))
	})
	require.NoError(t, err)
	effect.Dispose()
}

func TestAnImageIsStoredOnceAndGoesWithItsLastSession(t *testing.T) {
	hash := session.ImageHash([]byte(picture))
	for _, provider := range []string{"sqlite", "jsonl"} {
		t.Run(provider, func(t *testing.T) {
			home := t.TempDir()
			root, sessions := boot(t, provider, home)
			store := sessions.Store()
			show(t, root, sessions, "first", true)
			show(t, root, sessions, "again", true)
			_, err := sessions.Fork("first", session.ForkOptions{ID: "fork"})
			require.NoError(t, err)

			var export bytes.Buffer
			header, events, err := store.Read("fork")
			require.NoError(t, err)
			require.NoError(t, logfile.Export(&export, store, header, events))
			require.Len(t, copiesIn(t, home), 1)
			_, err = store.Images().Get("stranger", hash)
			require.ErrorIs(t, err, fs.ErrNotExist)

			require.NoError(t, store.DeleteAll([]string{"first", "again"}))
			data, err := store.Images().Get("fork", hash)
			require.NoError(t, err)
			assert.Equal(t, picture, string(data))
			require.NoError(t, sessions.Delete("fork"))
			require.Empty(t, copiesIn(t, home))

			log, err := logfile.Decode("export", &export)
			require.NoError(t, err)
			require.NoError(t, sessions.Import(log.Header, log.Events, log.Images...))
			require.NoError(t, session.VerifyImages(store, "fork", log.Events))
			require.Len(t, copiesIn(t, home), 1)

			require.NoError(t, os.WriteFile(copiesIn(t, home)[0], []byte("rot"), 0o600))
			require.ErrorIs(t, session.VerifyImages(store, "fork", log.Events), session.Corrupt)
			_, err = sessions.Fork("fork", session.ForkOptions{})
			require.NoError(t, err, "the rest of the session is still good")

			show(t, root, sessions, "abandoned", false)
			require.Len(t, copiesIn(t, home), 1)
			require.NoError(t, store.Scrub())
			assert.Empty(t, copiesIn(t, home))
		})
	}
}
