package terminal

import (
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/apps/conversation/transcript"
	"github.com/dsh-go/dsh/ctxsvc/longwork/workflow"
	"github.com/dsh-go/dsh/ctxsvc/person/questions"
	"github.com/dsh-go/dsh/ctxsvc/wire"
)

// FuzzNoControlSequenceGetsThrough shows a model's words in every way that the console has.
func FuzzNoControlSequenceGetsThrough(f *testing.F) {
	f.Add("a\x1b]0;title\a\r\u009b2J\x9b\u202e\x7f\b", 3)
	f.Add(strings.Repeat("好\xc2", 90)+"\x9b", 100)
	file, err := os.Create(filepath.Join(f.TempDir(), "screen"))
	require.NoError(f, err)
	defer file.Close()
	ours := strings.NewReplacer(eraseLine, "", beginStatus, "", endStatus, "")
	f.Fuzz(func(t *testing.T, words string, split int) {
		if ours.Replace(words) != words {
			t.Skip("they could not be told from the console's own")
		}
		_, err := file.Seek(0, 0)
		require.NoError(t, errors.Join(err, file.Truncate(0)))
		console := NewConsole(file)
		console.setStatus(words)
		split = min(max(split, 0), len(words))
		_, _ = console.Write([]byte(words[:split]))
		_, _ = console.Write([]byte(words[split:]))
		release := console.hold(pose(questions.Question{Question: words, Options: []questions.Option{{Label: words}}}))
		slog.New(console).Warn(words, "plugin", words, words, words)
		release()
		p := &progress{console: console}
		p.item(transcript.Item{Kind: transcript.Assistant, Text: words})
		p.item(transcript.Item{Kind: transcript.Tool, Pending: true, Name: words, Input: words})
		var logged workflow.Event
		logged.Kind, logged.Message = wire.WorkflowLog, words
		require.NoError(t, p.workflow(logged))

		shown, err := os.ReadFile(file.Name())
		require.NoError(t, err)
		require.True(t, utf8.Valid(shown))
		for _, r := range ours.Replace(string(shown)) {
			require.False(t, r != '\n' && r != '\t' && unicode.In(r, unicode.Cc, unicode.Bidi_Control), "%U in %q", r, shown)
		}
	})
}
