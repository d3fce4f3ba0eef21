package web_test

import (
	"fmt"
	"testing"

	"github.com/go-rod/rod"
	"github.com/stretchr/testify/assert"

	"github.com/dsh-go/dsh/dshtest"
	"github.com/dsh-go/dsh/dshtest/modeltest"
)

func testAnotherMachine(t *testing.T, browser *rod.Browser) {
	s, home := newSite(t, modeltest.Steps(
		modeltest.Use("bash", object{"command": "echo $WHERE > where.txt"}), modeltest.Say("Written."))), t.TempDir()
	dshtest.WriteFile(t, home+"/app/readme", "")
	dshtest.WriteFile(t, s.Home+"/cordis.patch.yml", fmt.Sprintf(
		"- {id: remote, config: {timeoutMs: 120000, hosts: {box: [env, %q, WHERE=there], down: ['false']}}}", "HOME="+home))
	p := s.start("--no-open").open(browser)
	p.fill(".workspace input", "down:app")
	p.say("go")
	p.see(".toasts .failed", "cannot work on down")
	p.screenshot("remote-down")

	p.fill(".workspace input", "box:app")
	p.say("go")
	p.see(".assistant", "Written.")
	p.see(".top", "box:app")
	p.screenshot("remote")
	assert.Equal(t, "there\n", readFile(t, home+"/app/where.txt"))
	p.see(".turn-end", "")
	p.click(".tabs a", "Changes")
	p.see(".changes .added", "there")
}
