package chat_test

import (
	"testing"

	"github.com/dsh-go/dsh/dshtest/modeltest"
)

func TestARuleIsKeptListedAndRemoved(t *testing.T) {
	w := newWorld(t, escalate("git status"), escalate("git status -s"), escalate("git status; touch x"), modeltest.Say("over"))
	win := open(t, w)
	win.see(idle)
	win.press("go" + enter)
	win.see("Rule: allow `git status …`", "3. Yes, and keep the rule for this session", "❯ 1. Yes")
	win.press("3")
	win.see("$ git status; touch x", "❯ 1. Yes")
	win.press("n")
	win.see("• over")
	win.press("/permission " + enter)
	win.see("1. session: `git status …`")
	win.press("/permission remove 1" + enter + "/permission remove 1" + enter)
	win.see("there is no rule")
}
