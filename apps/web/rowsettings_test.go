package web_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/dsh-go/dsh/dshtest"
	"github.com/dsh-go/dsh/runtime/wasm/wasmtest"
)

func TestSettingsChangeOnlyWhatWasTypedAndShowNoSecret(t *testing.T) {
	const schema = `{"type": "object", "properties": {
		"zone": {"type": "string"}, "count": {"type": "integer"},
		"pin": {"type": "string", "writeOnly": true, "pattern": "^s3"},
		"retry": {"type": "object", "properties": {"times": {"type": "integer"}, "wait": {"type": "number"}}},
		"env": {"type": "object"}, "servers": {"type": "array"}}}`
	const patch = `- id: mine
  config:
    zone: north # kept
    count: !!js 1 + 2
    pin: s3cret-1
    retry: {times: 2, wait: 0.5}
    env: {GITHUB_TOKEN: s3cret-2, MODE: a}
    servers: [{host: a, password: s3cret-3}]
`
	s := newSite(t, nil)
	patchFile := filepath.Join(s.Home, "cordis.patch.yml")
	dshtest.WriteFile(t, patchFile, patch)
	dshtest.WriteFile(t, filepath.Join(s.Home, "plugins", "mine.wasm"),
		wasmtest.Guest{Manifest: fmt.Sprintf(`{"abi": 1, "name": "mine", "config": %s}`, schema)}.Bytes())
	c := s.start("--no-open").signIn()
	shown := func() string { return string(c.watch(object{"plugins": true, "row": "mine"}).until(`"id":"mine"`)) }
	frame := shown()
	assert.NotContains(t, frame, "s3cret")
	assert.Contains(t, frame, `"value":"!!js 1 + 2"`)
	assert.Less(t, strings.Index(frame, `"name":"zone"`), strings.Index(frame, `"name":"retry.wait"`))

	for want, typed := range map[string]object{
		"servers has a secret that is not shown": {"servers": "[{host: b, password: (hidden)}]"},
		"retry.times must be a number":           {"zone": "south", "retry.times": "many"},
		"has no setting":                         {"gone": "1"},
		"env: ":                                  {"env": "{a: ["},
		"pin":                                    {"pin": "mistyped"},
	} {
		refusal := c.refusal("configure", object{"id": "mine", "typed": typed})
		assert.Contains(t, refusal, want)
		assert.NotContains(t, refusal, "mistyped")
		assert.Equal(t, patch, readFile(t, patchFile))
	}

	typed := object{"pin": "", "retry.times": "", "retry.wait": "2", "env": "{GITHUB_TOKEN: (hidden), MODE: b} # in a field"}
	c.call("configure", object{"id": "mine", "typed": typed})
	saved := readFile(t, patchFile)
	for _, kept := range []string{"north # kept", "!!js 1 + 2", "s3cret-1", "s3cret-2", "s3cret-3", "MODE: b", "wait: 2"} {
		assert.Contains(t, saved, kept)
	}
	assert.NotContains(t, saved, "hidden")
	assert.NotContains(t, saved, "times")

	assert.Contains(t, saved, "# in a field")
	c.call("patch", object{"id": "mine", "shown": "zone: north", "config": "# in the editor\nzone: west"})
	assert.Regexp(t, `# in the editor\n +zone: west`, readFile(t, patchFile))

	c.call("patch", object{"id": "mine", "disabled": true})
	assert.NotContains(t, shown(), "s3cret")

	s.kill() // A row that cannot start still has its form, with which it is mended.
	dshtest.WriteFile(t, patchFile, "- {id: mine, config: {pin: s3cret-1, count: many}}")
	c = s.start("--no-open").signIn()
	frame = shown()
	assert.Contains(t, frame, `"state":"failed"`)
	assert.NotContains(t, frame, "s3cret")
	c.call("configure", object{"id": "mine", "typed": object{"count": "2"}})
	assert.NotContains(t, shown(), `"state":"failed"`)
}
