// The request that the model saw at a step.
import { h } from './vendor/preact.js'
import { act } from './api.js'
import { joined } from './format.js'
import { t } from './i18n.js'
import { code } from './markdown.js'
import { copyButton, fold, memo, openDialog } from './ui.js'

/** @param {unknown} value */
const json = value => code(JSON.stringify(value, null, 2), 'json')

/** @param {{name: string, about?: string, body: () => Child, open?: boolean}} props */
const part = ({ name, about = '', body, open }) => fold({
  class: 'row', open, body: () => h('div', { class: 'inside' }, body()),
  summary: [h('strong', null, name), h('span', { class: 'clip grow' }, about.slice(0, 200))],
})

/** @typedef {{name?: string, function?: {name: string}, functionDeclarations?: {name: string}[]}} Named */
/** @typedef {{role?: string, type?: string, content?: unknown, tool_calls?: Named[]}} Sent */

/** Each protocol has its own place for the name of a tool. @param {Named[]} tools */
const namesOf = tools =>
  tools.flatMap(tool => tool.functionDeclarations ?? tool.function ?? tool).map(tool => tool.name)

/** @param {Sent} message @param {boolean} open */
function messagePart({ role, content, ...rest }, open) {
  const text = typeof content === 'string' ? content : JSON.stringify(content ?? undefined, null, 2) ?? ''
  return part({
    name: role ?? rest.type ?? '',
    about: text.replace(/\s+/g, ' ') || namesOf(rest.tool_calls ?? []).join(', ') || JSON.stringify(rest),
    body: () => [text && code(text), Object.keys(rest).length > 0 && json(rest)],
    open,
  })
}

/** @param {string} body */
function requestView(body) {
  /** @type {{messages?: Sent[], input?: Sent[], contents?: Sent[], tools?: Named[]}} */
  const { messages, input, contents, tools = [], ...settings } = JSON.parse(body)
  const sent = messages ?? input ?? contents ?? []
  const names = namesOf(tools)
  const size = `${Math.ceil(new Blob([body]).size / 1000)} KB`
  return h('div', { class: 'request' },
    h('div', { class: 'line muted' },
      h('span', { class: 'grow' }, joined(t('{0} messages', sent.length), t('{0} tools', names.length), size)),
      copyButton(body)),
    part({ name: t('Settings'), about: JSON.stringify(settings), body: () => json(settings) }),
    part({ name: t('Tools'), about: names.join(', '), body: () => json(tools) }),
    sent.map((message, i) => messagePart(message, i === sent.length - 1)),
    part({ name: t('Exact body'), body: () => code(body) }))
}

/** @param {string} session @param {number} turn @param {number} step */
export async function showRequest(session, turn, step) {
  const request = await act('request', { session, turn, step })
  if (!request) return
  openDialog({
    title: t('The request of turn {0}, step {1}', turn, step),
    body: () => memo({ key: 'request', deps: [request], view: () => requestView(request.text) }),
  })
}
