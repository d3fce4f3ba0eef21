// The messages that wait for the agent, and the editing of one.
import { h } from './vendor/preact.js'
import { act, call } from './api.js'
import { cardDrafts, setCardDraft, submitCard } from './drafts.js'
import { t } from './i18n.js'
import { isComposing } from './keys.js'
import { badge, button, iconButton } from './ui.js'

/** @param {{session: string, status: Status}} props */
export function queueRows({ session, status: { queue, running } }) {
  const drafts = cardDrafts(session)
  return queue.map(message => {
    const edited = drafts[message.id]?.texts[0]
    if (edited === undefined) return queuedRow({ session, message, running })
    return editor({ session, id: message.id, text: edited })
  })
}

/** @param {{session: string, message: Status['queue'][number], running: boolean}} props */
function queuedRow({ session, message: { id, text, steer }, running }) {
  async function edit() {
    const whole = await act('queued', { session, id })
    if (!whole) return
    setCardDraft(session, id, { texts: [whole.text] })
    queueMicrotask(() => document.getElementById(`edit-${id}`)?.focus())
  }
  const hurry = () => act('unqueue', { session, id, steer: true })
  return h('div', { key: id, class: 'strip line queued' },
    badge({ text: steer ? t('Next step') : t('Queued') }),
    h('span', { class: 'clip grow' }, text),
    (!steer || !running) && button({ label: running ? t('Steer') : t('Send now'), kind: 'plain', onclick: hurry }),
    iconButton({ icon: 'pencil', label: t('Edit'), onclick: edit }),
    iconButton({ icon: 'close', label: t('Remove'), onclick: () => act('unqueue', { session, id }) }))
}

/** @param {{session: string, id: string, text: string}} props */
function editor({ session, id, text }) {
  function close() {
    setCardDraft(session, id, undefined)
    document.getElementById('message')?.focus()
  }
  async function save() {
    if (await submitCard({ session, id, request: () => call('requeue', { session, id, text }) })) close()
  }
  /** @param {KeyboardEvent} event */
  function onkeydown(event) {
    if (isComposing(event)) return
    if (event.key === 'Escape') close()
    else if (event.key === 'Enter' && !event.shiftKey && event.target instanceof HTMLTextAreaElement) save()
    else return
    event.preventDefault()
  }
  return h('div', { key: `edit-${id}`, class: 'strip line queued editing', onkeydown },
    h('textarea', {
      id: `edit-${id}`, class: 'grow', value: text, 'aria-label': t('Queued'),
      oninput: event => setCardDraft(session, id, { texts: [event.currentTarget.value] }),
    }),
    button({ label: t('Cancel'), kind: 'plain', onclick: close }),
    button({ label: t('Save'), kind: 'primary', onclick: save }))
}
