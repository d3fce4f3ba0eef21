// Whether a message has arrived, when the answer to sending it has not.
import { draftOf, setDraft } from './drafts.js'
import { t } from './i18n.js'
import { setAttached } from './images.js'
import { keep, kept } from './kept.js'
import { changes, state, toast } from './state.js'

/** Only the open session can tell. @param {{session: string, input: Input}} message */
export function hasArrived({ session, input }) {
  if (state.session?.id !== session) return false
  const { items, status } = state.session
  return items.some(item => item.id === input.id) || status.queue.some(queued => queued.id === input.id)
}

/** @param {string} session @returns {Input | undefined} */
const recalled = session => kept(`recalled:${session}`, undefined)

/** Notes a message that goes back to the box, since it may have arrived. @param {{session: string, input: Input}} message */
export const recall = ({ session, input }) => keep(`recalled:${session}`, input)

/** @param {string} session */
export const forgetRecalled = session => keep(`recalled:${session}`, '')

/** A recalled message that is sent unchanged keeps its id. @param {string} session @param {Input} input */
export function reusedID(session, { text, images }) {
  const before = recalled(session)
  return before?.text === text && String(before.images) === String(images) ? before.id : undefined
}

changes.addEventListener('draw', () => {
  const session = state.session?.id ?? '', input = recalled(session)
  if (!input || !hasArrived({ session, input })) return
  forgetRecalled(session)
  toast(t('The message that you took back had already arrived.'))
  if (draftOf(session) !== input.text) return
  setDraft(session, '')
  setAttached(session, [])
})
