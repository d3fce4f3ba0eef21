package web_test

import (
	"path/filepath"
	"testing"

	"github.com/go-rod/rod"

	"github.com/dsh-go/dsh/dshtest"
	"github.com/dsh-go/dsh/dshtest/modeltest"
)

func testTerminal(t *testing.T, browser *rod.Browser) {
	const script = `(until [ -e more ]; do sleep 0.1; done; printf '10%%\r<b>%s</b>\n' $((7*7))) & seq 3`
	s := serve(t, func(r *modeltest.Request) modeltest.Reply {
		switch r.Step() {
		case 0:
			return modeltest.Use("terminal_open", object{"type": "shell", "name": "build"})
		case 1, 3:
			return modeltest.Use("terminal_send", object{"sessionId": "pty-1", "text": script})
		}
		return modeltest.Say("It said: " + r.LastResult())
	})
	p := s.open(browser)
	p.say("begin")
	p.see(".assistant", "stdin_read")
	p.see(".job.screen summary", "pty-1")
	dshtest.WriteFile(t, filepath.Join(s.Cwd, "more"), "")
	p.see(".job.screen .output", "<b>49</b>")
	p.screenshot("terminal")

	p.click(".job.screen button", "Stop")
	p.see(".background > summary", "1 ended")
	p.say("once more")
	p.see(".assistant", "the user closed it")
	p.screenshot("terminal-stopped")
}
