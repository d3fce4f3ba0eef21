// The request that the model saw at a step.
import { h } from './vendor/preact.js'
import { act } from './api.js'
import { joined } from './format.js'
import { t } from './i18n.js'
import { code } from './markdown.js'
import { copyButton, fold, memo, openDialog } from './ui.js'

/** @param {unknown} value */
const json = value => code(JSON.stringify(value, null, 2), 'json')

/** @param {string} name @param {string} about @param {() => Child} body */
const part = (name, about, body, open = false) => fold({
  class: 'row', open, body: () => h('div', { class: 'inside' }, body()),
  summary: [h('strong', null, name), h('span', { class: 'clip grow' }, about.slice(0, 200))],
})

/** @param {string} session @param {number} turn @param {number} step */
export async function showRequest(session, turn, step) {
  const body = await act('request', { session, turn, step })
  if (!body) return
  /** @type {{messages?: {role: string, content?: unknown, tool_calls?: {function?: {name: string}}[]}[], tools?: {function?: {name: string}}[]}} */
  const { messages = [], tools = [], ...settings } = JSON.parse(body.text)
  openDialog({ title: t('The request of turn {0}, step {1}', turn, step), body: () => memo({ key: 'request', deps: [body], view: () => h('div', { class: 'request' },
    h('div', { class: 'line muted' },
      h('span', { class: 'grow' }, joined(t('{0} messages', messages.length), t('{0} tools', tools.length), `${Math.ceil(new Blob([body.text]).size / 1000)} KB`)),
      copyButton(body.text)),
    part(t('Settings'), JSON.stringify(settings), () => json(settings)),
    part(t('Tools'), tools.map(tool => tool.function?.name).join(', '), () => json(tools)),
    messages.map(({ role, content, ...rest }, i) => {
      const text = typeof content === 'string' ? content : JSON.stringify(content ?? undefined) ?? ''
      return part(role, text || rest.tool_calls?.map(call => call.function?.name).join(', ') || JSON.stringify(rest), () => [text && code(text), Object.keys(rest).length > 0 && json(rest)], i === messages.length - 1)
    }),
    part(t('Exact body'), '', () => code(body.text))) }) })
}
