// A form that calls a tool, made from the tool's schema.
import { h } from './vendor/preact.js'
import { act, call, messageOf } from './api.js'
import { t } from './i18n.js'
import { code } from './markdown.js'
import { redraw, state } from './state.js'
import { field, form, select } from './ui.js'

/** @type {Tool[]} */
let tools = []
/** The rows for which the tools were fetched. @type {PluginRow[] | undefined} */
let fetchedFor
let chosen = ''
/** @type {{name: string, text?: string, error?: string} | undefined} */
let trial

/** @param {(tool: Tool) => boolean} wanted */
export function toolForm(wanted) {
  if (fetchedFor !== state.plugins) {
    fetchedFor = state.plugins
    act('tools', {}).then(list => (tools = list ?? tools, redraw()))
  }
  const offered = tools.filter(wanted)
  const tool = offered.find(({ name }) => name === chosen) ?? offered.find(({ name }) => name === 'read') ?? offered[0]
  if (!tool) return
  const { properties = {}, required = [] } = tool.parameters
  const result = trial?.name === tool.name ? trial : undefined
  return h('section', { class: 'tryout' },
    h('h3', { class: 'line' }, t('Try a tool'), select({ label: t('Tools'), value: tool.name, options: offered.map(({ name }) => [name, name]), onchoose: name => (chosen = name, redraw()) })),
    h('p', { class: 'muted description', title: tool.description }, tool.description),
    form({ class: 'fields', key: tool.name, onsubmit: value => run(tool, value) },
      Object.entries(properties).map(([name, schema]) => field({ label: required.includes(name) ? `${name} *` : name, control: control(name, schema, required.includes(name)), hint: schema.description })),
      h('button', { class: 'primary', disabled: result && (result.text ?? result.error) === undefined }, t('Run'))),
    result?.error && h('p', { class: 'problem' }, result.error),
    result?.text !== undefined && h('output', null, code(result.text)))
}

/** @param {string} name @param {Schema} schema @param {boolean} required */
function control(name, { type, enum: values = type === 'boolean' ? [true, false] : undefined }, required) {
  if (values) return h('select', { name, required }, ['', ...values].map(value => h('option', null, type === 'string' || value === '' ? String(value) : JSON.stringify(value))))
  if (type === 'integer' || type === 'number') return h('input', { name, required, type: 'number', step: type === 'number' ? 'any' : 1 })
  return h('textarea', { name, required, rows: 1, class: 'mono', spellcheck: false, placeholder: type === 'string' ? '' : 'JSON' })
}

/** @param {Tool} tool @param {(name: string) => string} value */
async function run({ name, parameters: { properties = {} } }, value) {
  const started = trial = { name }
  redraw()
  try {
    const given = Object.entries(properties).filter(([key]) => value(key) !== '')
      .map(([key, { type }]) => [key, type === 'string' ? value(key) : JSON.parse(value(key))])
    Object.assign(started, await call('try', { name, arguments: JSON.stringify(Object.fromEntries(given)) }))
  } catch (error) {
    Object.assign(started, { error: messageOf(error) })
  }
  redraw()
}
