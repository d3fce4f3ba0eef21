// A workflow as phases and a timeline, or a loop as rounds.
import { h } from './vendor/preact.js'
import { act } from './api.js'
import { clock, duration, joined, spending } from './format.js'
import { failureName, t, word } from './i18n.js'
import { code } from './markdown.js'
import { sessionPath } from './state.js'
import { badge, button, closeDialog, dot, field, fold, form, icon, memo, openDialog, rows } from './ui.js'

/** @param {string | undefined} outcome @returns {import('./ui.js').Tone} */
function toneOf(outcome) {
  switch (outcome) {
    case undefined: return 'busy'
    case 'completed': case 'complete': case 'reused': return 'good'
    case 'failed': case 'error': return 'bad'
    case 'continue': return ''
    default: return 'warn'
  }
}

/** @param {string | undefined} outcome */
const outcomeName = outcome => (outcome ? word(outcome) : t('Running'))

/** A loop shows as rounds while each of its rounds is one child. @param {Run} run @param {Entry[]} children */
const hasRounds = (run, children) => run.loop && children.every(({ round }, i) => !round || round.number === i + 1)

/** @param {string} session @param {Run} run */
export function runCard(session, run) {
  const now = run.end ?? Date.now()
  return memo({ key: `run${run.at}`, deps: [run, Math.floor(now / 1000)], view: () => {
    const children = run.entries.filter(entry => entry.kind === 'child')
    const logs = run.entries.filter(entry => entry.kind === 'log')
    const asRounds = hasRounds(run, children)
    const rounds = () => children.map((child, i) => round(child, i, i === children.length - 1, now))
    return h('section', { class: asRounds ? 'run loop' : 'run workflow' },
      runHeader(session, run, children, now),
      run.error && h('p', { class: 'problem' }, run.error),
      !run.resumed && (asRounds ? rounds() : timeline(run, now)),
      logs.length > 0 && !run.resumed && fold({
        class: 'row log', open: logs.length <= 5,
        summary: [h('strong', null, t('Log')), h('span', { class: 'grow' }, logs.length)],
        body: () => h('pre', null, logs.map(({ start, text }) => `${clock(start)}  ${text ?? ''}`).join('\n')),
      }))
  } })
}

/** @param {string} session @param {Run} run @param {Entry[]} children @param {number} now */
function runHeader(session, run, children, now) {
  const lastRound = children.at(-1)?.round
  // A loop that ran to its end has the outcome that its last round reported.
  const outcome = run.halt ?? (run.outcome === 'completed' && lastRound?.status || run.outcome)
  const verified = outcome === 'complete' && lastRound?.check?.passed
  /** @param {string} name */
  const counted = name => children.filter(child => child.outcome === name).length
  const failed = counted('failed'), reused = counted('reused')
  const progress = hasRounds(run, children)
    ? t('Round {0} of {1}', children.length, run.maxAgents ?? '?')
    : t('{0} of {1} done', counted('completed') + reused, children.length)
  const unfinished = outcome !== 'budget-limited' && (toneOf(outcome) !== 'good' || failed > 0)
  const canResume = run.resumable && unfinished
  const resume = () => run.halt === 'token-budget' ? askBudget(session, run) : act('resume', { session, id: run.id, budget: 0 })
  return h('header', { class: 'line' },
    icon(run.loop ? 'loop' : 'flow'), h('strong', { class: 'clip' }, run.name),
    badge({ text: verified ? t('Verified') : outcomeName(outcome), tone: toneOf(outcome) }),
    h('span', { class: 'muted grow facts' },
      joined(progress, failed && t('{0} failed', failed), reused && t('{0} reused', reused), spending(run), duration(now - run.start))),
    run.resumed ? h('span', { class: 'muted' }, t('Resumed below')) : [
      (!run.outcome || canResume) && button({ label: t('Budget'), onclick: () => askBudget(session, run), kind: 'plain' }),
      canResume && button({ label: t('Resume'), onclick: resume, kind: 'primary' }),
    ])
}

/** @param {number} budget */
export const budgetField = budget =>
  field({ label: t('Token budget'), control: h('input', { name: 'budget', type: 'number', min: 0, defaultValue: budget || '' }), hint: t('For all of the work, children included.') })

/** @param {string} session @param {Run} run */
const askBudget = (session, { id, outcome, tokenBudget = 0 }) => openDialog({ title: t('Budget'), body: () =>
  form({ class: 'fields', onsubmit: async value => (await act(outcome ? 'resume' : 'budget', { session, id, budget: +value('budget') })) && closeDialog() },
    budgetField(tokenBudget), h('button', { class: 'primary' }, outcome ? t('Resume') : t('Save'))) })

/** @param {Run} run @param {number} now */
function timeline(run, now) {
  const lines = [...Map.groupBy(run.entries.filter(entry => entry.kind !== 'log'), entry => entry.phase ?? '')].flatMap(([phase, entries]) => {
    const children = entries.filter(entry => entry.kind === 'child')
    return [...phase ? [() => phaseLine(phase, children)] : [], ...children.map(child => () => childLine(child, run.start, now))]
  })
  return lines.length > 0 && rows({ count: lines.length, row: i => lines[i](), label: run.name })
}

/** @param {string} title @param {Entry[]} children */
const phaseLine = (title, children) => h('div', { class: 'phase line' },
  h('strong', { class: 'clip' }, title), h('span', { class: 'muted' }, `${children.filter(child => child.outcome).length}/${children.length}`))

/** @param {Entry} child @param {number} began @param {number} now */
function childLine({ text, session, start, end, outcome, cause }, began, now) {
  /** @param {number} ms */
  const share = ms => `${100 * ms / Math.max(1, now - began)}%`
  const took = (end ?? now) - start
  return h('a', { class: 'child', href: session && sessionPath(session), title: cause && `${cause.code}: ${cause.message}` },
    dot({ tone: toneOf(outcome), label: outcomeName(outcome) }), h('span', { class: 'clip' }, text),
    h('span', { class: 'track' }, h('i', { class: toneOf(outcome), style: `left:${share(start - began)};width:${share(took)}` })),
    h('span', { class: cause ? 'clip bad' : 'clip muted' }, cause ? failureName(cause.code) : outcome === 'reused' ? word(outcome) : duration(took)))
}

/** A report is whatever a plugin's script made it, so only its text is taken. @param {unknown} report */
function readReport(report) {
  const { status, summary, evidence, nextSteps, blocker } = Object(report)
  /** @param {unknown} value */
  const text = value => (typeof value === 'string' ? value : undefined)
  /** @param {unknown} value */
  const lines = value => [value].flat().filter(line => typeof line === 'string')
  return {
    status: text(status), summary: text(summary), blocker: text(blocker),
    evidence: lines(evidence), nextSteps: lines(nextSteps),
  }
}

/** @param {Entry} child @param {number} index @param {boolean} latest @param {number} now */
function round({ session, start, end, outcome, cause, round }, index, latest, now) {
  const { status, summary, evidence, nextSteps, blocker } = readReport(round?.report)
  /** @param {string} title @param {string[] | undefined} lines */
  const list = (title, lines) => !!lines?.length && [h('dt', null, title), h('dd', null, h('ul', null, lines.map(line => h('li', null, line))))]
  return fold({
    class: 'row round', open: latest,
    summary: [
      h('strong', null, t('Round {0}', index + 1)), h('span', { class: 'clip grow' }, summary ?? cause?.message),
      round?.check ? checkBadge(round.check) : badge({ text: outcomeName(status ?? outcome), tone: toneOf(status ?? outcome) }),
    ],
    body: () => h('div', { class: 'inside' },
      h('dl', { class: 'handoff' }, summary && [h('dt', null, t('Summary')), h('dd', null, summary)],
        list(t('Evidence'), evidence), list(t('Next steps'), nextSteps), blocker && [h('dt', null, t('Blocker')), h('dd', null, blocker)]),
      round?.check && checkResult(round.check),
      h('p', { class: 'muted' }, session && [h('a', { href: sessionPath(session) }, t('Open the worker’s session')), ' · '],
        outcome === 'reused' ? word(outcome) : duration((end ?? now) - start))),
  })
}

/** @param {Check} check */
const checkBadge = ({ passed }) => (passed ? badge({ text: t('Check passed'), tone: 'good' }) : badge({ text: t('Check failed'), tone: 'bad' }))

/** @param {Check} check */
export const checkResult = check => fold({
  class: 'row check',
  summary: [checkBadge(check), h('code', { class: 'clip grow' }, check.command), h('span', null, check.ending)],
  body: () => code(check.output || t('It printed nothing.')),
})
