// Approvals, questions and plan reviews. None takes the focus, so that a key meant
// for the message box can never answer one.
import { h } from './vendor/preact.js'
import { act, call } from './api.js'
import { cardDrafts, setCardDraft, submitCard } from './drafts.js'
import { parseObject } from './format.js'
import { approvalReason, ruleText, t } from './i18n.js'
import { isComposing } from './keys.js'
import { argumentList, diff, markdown, revealed } from './markdown.js'
import { redraw } from './state.js'
import { button, form, icon, memo } from './ui.js'

/** A click that comes sooner than this after the cards have changed was meant for something else. */
const readingMs = 600
let shown = { ids: '', disabled: false }

/** @param {Ask[]} open */
function justChanged(open) {
  const ids = open.map(ask => ask.id).join()
  if (ids !== shown.ids) {
    const change = shown = { ids, disabled: /** @type {boolean} */ (true) }
    setTimeout(() => {
      change.disabled = false
      redraw()
    }, readingMs)
  }
  return shown.disabled
}

/** @typedef {{session: string, ask: Ask, disabled: boolean}} CardProps */

/** @param {{session: string, open: Ask[]}} props */
export function asks({ session, open }) {
  const disabled = justChanged(open), drafts = cardDrafts(session)
  return open.map(ask => {
    const card = cardOf(ask)
    const deps = [disabled, JSON.stringify(drafts[ask.id])]
    return memo({ key: ask.id, deps, view: () => card({ session, ask, disabled }) })
  })
}

/** @param {CardProps} props */
function approvalCard({ ask: { id, approval, arguments: input = '{}', offer, change }, disabled }) {
  /** @param {'session' | 'project'} remember */
  const keep = remember => () => act('answer', { id, allow: true, remember })
  return h('section', { class: 'ask approval', role: 'alert' },
    h('h3', null, icon('shield'), t('Allow {0} to run?', approval?.toolName ?? '')),
    h('div', { class: 'content' },
      approval?.reason && h('p', null, revealed(approvalReason(approval.reason, parseObject(input)))),
      change
        ? [h('code', null, revealed(change.path)), diff(revealed(change.diff))]
        : argumentList(parseObject(input) ?? { input })),
    offer && h('p', { class: 'rule muted' }, t('Can be remembered: {0}', revealed(ruleText(offer)))),
    h('footer', null,
      offer && button({ label: t('Always in this project'), disabled, onclick: keep('project') }),
      offer && button({ label: t('For this session'), disabled, onclick: keep('session') }),
      button({ label: t('Reject'), disabled, onclick: () => act('answer', { id }) }),
      button({ label: t('Allow once'), kind: 'primary', disabled, onclick: () => act('answer', { id, allow: true }) })))
}

/** @param {Ask} ask */
function cardOf(ask) {
  if (ask.approval) return approvalCard
  const intent = ask.questions?.[0].intent
  if (intent === 'trust') return trustCard
  return intent === 'plan-review' ? planReview : questionsCard
}

/** @param {CardProps} props */
function trustCard({ ask: { id, questions = [] }, disabled }) {
  const { id: questionID, header, options = [], markdown: setup } = questions[0]
  const answers = [{ id: questionID, selected: [options[0].label] }]
  return h('section', { class: 'ask approval trust', role: 'alert' },
    h('h3', null, icon('shield'), t('Trust the set-up of this project?')),
    h('div', { class: 'content' },
      h('p', null, t('These files in {0} are new or have changed.', header ?? ''), ' ',
        t('MCP servers run outside the sandbox, and hooks inside it.')),
      markdown(setup)),
    h('footer', null,
      button({ label: t('Not now'), disabled, onclick: () => act('answer', { id }) }),
      button({ label: t('Trust'), kind: 'primary', disabled, onclick: () => act('answer', { id, answers }) })))
}

/** @param {CardProps} props */
function planReview({ session, ask: { id, questions = [] }, disabled }) {
  const { id: questionID, options = [], markdown: plan } = questions[0]
  const feedback = cardDrafts(session)[id]?.texts[0] ?? ''
  /** @param {{option: number, custom?: string, note?: string}} choice */
  function reply({ option, custom, note }) {
    const answers = [{ id: questionID, selected: options[option] ? [options[option].label] : [], custom }]
    submitCard({ session, id, request: () => call('answer', { id, answers, note }) })
  }
  return form({ class: 'ask plan', onsubmit: () => reply({ option: 1, custom: feedback }) },
    h('h3', { role: 'alert' }, icon('list'), t('Go ahead with this plan?')),
    h('div', { class: 'content' }, memo({ key: 'plan', deps: [], view: () => markdown(plan) })),
    h('footer', null,
      h('input', {
        name: 'feedback', class: 'grow', value: feedback, autocomplete: 'off',
        placeholder: t('What should change?'), 'aria-label': t('What should change?'),
        oninput: event => setCardDraft(session, id, { texts: [event.currentTarget.value] }),
      }),
      h('button', { disabled }, t('Keep planning')),
      button({
        label: feedback.trim() ? t('Approve with this note') : t('Approve'), kind: 'primary', disabled,
        onclick: () => reply({ option: 0, note: feedback }),
      })))
}

/** @param {CardProps} props */
function questionsCard({ session, ask: { id, questions = [] }, disabled }) {
  const { texts = [], choices = [] } = cardDrafts(session)[id] ?? {}
  const answers = questions.map((question, i) => ({ id: question.id, selected: choices[i] ?? [], custom: texts[i] }))

  /** @param {{currentTarget: HTMLFormElement}} event */
  function oninput({ currentTarget }) {
    const data = new FormData(currentTarget)
    setCardDraft(session, id, {
      texts: questions.map((_, i) => String(data.get(`own${i}`))),
      choices: questions.map((_, i) => data.getAll(`choice${i}`).map(String)),
    })
  }
  /** Among several questions, Enter goes to the next, and then to the button. @param {KeyboardEvent} event */
  function onkeydown(event) {
    const field = event.target
    if (event.key !== 'Enter' || isComposing(event) || !(field instanceof HTMLInputElement)) return
    if (questions.length === 1) return
    event.preventDefault()
    const next = field.closest('fieldset')?.nextElementSibling?.querySelector('input') ??
      field.form?.querySelector('button.primary')
    if (next instanceof HTMLElement) next.focus()
  }
  const onsubmit = () => submitCard({ session, id, request: () => call('answer', { id, answers }) })

  return form({ class: 'ask questions', oninput, onkeydown, onsubmit },
    h('h3', { role: 'alert' }, icon('info'), t('The agent is asking')),
    h('div', { class: 'content' },
      questions.map((question, at) => questionFields({ question, at, answer: answers[at] }))),
    h('footer', null,
      button({ label: t('Dismiss'), disabled, onclick: () => act('answer', { id }) }),
      h('button', { class: 'primary', disabled }, t('Answer'))))
}

/** @param {{question: Question, at: number, answer: Answer}} props */
const questionFields = ({ question, at, answer }) => h('fieldset', null,
  h('legend', null, question.header && h('span', { class: 'muted' }, question.header, ' · '), question.question),
  question.markdown && markdown(question.markdown),
  question.options?.map(({ label, description }) => h('label', { class: 'option' },
    h('input', {
      type: question.multiSelect ? 'checkbox' : 'radio', name: `choice${at}`, value: label,
      checked: answer.selected.includes(label),
    }),
    h('span', null, label, ' ', h('span', { class: 'muted' }, description)))),
  h('input', {
    name: `own${at}`, value: answer.custom ?? '', autocomplete: 'off',
    placeholder: t('Your own answer'), 'aria-label': t('Your own answer'),
  }))
