package doctor_test

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/dsh-go/dsh/dshtest"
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
