// The steps of a session, each with its time and tokens, and their total.
import { h } from './vendor/preact.js'
import { count, duration, joined, tokensIn } from './format.js'
import { t } from './i18n.js'
import { showRequest } from './request.js'
import { badge, dot, rows } from './ui.js'

/** A request to the model, and the tool calls that it led to. @typedef {{request: Span, calls: Span[]}} Step */

/** @param {Span[]} spans */
function stepsOf(spans) {
  /** @type {Step[]} */
  const steps = []
  for (const span of spans) {
    if (span.lane === 'model') steps.push({ request: span, calls: [] })
    if (span.lane === 'tool') steps.at(-1)?.calls.push(span)
  }
  return steps
}

/** @param {Step[]} steps @param {number} now */
function costCells(steps, now) {
  let ms = 0, input = 0, output = 0
  for (const { request, calls } of steps) {
    ms += Math.max(...[request, ...calls].map(span => span.end ?? now)) - request.start
    input += request.usage ? tokensIn(request.usage) : 0
    output += request.usage?.outputTokens ?? 0
  }
  const tokens = input + output > 0 ? [count(input), count(output)] : ['–', '–']
  return [duration(ms), ...tokens].map(text => h('span', null, text))
}

/** @param {{session: string, step: Step, now: number}} props */
function stepLine({ session, step, now }) {
  const { request: { turn, step: number, subject, label }, calls } = step
  const spans = [step.request, ...calls]
  const failed = calls.filter(call => call.failed).length
  const did = joined(...calls.map(call => `${call.label} ${call.subject ?? ''}`)) || subject || label
  return h('button', { class: 'step', title: t('Show the request'), onclick: () => showRequest(session, turn, number) },
    h('span', null, `${turn}.${number}`),
    h('span', { class: 'line' },
      h('span', { class: 'clip' }, did),
      step.request.failed && badge({ text: t('No reply'), tone: 'warn' }),
      failed > 0 && badge({ text: t('{0} failed', failed), tone: 'bad' }),
      spans.some(span => !span.end) && dot({ tone: 'busy', label: t('Running') })),
    costCells([step], now))
}

/** @param {{session: string, spans: Span[]}} props */
export function stepList({ session, spans }) {
  const steps = stepsOf(spans)
  const now = Date.now()
  const row = (/** @type {number} */ i) => stepLine({ session, step: steps[i], now })
  const headings = [t('Step'), '', t('Time'), t('Tokens in'), t('Tokens out')]
  return [
    h('div', { class: 'step headings' }, headings.map(text => h('span', null, text))),
    rows({ key: session, count: steps.length, row, label: t('Steps') }),
    h('div', { class: 'step total' },
      h('span', null, t('Total')), h('span', null, t('Steps: {0}', steps.length)), costCells(steps, now)),
  ]
}
