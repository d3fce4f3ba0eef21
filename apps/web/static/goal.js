// The goal bar.
import { h } from './vendor/preact.js'
import { act } from './api.js'
import { formDraft, setFormDraft } from './drafts.js'
import { failureView, haltName, keyFailureIn } from './failures.js'
import { joined, spending } from './format.js'
import { t } from './i18n.js'
import { budgetField, checkResult, maxCount } from './runs.js'
import { badge, button, closeDialog, field, form, icon, iconButton, meter, openDialog } from './ui.js'

/** @param {string} session @param {string} input */
const command = (session, input) => act('send', { session, text: `/goal ${input}` })

/** @param {Goal} goal */
function standing({ armed, phase, verified, blockedReason }) {
  if (armed) return badge({ text: t('Running'), tone: 'busy' })
  switch (phase) {
    case 'active': return badge({ text: t('Waiting to be resumed'), tone: 'warn' })
    case 'paused': return badge({ text: t('Paused') })
    case 'blocked': return badge({ text: haltName(blockedReason?.code ?? phase, keyFailureIn(blockedReason?.message)), tone: 'bad' })
    case 'complete': return badge({ text: verified ? t('Verified') : t('Reported complete'), tone: 'good' })
  }
}

/** @param {string} session @param {Goal} goal @param {Message} [ending] that of its last check */
export function goalBar(session, goal, ending) {
  const { objective, phase, armed, roundsStarted, maxGoalRounds, blockedReason, check, tokens = 0, tokenBudget = Infinity } = goal
  const spent = roundsStarted >= maxGoalRounds || tokens >= tokenBudget
  const cause = keyFailureIn(blockedReason?.message)
  return h('section', { class: 'strip goal', 'aria-label': t('Goal') },
    h('div', { class: 'line' },
      icon('target'), h('strong', { class: 'clip grow', title: objective }, objective), standing(goal),
      armed ? button({ label: t('Pause'), onclick: () => command(session, 'pause') })
        : phase !== 'complete' && button({ label: t('Resume'), onclick: () => spent ? edit(session, goal, true) : command(session, 'resume'), kind: 'primary' }),
      phase !== 'complete' && iconButton({ icon: 'pencil', label: t('Edit the goal'), onclick: () => edit(session, goal, false) }),
      !armed && iconButton({ icon: 'close', label: t('Clear the goal'), onclick: () => command(session, 'clear') })),
    h('div', { class: 'line muted' }, meter({ value: roundsStarted, max: maxGoalRounds, label: t('Rounds') }), joined(t('Round {0} of {1}', roundsStarted, maxGoalRounds), spending(goal))),
    phase === 'blocked' && !spent && (cause ? failureView(cause) : h('p', { class: 'muted' }, blockedReason?.message)),
    check && checkResult({ check, ending }))
}

/** @param {string} session @param {Goal} goal @param {boolean} resume */
function edit(session, { objective, maxGoalRounds, tokenBudget = 0, verify = '' }, resume) {
  const name = `goal:${session}`
  if (formDraft(name).of !== objective) setFormDraft(name, {}) // It was typed for another goal.
  const draft = formDraft(name)

  /** @param {{target: {name: string, value: string}}} event */
  const oninput = ({ target }) => setFormDraft(name, { ...formDraft(name), of: objective, [target.name]: target.value })

  /** @param {(name: string) => string} value */
  async function save(value) {
    /** @type {<T>(now: T, before: T) => T | undefined} */
    const changed = (now, before) => (now === before ? undefined : now)
    const changes = {
      objective: changed(value('objective'), objective), rounds: changed(+value('rounds'), maxGoalRounds),
      budget: changed(+value('budget'), tokenBudget), verify: changed(value('verify'), verify),
    }
    if (Object.values(changes).some(change => change !== undefined) && !await act('goal', { session, ...changes })) return
    setFormDraft(name, {})
    closeDialog()
    if (resume) await command(session, 'resume')
  }
  openDialog({ title: t('Edit the goal'), body: () => form({ class: 'fields', oninput, onsubmit: save },
    field({ label: t('Objective'), control: h('textarea', { name: 'objective', rows: 3, required: true, defaultValue: draft.objective ?? objective }) }),
    field({ label: t('Rounds'), control: h('input', { name: 'rounds', type: 'number', min: 1, max: maxCount, required: true, defaultValue: draft.rounds ?? maxGoalRounds }) }),
    budgetField(Number(draft.budget ?? tokenBudget)),
    field({ label: t('Check command'), control: h('input', { name: 'verify', defaultValue: draft.verify ?? verify, placeholder: 'make test' }), hint: t('It must pass before the goal counts as complete.') }),
    h('button', { class: 'primary' }, resume ? t('Resume') : t('Save'))) })
}
