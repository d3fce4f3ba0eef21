// Messages on their way to the server. Each has an id, so sending one again can never deliver it twice.
import { h } from './vendor/preact.js'
import { call, Refused, report } from './api.js'
import { forgetRecalled, hasArrived, recall, reusedID } from './arrival.js'
import { draftOf, giveBack, setDraft } from './drafts.js'
import { t } from './i18n.js'
import { addAttached, attachedTo, setAttached } from './images.js'
import { keep, kept } from './kept.js'
import { fresh } from './pickers.js'
import { changes, go, redraw, route, sessionPath, state } from './state.js'
import { badge, button, iconButton } from './ui.js'

/**
 * @typedef {object} Outgoing
 * @property {Input & {id: string}} input
 * @property {string} session
 * @property {typeof fresh} [create] how to begin the session, until that has been done
 * @property {number} time when the person sent it
 * @property {boolean} [stalled] whether a try has had no answer
 */

/** After this long, a message may no longer be wanted, and waits to be sent by hand. */
const patienceMs = 120_000
const retryMs = 1000

/** The ids of the messages that this tab is sending. @type {Set<string>} */
const sending = new Set()
/** The last text that was refused because it names no command. */
let notACommand = ''

/** @returns {Outgoing[]} */
const outbox = () => kept('outbox', [])

/** @param {(entry: Outgoing) => boolean} which @param {Partial<Outgoing>} change */
function update(which, change) {
  keep('outbox', outbox().map(entry => (which(entry) ? { ...entry, ...change } : entry)))
  redraw()
}

/** @param {Outgoing} entry @returns {(other: Outgoing) => boolean} */
const same = entry => other => other.input.id === entry.input.id

/** Returns the entry as it is now, unless another tab has removed it. @param {Outgoing} entry */
function remove(entry) {
  const current = outbox().find(same(entry))
  keep('outbox', outbox().filter(other => !same(entry)(other)))
  redraw()
  return current
}

/** @param {Outgoing} entry */
function takeBack(entry) {
  const current = remove(entry)
  if (!current) return
  giveBack(pageOf(current), current.input.text)
  addAttached(pageOf(current), current.input.images)
}

/** @param {Outgoing} entry */
function edit(entry) {
  if (!entry.create) recall(entry)
  takeBack(entry)
}

/** @param {Outgoing} entry */
const pageOf = entry => (entry.create ? '' : entry.session)
/** @param {Outgoing} entry */
const isHeld = entry => Date.now() - entry.time > patienceMs && !sending.has(entry.input.id)
/** The answer to a command comes only when that has ended. @param {Outgoing} entry */
const mayTakeLong = entry => !entry.create && entry.input.text.trimStart().startsWith('/')

/** The browser's own randomUUID is missing on a page that is neither local nor HTTPS. */
function newID() {
  const hex = [...crypto.getRandomValues(new Uint8Array(16))].map(byte => byte.toString(16).padStart(2, '0')).join('')
  return hex.replace(/(.{8})(.{4})(.{4})(.{4})/, '$1-$2-$3-$4-')
}

/** @param {string} session empty for a new one @param {Input} input */
export function post(session, input) {
  const beginning = outbox().find(entry => entry.create && !isHeld(entry))
  const target = session
    ? { session }
    : { session: beginning?.session ?? `session-${newID()}`, create: beginning?.create ?? fresh }
  const id = reusedID(session, input) ?? newID()
  forgetRecalled(session)
  keep('outbox', [...outbox(), { ...target, input: { ...input, id }, time: Date.now() }])
  redraw()
}

/** @param {string} session @param {typeof fresh} choices */
async function begin(session, choices) {
  await call('create', { ...choices, session })
  update(entry => entry.session === session, { create: undefined })
  delete fresh.preset // A wide permission is for the one session that it was chosen for.
  if (route().page !== '' || document.hidden) return
  giveBack(session, draftOf('')) // The person may have gone on typing.
  setDraft('', '')
  addAttached(session, attachedTo(''))
  setAttached('', [])
  go(sessionPath(session))
}

/** @param {Outgoing} entry */
async function deliver(entry) {
  const { session, create, input } = entry
  sending.add(input.id)
  try {
    if (create) await begin(session, create)
    await call('send', { session, ...input })
    remove(entry)
  } catch (error) {
    if (error instanceof Refused) {
      if (error.code === 'UNKNOWN_COMMAND') notACommand = input.text
      report(error)
      takeBack(entry)
    } else {
      update(same(entry), { stalled: true })
      await new Promise(done => setTimeout(done, retryMs))
    }
  }
  sending.delete(input.id)
  redraw()
}

// The messages of a session go one at a time, so that they arrive in order.
changes.addEventListener('draw', () => {
  if (state.connection !== 'open') return
  const busy = new Set()
  for (const entry of outbox()) {
    const arrived = hasArrived(entry)
    if (arrived && !sending.has(entry.input.id)) remove(entry) // A command that is under way may yet be refused.
    if (arrived || isHeld(entry) || busy.has(entry.session)) continue
    if (!sending.has(entry.input.id)) deliver(entry)
    if (entry.stalled || !mayTakeLong(entry)) busy.add(entry.session)
  }
})

/** @param {string} session */
export function forgetOutgoing(session) {
  keep('outbox', outbox().filter(entry => entry.session !== session))
  forgetRecalled(session)
}

/** Whether text was refused as a command, and might be meant as a message. @param {string} text */
export const wasRefusedAsCommand = text => text !== '' && text === notACommand

/** Shows the messages that have not gone at once. @param {{session: string}} props */
export function outboxRows({ session }) {
  /** @param {Outgoing} entry */
  const isLate = entry => entry.stalled || isHeld(entry) || state.connection !== 'open' ||
    !mayTakeLong(entry) && Date.now() - entry.time > retryMs
  return outbox().filter(entry => pageOf(entry) === session && isLate(entry) && !hasArrived(entry)).map(entry =>
    h('div', { key: entry.input.id, class: 'strip line outgoing', role: 'status' },
      badge({ text: isHeld(entry) ? t('Not sent') : t('Sending…'), tone: 'warn' }),
      h('span', { class: 'clip grow' }, entry.input.text.slice(0, 300)),
      isHeld(entry) &&
        button({ label: t('Send now'), kind: 'plain', onclick: () => update(same(entry), { time: Date.now() }) }),
      iconButton({ icon: 'pencil', label: t('Edit'), onclick: () => edit(entry) })))
}
