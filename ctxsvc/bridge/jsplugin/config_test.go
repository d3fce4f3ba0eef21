package jsplugin_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/apps/manage"
	"github.com/dsh-go/dsh/ctxsvc/host/launch"
	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/dshtest"
)

func TestASchemasteryConfigGivesAForm(t *testing.T) {
	t.Parallel()
	source := helper + `import z from '@deepseek-ai/schemastery'
		const tree = z.object({children: z.array(z.lazy(() => tree))})
		export const Config = z.intersect([z.object({
			city: z.string().default('Oslo').description('Where.'), pin: z.string().role('secret').default('0000'),
			unit: z.union(['C', 'F']), retry: z.object({times: z.natural(), log: z.boolean().default(true)}),
			loose: z.number().loose(), keys: z.dict(z.string().role('secret')), inner: z.string().hidden(), tree: z.lazy(() => tree),
		}), z.union([z.object({kind: z.const('a'), size: z.number()}), z.object({kind: z.const('b'), size: z.string().role('secret')})])])
		export const apply = (ctx, config) => tool(ctx, 'city', () => config.city)`
	const row = "- {id: p, config: {city: null, unit: null, loose: word, more: 1, pin: hush, keys: {a: hush}, kind: b, size: hush}}"
	tree := boot(t, files{"p.js": source}, dshtest.Options{Patch: row})
	assert.Equal(t, "Oslo", answer(t, tree, "city", "{}"), "the host takes all that schemastery does")

	status, ok := manage.FindRow(tree.Loader.Rows(), "p")
	require.True(t, ok)
	manager := manage.Manager{Info: dshtest.Service(tree, launch.Key)}
	fields, kinds := manager.Settings(status), map[string]wire.FieldKind{}
	for _, field := range fields {
		kinds[field.Name] = field.Kind
	}
	require.Equal(t, map[string]wire.FieldKind{
		"city": wire.TextField, "pin": wire.SecretField, "unit": wire.ChoiceField, "retry.times": wire.NumberField,
		"retry.log": wire.CheckboxField, "loose": wire.MultilineField, "keys": wire.MultilineField, "tree": wire.MultilineField,
		"kind": wire.MultilineField, "size": wire.MultilineField,
	}, kinds)
	assert.Equal(t, wire.FormField{Name: "city", Label: "city", Kind: wire.TextField, Hint: "Where.", Placeholder: "Oslo"}, fields[0])
	assert.Equal(t, []string{"C", "F"}, fields[2].Options)
	assert.NotContains(t, manager.ShownConfig(status).YAML(), "hush")
	assert.NotContains(t, string(status.ConfigSchema), "0000")
}
