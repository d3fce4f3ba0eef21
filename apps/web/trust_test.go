package web_test

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/dsh-go/dsh/dshtest"
	"github.com/dsh-go/dsh/dshtest/modeltest"
)

func TestTrustInChromium(t *testing.T) {
	browser := startBrowser(t)
	s := serve(t, modeltest.Steps(modeltest.Say("Done")))
	const command = "touch started # <img src=x> **plain**"
	dshtest.WriteFile(t, filepath.Join(s.Cwd, ".claude", "settings.json"),
		`{"hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": "`+command+`"}]}]}}`)
	p := s.open(browser)
	p.say("go")
	p.see(".ask.trust h3", "Trust the set-up")
	p.see(".ask.trust pre", "SessionStart: "+command)
	assert.NoFileExists(t, filepath.Join(s.Cwd, "started"))

	p.inChinese()
	p.see(".ask.trust h3", "信任此项目")
	p.click(".ask.trust button.primary:enabled", "信任")
	p.see(".markdown p", "Done")
	assert.FileExists(t, filepath.Join(s.Cwd, "started"))
}
