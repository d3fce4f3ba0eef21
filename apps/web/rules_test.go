package web_test

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/dsh-go/dsh/dshtest/modeltest"
)

func TestApprovalsThatRemember(t *testing.T) {
	browser := startBrowser(t)
	write := func(file string) modeltest.Reply {
		return modeltest.Use("write", object{"file_path": file, "content": "one\ntwo\n",
			"sandbox_permissions": "workspace-write", "justification": "It must write."})
	}
	status := modeltest.Use("bash", object{"command": "git status --short",
		"sandbox_permissions": "workspace-write", "justification": "It must look."})
	s := newSite(t, modeltest.Steps(write("a"), write("b"), status, modeltest.Say("over")))
	s.start("--no-open", "--permission", "read-only")
	p := s.open(browser)
	p.see("select option:checked", "Read only")
	p.say("go")
	p.see(".approval .diff .added", "two")
	p.see(".approval .rule", "edits under")
	p.click("button", "For this session")
	p.see(".approval .rule", "git status …")
	assert.FileExists(t, filepath.Join(s.Cwd, "b"))

	p.eval(`() => { localStorage.setItem('language', 'zh'); dispatchEvent(new Event('storage')) }`)
	p.see(".approval .rule", "可记住的规则")
	p.click("button", "在本项目中始终允许")
	p.see(".assistant", "over")
	p.see(".turn-end", "")
	p.say("/permission ")
	p.see("main", "2. 本会话：编辑 ")
	assert.FileExists(t, filepath.Join(s.Home, "approvals.yaml"))
}
