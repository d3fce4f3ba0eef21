// Approvals, questions and plan reviews. None takes the focus, so that a key meant
// for the message box can never answer one.
import { h } from './vendor/preact.js'
import { act } from './api.js'
import { parseObject } from './format.js'
import { t } from './i18n.js'
import { argumentList, markdown, revealed } from './markdown.js'
import { button, form, icon, memo } from './ui.js'

/** @param {Ask[]} open */
export const asks = open => open.map(({ id, approval, arguments: input = '{}', questions = [] }) => memo({ key: id, deps: [], view: () =>
  approval ? approvalCard(id, approval, input) : questions[0].intent === 'plan-review' ? planReview(id, questions[0]) : questionsCard(id, questions) }))

/** @param {string} id @param {NonNullable<Ask['approval']>} request @param {string} input */
const approvalCard = (id, { toolName, reason }, input) => h('section', { class: 'ask approval', role: 'alert' },
  h('h3', null, icon('shield'), t('Allow {0} to run?', toolName)),
  h('div', { class: 'content' }, reason && h('p', null, revealed(reason)), argumentList(parseObject(input) ?? { input })),
  h('footer', null, button({ label: t('Reject'), onclick: () => act('answer', { id }) }), button({ label: t('Allow once'), onclick: () => act('answer', { id, allow: true }), kind: 'primary' })))

/** @param {string} id @param {Question} question */
function planReview(id, { id: questionID, options = [], markdown: plan }) {
  /** @param {string | undefined} label */
  const reply = (label, custom = '') => act('answer', { id, answers: [{ id: questionID, selected: label ? [label] : [], custom }] })
  return form({ class: 'ask plan', onsubmit: value => reply(options[1]?.label, value('feedback')) },
    h('h3', { role: 'alert' }, icon('list'), t('Go ahead with this plan?')),
    h('div', { class: 'content' }, markdown(plan)),
    h('footer', null,
      h('input', { name: 'feedback', class: 'grow', placeholder: t('What should change?'), 'aria-label': t('What should change?') }),
      h('button', null, t('Keep planning')),
      button({ label: t('Approve'), onclick: () => reply(options[0].label), kind: 'primary' })))
}

/** @param {string} id @param {Question[]} questions */
const questionsCard = (id, questions) => form({ class: 'ask questions',
  onsubmit: (value, data) => act('answer', { id, answers: questions.map((q, i) => ({ id: q.id, selected: data.getAll(`choice${i}`).map(String), custom: value(`own${i}`) })) }) },
  h('h3', { role: 'alert' }, icon('info'), t('The agent is asking')),
  h('div', { class: 'content' }, questions.map((q, i) => h('fieldset', null,
    h('legend', null, q.header && h('span', { class: 'muted' }, q.header, ' · '), q.question),
    q.markdown && markdown(q.markdown),
    q.options?.map(({ label, description }) => h('label', { class: 'option' },
      h('input', { type: q.multiSelect ? 'checkbox' : 'radio', name: `choice${i}`, value: label }), h('span', null, label, ' ', h('span', { class: 'muted' }, description)))),
    h('input', { name: `own${i}`, placeholder: t('Your own answer'), 'aria-label': t('Your own answer') })))),
  h('footer', null, button({ label: t('Dismiss'), onclick: () => act('answer', { id }) }), h('button', { class: 'primary' }, t('Answer'))))
