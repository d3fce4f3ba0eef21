// The entries of a conversation.
import { h } from './vendor/preact.js'
import { act } from './api.js'
import { cardView } from './blocks.js'
import { failureView } from './failures.js'
import { clock, joined, parseObject, seconds, tokens } from './format.js'
import { failureName, said, t, word } from './i18n.js'
import { thumbnails } from './images.js'
import { argumentList, code, diff, diffLines, markdown, patch } from './markdown.js'
import { showRequest } from './request.js'
import { go, sessionPath } from './state.js'
import { badge, button, copyButton, dot, fold, icon, iconButton, openDialog } from './ui.js'

/** @param {string} text */
const firstLine = text => text.slice(0, 300).trimStart().split('\n')[0]

/**
 * A folded line.
 * @param {object} props
 * @param {string} props.kind
 * @param {import('./ui.js').Icon} props.symbol
 * @param {string} props.name
 * @param {string} [props.about]
 * @param {() => Child} props.body
 * @param {boolean} [props.open]
 * @param {Child} [props.extra]
 */
const row = ({ kind, symbol, name, about = '', body, open, extra }) => fold({
  class: `row ${kind}`,
  open,
  summary: [icon(symbol), h('strong', null, name), h('span', { class: 'clip grow' }, firstLine(about)), extra],
  body: () => h('div', { class: 'inside' }, body()),
})

/** @param {Draft} draft */
export const draftView = ({ reasoning, markdown: nodes }) => [
  reasoning && row({
    kind: 'reasoning', symbol: 'thought', name: t('Thinking'), about: reasoning.trimEnd().split('\n').at(-1),
    body: () => h('p', { class: 'verbatim' }, reasoning),
  }),
  nodes && h('div', { class: 'assistant draft' }, markdown(nodes)),
]

/** A shorter silence is not worth a mention. */
const notableSilenceMs = 3000

/** Says what a busy session is waiting for. @param {Session} session */
export function workingLine({ draft, status }) {
  const { since = Infinity, began, retries, until = 0, code } = draft.wait ?? {}
  const now = Date.now()
  const paused = until > now
  let doing = status.running ? t('Working…') : t('Working in the background…')
  if (paused) {
    doing = joined(failureName(code), t('Next try in {0}', seconds(until - now)))
  } else if (now - since >= notableSilenceMs) {
    doing = t(began ? 'Nothing from the model for {0}' : 'Waiting for the model for {0}', seconds(now - since))
  }
  return h('p', { class: 'working' },
    dot({ tone: paused ? 'warn' : 'busy', label: t('Running') }), joined(doing, retries && t('Retries: {0}', retries)))
}

/**
 * @param {string} session
 * @param {Item} item
 * @param {boolean} child whether the session is a subagent's
 * @returns {Child}
 */
export function itemView(session, item, child) {
  const { kind, text = '', name = '', turn = 0, step } = item
  const request = step && iconButton({
    icon: 'braces', label: t('Show the request'), kind: 'hover', onclick: () => showRequest(session, turn, step),
  })
  const more = item.clipped && button({ label: t('Show all'), kind: 'plain', onclick: () => showWhole(session, item) })
  const words = kind === 'command' ? said({ ...item, message: text }) : text
  const body = () => [h('p', { class: 'verbatim' }, words), more]
  switch (kind) {
    case 'user':
      return h('div', { class: 'user' }, thumbnails({ session, images: item.images }), body())
    case 'assistant':
      return h('div', { class: 'assistant' },
        markdown(item.markdown), h('div', { class: 'actions hover' }, copyButton(text), request))
    case 'reasoning':
      return row({ kind, symbol: 'thought', name: t('Thought'), about: text, body })
    case 'context':
      return contextRow(item, body)
    case 'notice':
      return row({ kind, symbol: 'info', name, about: text, body })
    case 'compaction':
      return row({
        kind, symbol: 'info', name: t('Summary'), about: t('Earlier messages were summarised'),
        body: () => markdown(item.markdown),
      })
    case 'retry':
      return row({
        kind, symbol: 'loop', name: t('Retrying after {0} s', Math.ceil((item.delayMs ?? 0) / 1000)), about: text, body,
        extra: item.code && badge({ text: failureName(item.code), tone: 'warn', title: item.code }),
      })
    case 'command':
      return row({
        kind, symbol: 'terminal', name: `/${name}`, about: item.input,
        body: text.includes('\n@@ -') ? () => [patch(text), more] : body,
        open: item.failed || !['goal', 'ralph'].includes(name) || !item.input, extra: outcome(item),
      })
    case 'tool':
      return [toolRow(item, request, more), item.card && cardView(item.card), thumbnails({ session, images: item.images })]
    case 'turn-end':
      return turnEnd(session, item, child)
  }
}

/** @param {Item} item */
function outcome({ pending, failed, code, params = [] }) {
  if (pending) return dot({ tone: 'busy', label: t('Running') })
  if (!failed) return null
  let text = failureName(code)
  if (code === 'COMMAND_FAILED') text = t('Exit code {0}', ...params)
  if (code === 'COMMAND_KILLED') text = t('Killed by {0}', ...params)
  return badge({ text, tone: text === t('Stopped') ? 'warn' : 'bad', title: code })
}

/** A message that no person wrote. @param {Item} item @param {() => Child} body */
function contextRow(item, body) {
  const { name = '', display } = item
  const shared = { kind: 'context', about: display?.subject, body, extra: outcome(item) }
  if (name === 'coordinator') return row({ ...shared, symbol: 'fork', name: t('From the parent'), about: item.text })
  switch (display?.kind) {
    case undefined: return row({ ...shared, symbol: 'info', name: t('Context'), about: name })
    case 'round': return row({ ...shared, symbol: 'target', name: t('Goal round') })
    case 'job': return row({ ...shared, symbol: 'terminal', name: t('Background job') })
    case 'child': return row({ ...shared, symbol: 'fork', name: t('Subagent') })
    default: return row({ ...shared, symbol: 'info', name })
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
  const { name = '', input = '', text, meta, call, lines } = item
  const change = typeof meta?.diff === 'string' ? meta.diff : ''
  function body() {
    if (change.endsWith('\n')) return diff(change)
    const values = parseObject(input)
    return [
      change && [diff(change), h('p', { class: 'muted' }, t('Only the start of this change is shown.'))],
      values ? argumentList(values) : code(input), text && code(text), more,
    ]
  }
  const counts = lines && h('span', { class: 'counts' },
    h('span', { class: 'good' }, `+${lines.added}`), ' ', h('span', { class: 'bad' }, `-${lines.removed}`))
  return row({
    kind: item.parent ? 'tool nested' : 'tool', symbol: toolIcons.get(call?.kind) ?? 'tool', name, about: call?.subject,
    body, open: change.endsWith('\n') && diffLines(change).length <= 24, extra: [request, counts, outcome(item)],
  })
}

/** @param {string} session @param {Item} item @param {boolean} child */
function turnEnd(session, { name = '', text, code, failed, usage, time, seq }, child) {
  async function fork() {
    const made = await act('fork', { session, seq })
    if (made) go(sessionPath(made.session))
  }
  return h('div', { class: 'turn-end' },
    name === 'error' && failureView({ code, message: text ?? '' }),
    h('div', { class: 'line' },
      failed && name !== 'error' && badge({ text: word(name), tone: 'warn' }),
      h('span', null, joined(clock(time), usage && tokens(usage))),
      !child && iconButton({ icon: 'fork', label: t('Fork from here'), onclick: fork })))
}

/** @param {string} session @param {Item} item */
async function showWhole(session, { at, name }) {
  const whole = await act('item', { session, at })
  if (whole) openDialog({ title: name ?? t('Show all'), body: () => [whole.input && code(whole.input), whole.text && code(whole.text)] })
}
