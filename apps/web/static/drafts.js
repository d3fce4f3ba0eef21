// Text that has been typed and not sent. It stays until it is, whatever happens to the page.
import { report } from './api.js'
import { t } from './i18n.js'
import { keep, kept } from './kept.js'
import { looksSecret } from './secrets.js'
import { changes, redraw, state, toast } from './state.js'

/** What is in a session's message box. @param {string} session empty for a new one @returns {string} */
export const draftOf = session => kept(`draft:${session}`, '')

/** @param {string} session @param {string} text */
export function setDraft(session, text) {
  keep(`draft:${session}`, text)
  redraw()
}

/** Puts text in the message box, before what is there. @param {string} session @param {string} text */
export const giveBack = (session, text) => setDraft(session, [text, draftOf(session)].filter(Boolean).join('\n'))

/**
 * What is being typed into a card: the answers to an ask, or the new text of a queued message.
 * @typedef {{texts: string[], choices?: string[][], sent?: boolean}} CardDraft
 */

/** @param {string} session @returns {Record<string, CardDraft | undefined>} */
export const cardDrafts = session => kept(`cards:${session}`, {})

/** @param {string} session @param {string} id of the ask or the message @param {CardDraft} [draft] */
export function setCardDraft(session, id, draft) {
  keep(`cards:${session}`, { ...cardDrafts(session), [id]: draft })
  redraw()
}

/**
 * Makes the request that uses up a card's draft. If that fails, the draft stays.
 * @param {{session: string, id: string, request: () => Promise<unknown>}} submission
 */
export async function submitCard({ session, id, request }) {
  const draft = cardDrafts(session)[id]
  if (draft) setCardDraft(session, id, { ...draft, sent: true })
  try {
    await request()
    return true
  } catch (error) {
    report(error)
    setCardDraft(session, id, draft)
    return false
  }
}

/** What has been typed into a form, by field. @typedef {Record<string, string | undefined>} FormDraft */

/** The fields that may hold a secret. They last only as long as the page. @type {Map<string, FormDraft>} */
const unstored = new Map()

/** @param {string} form @returns {FormDraft} */
export const formDraft = form => ({ ...kept(`form:${form}`, {}), ...unstored.get(form) })

/** @param {string} form @param {FormDraft} draft @param {(field: string) => boolean} [isSecret] */
export function setFormDraft(form, draft, isSecret) {
  const { secret = [], plain = [] } = Object.groupBy(Object.entries(draft),
    ([field, text = '']) => (isSecret?.(field) || looksSecret(text) ? 'secret' : 'plain'))
  unstored.set(form, Object.fromEntries(secret))
  keep(`form:${form}`, Object.fromEntries(plain))
  redraw()
}

/** @param {string} session */
export function forgetDrafts(session) {
  setFormDraft(`goal:${session}`, {})
  keep(`draft:${session}`, '')
  keep(`cards:${session}`, '')
  keep(`images:${session}`, '')
}

// What was typed into a card that has gone moves to the message box.
changes.addEventListener('draw', () => {
  if (!state.session || state.connection !== 'open') return
  const { id: session, status } = state.session
  for (const [id, draft] of Object.entries(cardDrafts(session))) {
    if ([...status.asks, ...status.queue].some(card => card.id === id)) continue
    setCardDraft(session, id, undefined)
    const text = draft?.texts.filter(Boolean).join('\n')
    if (!text || draft?.sent) continue
    giveBack(session, text)
    toast(t('What you had typed is now in the message box.'))
  }
})
