// A workflow as phases and a timeline, or a loop as rounds.
import { h } from './vendor/preact.js'
import { act } from './api.js'
import { branchList } from './branches.js'
import { detailOf, failureView, haltName, keyFailureIn } from './failures.js'
import { clock, count, duration, joined, spending } from './format.js'
import { failureName, said, t, word } from './i18n.js'
import { code } from './markdown.js'
import { sessionPath, toast } from './state.js'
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

/** The states to which a run's error adds nothing. @type {Set<string | undefined>} */
const selfEvident = new Set(['cancelled', 'token-budget'])

/** @param {string} session @param {Run} run */
export function runCard(session, run) {
  const now = run.end ?? Date.now()
  return memo({ key: `run${run.at}`, deps: [run, Math.floor(now / 1000)], view: () => {
    const children = run.entries.filter(entry => entry.kind === 'child')
    const logs = run.entries.filter(entry => entry.kind === 'log' && !entry.changes)
    // A notice stands until a child has ended or reached a worker since.
    const notice = logs.findLast(entry => entry.notice)
    const isHeldUp = notice && !run.outcome && !children.some(({ end, worker }) => (end ?? 0) > notice.start || (worker && !end))
    const asRounds = hasRounds(run, children)
    const rounds = () => children.map((child, i) => round(child, i, i === children.length - 1, now))
    return h('section', { class: asRounds ? 'run loop' : 'run workflow' },
      runHeader(session, run, children, now),
      runError(run),
      isHeldUp && notice.notice && h('p', { class: 'problem', role: 'status' }, said(notice.notice)),
      !run.resumed && (asRounds ? rounds() : timeline(run, now)),
      !run.resumed && branchList(run.entries),
      logs.length > 0 && !run.resumed && fold({
        class: 'row log', open: logs.length <= 5,
        summary: [h('strong', null, t('Log')), h('span', { class: 'grow' }, logs.length)],
        body: () => h('pre', null, logs.map(({ start, text, notice }) => `${clock(start)}  ${notice ? said(notice) : text ?? ''}`).join('\n')),
      }))
  } })
}

/** @param {Run} run */
function runError({ error, state }) {
  const cause = keyFailureIn(error)
  if (cause) return failureView(cause)
  return error && !selfEvident.has(state) && h('p', { class: 'problem' }, error)
}

/** @param {Run} run */
const stateName = ({ state, error }) => (state ? haltName(state, keyFailureIn(error)) : t('Running'))

/** @param {Run} run @param {Entry[]} children */
function progress(run, children) {
  if (hasRounds(run, children)) return t('Round {0} of {1}', children.length, run.maxAgents ?? '?')
  const { total, done, failed, stopped, reused } = run.tally
  const waiting = total - children.length
  return joined(
    t('{0} of {1} done', done, total), failed && t('{0} failed', failed), stopped && t('{0} stopped', stopped),
    waiting > 0 && t(run.outcome ? '{0} not started' : '{0} queued', waiting), reused && t('{0} reused', reused))
}

/** @param {string} session @param {Run} run @param {Entry[]} children @param {number} now */
function runHeader(session, run, children, now) {
  const { state, tokens = 0, tokenBudget = Infinity } = run
  const verified = state === 'complete' && children.at(-1)?.round?.check?.passed
  const canResume = run.resumable && state !== 'budget-limited' && toneOf(state) !== 'good'
  const budget = () => askBudget({ session, run, resume: false })
  const resume = () => tokens >= tokenBudget ? askBudget({ session, run, resume: true }) : carryOn(session, run)
  return h('header', { class: 'line' },
    icon(run.loop ? 'loop' : 'flow'), h('strong', { class: 'clip' }, run.name),
    badge({ text: verified ? t('Verified') : stateName(run), tone: toneOf(state) }),
    h('span', { class: 'muted grow facts' }, joined(progress(run, children), spending(run), duration(now - run.start))),
    run.resumed ? h('span', { class: 'muted' }, t('Resumed below')) : [
      (!run.outcome || canResume) && button({ label: t('Budget'), onclick: budget, kind: 'plain' }),
      canResume && button({ label: t('Resume'), onclick: resume, kind: 'primary' }),
    ])
}

/** Resumes a run with the budget that it has. @param {string} session @param {Run} run */
const carryOn = (session, { id }) => act('resume', { session, id, budget: 0 })

/** The server takes whole numbers, and the browser cannot write a larger one exactly. */
export const maxCount = Number.MAX_SAFE_INTEGER

/** @param {number} budget */
export const budgetField = budget => field({
  label: t('Token budget'),
  control: h('input', { name: 'budget', type: 'number', min: 0, max: maxCount, autofocus: true, defaultValue: budget || '' }),
  hint: `${t('For all of the work, children included.')} ${t('Leave it empty for no limit.')}`,
})

/** @param {{session: string, run: Run, resume: boolean}} props */
function askBudget({ session, run, resume }) {
  const { id, tokens = 0, tokenBudget = 0 } = run
  /** @param {(name: string) => string} value */
  async function save(value) {
    const budget = +value('budget')
    if (resume && budget > 0 && budget <= tokens) {
      return toast(t('The budget must be more than the {0} tokens already spent.', count(tokens)), true)
    }
    if (!await act('budget', { session, id, budget })) return
    if (!resume || await carryOn(session, run)) closeDialog()
  }
  const body = () => form({ class: 'fields', onsubmit: save },
    budgetField(tokenBudget), h('button', { class: 'primary' }, resume ? t('Resume') : t('Save')))
  openDialog({ title: t('Budget'), body })
}

/** @param {Run} run @param {number} now */
function timeline(run, now) {
  /** @type {(() => Child)[]} */
  const lines = []
  /** @type {number[]} */
  const running = []
  const queued = new Map(Object.entries(run.queued ?? {}))
  const phases = Map.groupBy(run.entries.filter(entry => entry.kind !== 'log'), entry => entry.phase ?? '')
  for (const [title, entries] of phases) {
    const children = entries.filter(entry => entry.kind === 'child')
    if (title) lines.push(() => phaseLine({ title, children, queued: queued.get(title) ?? 0 }))
    for (const child of children) {
      if (!child.outcome) running.push(lines.length)
      lines.push(() => childLine(child, run.start, now))
    }
  }
  if (!lines.length) return null
  return rows({ count: lines.length, row: i => lines[i](), label: run.name, follow: running.at(-1) })
}

/** @param {{title: string, children: Entry[], queued: number}} props */
function phaseLine({ title, children, queued }) {
  const done = children.filter(child => toneOf(child.outcome) === 'good').length
  const total = children.length + queued
  return h('div', { class: 'phase line' },
    h('strong', { class: 'clip' }, title), total > 0 && h('span', { class: 'muted' }, `${done}/${total}`))
}

/** @param {Entry} child @param {number} began @param {number} now */
function childLine({ text, worker, session, start, end, outcome, cause }, began, now) {
  /** @param {number} ms */
  const share = ms => `${100 * ms / Math.max(1, now - began)}%`
  const took = (end ?? now) - start
  const tone = toneOf(outcome)
  const ending = !outcome || outcome === 'completed' ? duration(took) : word(outcome)
  return h('a', { class: 'child', href: session && sessionPath(session), title: cause && detailOf(cause) },
    dot({ tone, label: outcomeName(outcome) }), h('span', { class: 'clip' }, text, worker && h('span', { class: 'muted' }, ` · ${worker}`)),
    h('span', { class: 'track' }, h('i', { class: tone, style: `left:${share(start - began)};width:${share(took)}` })),
    h('span', { class: cause ? 'clip bad' : 'clip muted' }, cause ? failureName(cause.code) : ending))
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
function round({ session, worker, start, end, outcome, cause, round, ending }, index, latest, now) {
  const { status, summary, evidence, nextSteps, blocker } = readReport(round?.report)
  /** @param {string} title @param {string[] | undefined} lines */
  const list = (title, lines) => !!lines?.length && [h('dt', null, title), h('dd', null, h('ul', null, lines.map(line => h('li', null, line))))]
  return fold({
    class: 'row round', open: latest,
    summary: [
      h('strong', null, t('Round {0}', index + 1)), h('span', { class: 'clip grow' }, summary ?? (cause && detailOf(cause))),
      round?.check ? checkBadge(round.check) : badge({ text: outcomeName(status ?? outcome), tone: toneOf(status ?? outcome) }),
    ],
    body: () => h('div', { class: 'inside' },
      cause && failureView(cause),
      h('dl', { class: 'handoff' }, summary && [h('dt', null, t('Summary')), h('dd', null, summary)],
        list(t('Evidence'), evidence), list(t('Next steps'), nextSteps), blocker && [h('dt', null, t('Blocker')), h('dd', null, blocker)]),
      round?.check && checkResult({ check: round.check, ending }),
      h('p', { class: 'muted' }, session && [h('a', { href: sessionPath(session) }, t('Open the worker’s session')), ' · '],
        worker && `${worker} · `, outcome === 'reused' ? word(outcome) : duration((end ?? now) - start))),
  })
}

/** @param {Check} check */
const checkBadge = ({ passed }) => (passed ? badge({ text: t('Check passed'), tone: 'good' }) : badge({ text: t('Check failed'), tone: 'bad' }))

/** @param {{check: Check, ending?: Message}} props */
export const checkResult = ({ check, ending }) => fold({
  class: 'row check',
  summary: [checkBadge(check), h('code', { class: 'clip grow' }, check.command), h('span', null, ending && said(ending))],
  body: () => code(check.output || t('It printed nothing.')),
})
