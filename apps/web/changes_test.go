package web_test

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/dsh-go/dsh/dshtest"
	"github.com/dsh-go/dsh/dshtest/modeltest"
)

func TestChangesInChromium(t *testing.T) {
	browser := startBrowser(t)
	run := func(command string) modeltest.Reply {
		return modeltest.Use("bash", object{"description": "change", "command": command})
	}
	s := serve(t, modeltest.Steps(
		run("echo two > a.txt; rm gone.txt; printf '\\0' > logo.png"), modeltest.Say("First done."),
		run("echo '<b>new</b>' > b.html"), modeltest.Say("Second done."),
	))
	dshtest.WriteFile(t, filepath.Join(s.Cwd, "a.txt"), "one\n")
	dshtest.WriteFile(t, filepath.Join(s.Cwd, "gone.txt"), "bye\n")
	p := s.open(browser)
	p.say("first")
	p.see(".assistant", "First done.")
	p.say("second")
	p.see(".assistant", "Second done.")

	p.click(".tabs a", "Changes")
	p.see(".changes .added", "<b>new</b>")
	assert.Equal(t, []string{"a.txt", "b.html", "gone.txt", "logo.png"}, p.texts(".changes .name"))
	p.choose("Changes", "1")
	p.see(".changes", "Files: 3")
	p.click(".changes button", "Revert")
	p.click(".confirm .danger", "Revert")
	p.see(".changes", "Files: 2")
	assert.Equal(t, "one\n", readFile(t, filepath.Join(s.Cwd, "a.txt")))

	p.click(".tabs a", "Chat")
	p.say("/undo")
	p.see(".command", "Undid")
	assert.Equal(t, []string{"first"}, p.texts(".user"))
	assert.NoFileExists(t, filepath.Join(s.Cwd, "b.html"))
	p.say("/redo")
	p.see(".assistant", "Second done.")
	p.say("/diff")
	p.see(".command .removed", "bye")

	p.eval(`() => localStorage.setItem('language', 'zh')`)
	p.click(".tabs a[href$=changes]", "")
	p.see(".changes", "2 个文件")
}
