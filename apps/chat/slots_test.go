package chat_test

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/dshtest"
	"github.com/dsh-go/dsh/dshtest/modeltest"
)

const (
	tab    = "\t"
	ctrlU  = "\x15"
	accent = "38;2;95;201;194" // that of the themes, on a dark screen
)

// install adds a module as a user would, with every grant that it asks for.
func install(t *testing.T, w *dshtest.World, name string, module []byte) {
	file := filepath.Join(t.TempDir(), name+".wasm")
	dshtest.WriteFile(t, file, module)
	added := w.Start("plugin", "add", "--yes", file)
	require.Equal(t, 0, added.Exit(), added.Errors())
}

func uninstall(t *testing.T, w *dshtest.World, name string) {
	removed := w.Start("plugin", "remove", name)
	require.Equal(t, 0, removed.Exit(), removed.Errors())
}

// reworded returns another version of a module, which has one text in place of another as long.
func reworded(t *testing.T, module []byte, from, to string) []byte {
	require.Equal(t, 1, bytes.Count(module, []byte(from)))
	return bytes.Replace(module, []byte(from), []byte(to), 1)
}

func (win *window) seeGone(text string) {
	win.t.Helper()
	win.await(func() bool { return !strings.Contains(win.visible(), text) }, "the end of "+text)
}

// command sends a slash command. The space closes the list of completions.
func (win *window) command(name string) {
	win.await(func() bool { return strings.Contains(win.visible(), idle) }, "the editor")
	win.press("/" + name + " " + enter)
}

func TestPanelsCardsAndSettings(t *testing.T) {
	t.Parallel()
	w := newWorld(t, modeltest.Use("add_task", object{"title": "Ship it", "hours": 5}), modeltest.Say("Done."))
	install(t, w, "board", dshtest.Guest(t, "ctxsvc/person/slots/testdata/board"))
	win := open(t, w, "add a task")
	win.see("╭ plugin board", "│ Added Ship it", "Done.", "[board] Sprint: 1 open")

	win.command("panels")
	win.see("Open a panel", "in the browser app")
	win.press(enter)
	win.see("╭ Tasks · plugin board", "│ Sprint <img src=x onerror=alert(1)>", "│ Ship it  ████", "❯ Title *")
	assert.NotContains(t, win.received(), "\x1b]0;")
	win.press("Docs" + enter + down + enter + ctrlU + "lots" + enter + down + enter + down + enter + down + " " + down + enter)
	win.see("✗ Hours must be a number", "Docs  (changed)", "large  (changed)", "[x]")
	win.press(up + up + up + enter + ctrlU + "1.5" + enter + tab + tab + tab + enter + enter)
	win.see("✓ Added Docs", "[board] Sprint: 2 open")
	state, err := os.ReadFile(filepath.Join(w.Home, "plugin-state", "board.json"))
	require.NoError(t, err)
	assert.Contains(t, string(state), `{"title":"Docs","hours":1.5,"urgent":true,"size":"large"}]`)
	win.press(escape)
	win.seeGone("esc closes")

	win.command("panels")
	win.see("Broken")
	win.press("broken" + enter)
	win.see("This panel failed:", "the board fell over")
	win.press(escape)

	patchFile := filepath.Join(w.Home, "cordis.patch.yml")
	before, err := os.ReadFile(patchFile)
	require.NoError(t, err)
	win.command("settings")
	win.press("board" + enter)
	win.see("╭ Settings · plugin board", "What the board is called.")
	win.press("Week" + enter + down + "0" + enter + down + down + down + "hunter2" + enter + down + down + enter)
	win.see("✗ limit must be at least 1", "Week  (changed)")
	after, err := os.ReadFile(patchFile)
	require.NoError(t, err)
	assert.Equal(t, string(before), string(after))
	win.press(strings.Repeat(up, 5) + enter + ctrlU + "3" + enter + strings.Repeat(down, 5) + enter)
	win.see("✓ Saved.", "(hidden)", "[board] Week: 2 open")
	assert.NotContains(t, win.received(), "hunter2")
	win.press(escape)
	win.seeGone("esc closes")

	uninstall(t, w, "board")
	win.seeGone("[board]")
	win.leave()
	open(t, w, "--continue").see("╭ plugin board", "│ Added Ship it")
}

func TestTheCostMeterExample(t *testing.T) {
	t.Parallel()
	w, module := newWorld(t, modeltest.Say("Hello.")), dshtest.Guest(t, "plugins-src/examples/cost-meter")
	win := open(t, w, "hi")
	win.see("Hello.", idle)
	install(t, w, "cost-meter", module)
	win.see("[cost-meter] $0.0", "of $5")
	win.command("panels")
	win.see("╭ Cost · plugin cost-meter", "This session has cost", "Tokens out", "Turn 1  █")
	win.press(enter + ctrlU + "2" + enter)
	win.see("2  (changed)")

	install(t, w, "cost-meter", reworded(t, module, "This session has cost", "That session has cost"))
	win.see("That session has cost")
	win.press(down + enter)
	win.see("✓ Saved.", "of $2.")

	uninstall(t, w, "cost-meter")
	win.see("no longer provides this panel")
	win.seeGone("[cost-meter]")
	win.press(escape)
	win.leave()
}

func TestTheThemeExample(t *testing.T) {
	t.Parallel()
	w, module := newWorld(t), dshtest.Guest(t, "plugins-src/examples/harbour-theme")
	w.Env = append(w.Env, "COLORTERM=truecolor")
	install(t, w, "harbour-theme", module)
	win := open(t, w)
	latestHas := func(colour string) func() bool {
		from := len(win.received())
		return func() bool { return strings.Contains(win.received()[from:], colour) }
	}
	win.command("theme")
	win.see("Harbour  plugin harbour-theme")
	assert.NotContains(t, win.received(), accent)
	win.press(down + enter)
	win.see("Saved")
	win.leave()

	win = open(t, w)
	win.await(func() bool { return strings.Contains(win.received(), accent) }, "the remembered theme")
	swapped := latestHas("38;2;255;201;194")
	install(t, w, "harbour-theme", reworded(t, module, "#5fc9c2", "#ffc9c2"))
	win.await(swapped, "the new accent")

	w.Env = append(w.Env, "NO_COLOR=1")
	plain := open(t, w)
	plain.command("theme")
	plain.see("in use")
	assert.NotContains(t, plain.received(), "38;")

	restored := latestHas("36")
	uninstall(t, w, "harbour-theme")
	win.await(restored, "the terminal's own colours")
	win.command("theme")
	win.see("No plugin offers a theme.")
}
