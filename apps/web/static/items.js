// The entries of a conversation.
import { h } from './vendor/preact.js'
import { act } from './api.js'
import { clock, joined, parseObject, tokens } from './format.js'
import { failureName, said, t, word } from './i18n.js'
import { argumentList, code, diff, diffLines, markdown } from './markdown.js'
import { showRequest } from './request.js'
import { go, sessionPath } from './state.js'
import { badge, button, copyButton, dot, fold, icon, iconButton, openDialog } from './ui.js'

/** @param {string} text */
const firstLine = text => text.slice(0, 300).trimStart().split('\n')[0]

/** A folded line. @param {string} kind @param {import('./ui.js').Icon} symbol @param {string} name @param {string} about @param {() => Child} body */
const row = (kind, symbol, name, about, body, open = false, /** @type {Child} */ extra = null) => fold({
  class: `row ${kind}`,
  open,
  summary: [icon(symbol), h('strong', null, name), h('span', { class: 'clip grow' }, firstLine(about)), extra],
  body: () => h('div', { class: 'inside' }, body()),
})

/** @param {Draft} draft */
export const draftView = ({ reasoning, markdown: nodes }) => [
  reasoning && row('reasoning', 'thought', t('Thinking'), reasoning.trimEnd().split('\n').at(-1) ?? '', () => h('p', { class: 'verbatim' }, reasoning)),
  nodes && h('div', { class: 'assistant draft' }, markdown(nodes)),
]

/** @param {string} session @param {Item} item @param {boolean} child whether the session is a subagent's @returns {Child} */
export function itemView(session, item, child) {
  const { text = '', name = '', turn = 0, step } = item
  const request = step && iconButton({ icon: 'braces', label: t('Show the request'), onclick: () => showRequest(session, turn, step), kind: 'hover' })
  const more = item.clipped && button({ label: t('Show all'), onclick: () => showWhole(session, item), kind: 'plain' })
  const prose = () => [h('p', { class: 'verbatim' }, item.kind === 'command' ? said({ ...item, message: text }) : text), more]
  switch (item.kind) {
    case 'user':
      return h('div', { class: 'user' }, prose())
    case 'assistant':
      return h('div', { class: 'assistant' }, markdown(item.markdown), h('div', { class: 'actions hover' }, copyButton(text), request))
    case 'reasoning':
      return row('reasoning', 'thought', t('Thought'), text, prose)
    case 'context':
      return contextRow(item, prose)
    case 'notice':
      return row('notice', 'info', name, text, prose)
    case 'compaction':
      return row('compaction', 'info', t('Summary'), t('Earlier messages were summarised'), () => markdown(item.markdown))
    case 'retry':
      return row('retry', 'loop', t('Retrying after {0} s', Math.ceil((item.delayMs ?? 0) / 1000)), text, prose, false,
        item.code && badge({ text: failureName(item.code), tone: 'warn', title: item.code }))
    case 'command':
      return row('command', 'terminal', `/${name}`, item.input ?? '', prose, item.failed || name !== 'goal' || !item.input, outcome(item))
    case 'tool':
      return toolRow(item, request, more)
    case 'turn-end':
      return turnEnd(session, item, child)
  }
}

/** @param {Item} item */
const outcome = ({ pending, failed, code }) => pending ? dot({ tone: 'busy', label: t('Running') }) : failed && badge({ text: failureName(code), tone: 'bad', title: code })

/** A message that no person wrote. @param {Item} item @param {() => Child} body */
function contextRow({ name = '', display }, body) {
  const subject = display?.subject ?? ''
  switch (display?.kind) {
    case undefined: return row('context', 'info', t('Context'), name, body)
    case 'round': return row('context', 'target', t('Goal round'), subject, body)
    case 'job': return row('context', 'terminal', t('Background job'), subject, body)
    case 'child': return row('context', 'fork', t('Subagent'), subject, body)
    default: return row('context', 'info', name, subject, body)
  }
}

/** @type {Map<ToolKind | undefined, import('./ui.js').Icon>} */
const toolIcons = new Map([
  ['read', 'file'], ['edit', 'pencil'], ['search', 'search'], ['fetch', 'download'], ['command', 'terminal'],
  ['script', 'braces'], ['workflow', 'flow'], ['loop', 'loop'], ['delegate', 'fork'], ['task', 'list'],
  ['ask', 'info'], ['plan', 'list'],
])

/** @param {Item} item @param {Child} request @param {Child} more */
function toolRow(item, request, more) {
  const { name = '', input = '', text, meta, call } = item
  const values = parseObject(input)
  const change = typeof meta?.diff === 'string' ? meta.diff : ''
  const lines = change ? diffLines(change) : []
  /** @param {string} sign @param {string} kind */
  const changed = (sign, kind) => h('span', { class: kind }, sign, lines.filter(line => line[0] === sign).length)
  const body = () => change ? diff(change) : [values ? argumentList(values) : code(input), text && code(text), more]
  const counts = change && h('span', { class: 'counts' }, changed('+', 'good'), ' ', changed('-', 'bad'))
  const symbol = toolIcons.get(call?.kind) ?? 'tool'
  const open = lines.length > 0 && lines.length <= 24
  const extra = [request, counts, outcome(item)]
  return row(item.parent ? 'tool nested' : 'tool', symbol, name, call?.subject ?? '', body, open, extra)
}

/** @param {string} session @param {Item} item @param {boolean} child */
function turnEnd(session, { name = '', text, code, failed, usage, time, seq }, child) {
  async function fork() {
    const made = await act('fork', { session, seq })
    if (made) go(sessionPath(made.session))
  }
  return h('div', { class: 'turn-end' },
    name === 'error' && turnFailure(code, text),
    h('div', { class: 'line' },
      failed && name !== 'error' && badge({ text: word(name), tone: 'warn' }),
      h('span', null, joined(clock(time), usage && tokens(usage))),
      !child && iconButton({ icon: 'fork', label: t('Fork from here'), onclick: fork })))
}

/** The server's remedy for a missing key is for a terminal, and this page has its own. */
function turnFailure(code = '', text = '') {
  const aboutKey = ['MISSING_CREDENTIAL', 'INVALID_CREDENTIAL', 'AUTH'].includes(code)
  return h('div', { class: 'problem' },
    h('p', { class: 'line' }, h('strong', { class: 'grow' }, failureName(code)), h('code', null, code)),
    code !== 'MISSING_CREDENTIAL' && h('p', null, text),
    aboutKey && h('a', { href: '/settings' }, t('Connect a model in Settings')))
}

/** @param {string} session @param {Item} item */
async function showWhole(session, { at, name }) {
  const whole = await act('item', { session, at })
  if (whole) openDialog({ title: name ?? t('Show all'), body: () => [whole.input && code(whole.input), whole.text && code(whole.text)] })
}
