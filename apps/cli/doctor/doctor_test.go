package doctor_test

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/dsh-go/dsh/dshtest"
	"github.com/dsh-go/dsh/dshtest/modeltest"
)

func TestDoctor(t *testing.T) {
	w := dshtest.NewWorld(t, nil)
	for range 2 {
		p := w.Run("doctor")
		assert.Equal(t, 0, p.Exit())
		assert.Regexp(t, `^ok +plugins .*\nok +store .* 0 sessions.*\nok +sandbox .*workspace-write.*, under \w+\n( +.*\n)*ok +model .*\n$`, p.Output())
	}

	w.Env = append(w.Env, "DEEPSEEK_API_KEY=")
	dshtest.WriteFile(t, filepath.Join(w.Home, "plugins", "junk.wasm"), "not a module")
	p := w.Run("doctor")
	assert.Equal(t, 1, p.Exit())
	assert.Regexp(t, `^FAIL +plugins .*junk.wasm.*\nok +store .*\nok +sandbox .*\n( +.*\n)*FAIL +model +MISSING_CREDENTIAL.*DEEPSEEK_API_KEY`, p.Output())
	assert.Len(t, w.Model.Requests(), 2)
}

func TestARefusalComesWithItsRemedy(t *testing.T) {
	for status, remedy := range map[int]string{
		400: "dsh models deepseek-official lists",
		401: "(check the key DEEPSEEK_API_KEY in your environment)",
		402: "Add credit",
		503: "try again later",
	} {
		w := dshtest.NewWorld(t, func(*modeltest.Request) modeltest.Reply { return modeltest.Reply{Status: status, Text: "no"} })
		p := w.Run("doctor")
		assert.Equal(t, 1, p.Exit())
		assert.Contains(t, p.Output(), remedy)
	}
}
