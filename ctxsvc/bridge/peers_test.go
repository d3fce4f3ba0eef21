package bridge_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/ctxsvc/core/tools"
	"github.com/dsh-go/dsh/dshtest"
)

func TestAServiceOutlivesASwap(t *testing.T) {
	rows := func(grants, method, reply string) string {
		return fmt.Sprintf(`- {id: probe, inject: ["plugin:maker"], grants: ["plugin:maker"]}
- {id: deputy, inject: ["plugin:maker"], config: {tool: deputy}}
- {id: stranger, config: {tool: stranger}}
- {id: maker, grants: [%s], config: {tool: maker, add: [{on: services.method, with: {name: "plugin:maker/%s"}, reply: %s}, {on: services.provide}]}}`, grants, method, reply)
	}
	p := bootProbes(t, dshtest.Options{Patch: rows("", "old", "1")}, "probe", "maker", "stranger", "deputy")
	assert.Equal(t, "1", p.ok("plugin:maker/old", "question"))
	assert.Equal(t, []string{`"question"`}, p.heard("services.method"))
	_, err := p.via("stranger", "plugin:maker/old", 0)
	assert.ErrorContains(t, err, "does not inject")
	_, err = p.via("deputy", "plugin:maker/old", 0)
	assert.ErrorContains(t, err, `grants: ["plugin:maker"]`)

	registered := func() *tools.Tool { return dshtest.Service(p.Tree, tools.Key).Get(nil, "host") }
	before := registered()
	require.NoError(t, p.Repatch(rows("", "new", "2")))
	assert.Equal(t, "2", p.ok("plugin:maker/new", 0))
	p.refused("plugin:maker/old", 0, "has no method")
	assert.Same(t, before, registered(), "the consumer was not restarted")

	require.NoError(t, p.Repatch(rows("messages", "new", "3")))
	assert.Equal(t, "3", p.ok("plugin:maker/new", 0))

	_ = p.Repatch(rows("", "new", "3") + "\n- {id: maker, disabled: true}")
	assert.Nil(t, registered(), "the consumer runs only while the service exists")
}

func TestOwnEventsInEveryMode(t *testing.T) {
	p := bootProbes(t, dshtest.Options{Patch: `- {id: hearer, grants: ["events:plugin:probe"], config: {tool: hearer, add: [
  {on: events.listen, with: {name: "plugin:probe/ask"}, reply: null}, {on: events.listen, with: {name: "plugin:probe/ask"}, reply: second},
  {on: events.listen, with: {name: "plugin:probe/ask"}, reply: third}, {on: events.listen, with: {name: "plugin:probe/pass"}, calls: [{method: events.next}]}]}}`,
	}, "probe", "hearer")
	dispatch := func(mode, event string) string {
		return p.ok("events.dispatch", object{"name": "plugin:probe/" + event, "mode": mode, "payload": mode, "default": "fallback"})
	}
	assert.Equal(t, `"second"`, dispatch("serial", "ask"))
	assert.Equal(t, `"second"`, dispatch("bail", "ask"))
	assert.Equal(t, `"fallback"`, dispatch("serial", "unheard"))
	assert.Equal(t, `"fallback"`, dispatch("waterfall", "pass"))
	dispatch("parallel", "ask")
	release := p.holdCallbacks()
	dispatch("emit", "ask")
	release()
	assert.Equal(t, `["serial" "serial" "bail" "bail" "waterfall" "parallel" "parallel" "parallel" "emit" "emit" "emit"]`, fmt.Sprint(p.await(11, "events.listen")))

	p.refused("events.dispatch", object{"name": "plugin:probe/ask", "mode": "loudly"}, "mode must be")
	p.refused("events.dispatch", object{"name": "plugin:hearer/ask", "mode": "emit"}, "is not this plugin's")
	p.refused("events.dispatch", object{"name": "tools/result", "mode": "emit"}, "is not of the form")
}
