package workflowcli_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/dsh-go/dsh/dshtest"
)

func TestTheToolListsAllThatIsWrongWithMetaAndRunsAnEmptyScript(t *testing.T) {
	w := dshtest.NewWorld(t, nil)
	p := w.Run("tool", "call", "workflow", `{"meta": {"name": "", "flavour": 1, "phases": [{"title": ""}]}, "script": "return 1"}`)
	for _, part := range []string{"META_INVALID", "meta.name", "meta.description", "meta.flavour", "meta.phases[0].title"} {
		assert.Contains(t, p.Errors(), part)
	}
	p = w.Run("tool", "call", "workflow", `{"meta": {"name": "idle", "description": "Does nothing."}, "script": ""}`)
	assert.Contains(t, p.Output(), "completed (0 agents)")
}
