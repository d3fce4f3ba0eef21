package chat_test

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/dshtest/modeltest"
)

func TestHistoryIsHiddenFromAgentsAndGoesWithItsSession(t *testing.T) {
	w := newWorld(t, modeltest.Say("noted"), bash(`cat "$DSH_HOME"/chat-history/*; echo "in $DSH_HOME."`))
	w.SkipAudit() // A session is deleted.
	stored := func() []string {
		files, err := filepath.Glob(filepath.Join(w.Home, "chat-history", "*"))
		require.NoError(t, err)
		return files
	}
	win := open(t, w)
	win.see("workspace-write")
	win.press("a private matter" + enter)
	win.see("• noted", idle)
	win.leave()
	win.see("dsh --resume")
	first := regexp.MustCompile(`dsh --resume (\S+)`).FindStringSubmatch(win.text())[1]

	win = open(t, w)
	win.see("workspace-write")
	win.press("look around" + enter)
	win.see("nothing more", idle)
	win.leave()
	assert.Contains(t, lastRequest(w), "in "+w.Home+".")
	assert.NotContains(t, lastRequest(w), "a private matter")

	require.Len(t, stored(), 2)
	require.Zero(t, w.Run("session", "delete", first).Exit())
	require.Len(t, stored(), 1)
	assert.NotContains(t, stored()[0], first)
}

func TestAKeyPastedInTheEditorIsNotKeptInTheHistory(t *testing.T) {
	w := newWorld(t)
	w.SkipAudit()
	w.Env = slices.DeleteFunc(w.Env, func(entry string) bool { return strings.HasPrefix(entry, "DEEPSEEK_API_KEY=") })
	win := open(t, w)
	win.see("Paste your API key")
	win.press(escape)
	win.see(idle)
	win.press("sk-in-the-wrong-place" + enter)
	win.see("Paste your API key")
	win.press(escape)
	win.see("› sk-in-the-wrong-place")
	win.press(ctrlC + "/login sk-here-too" + enter)
	win.see("✗ ")
	assert.NoDirExists(t, filepath.Join(w.Home, "chat-history"))
}
