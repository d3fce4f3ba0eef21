// Calls to the server, and the socket on which it says what has changed.
import { said } from './i18n.js'
import { changes, redraw, route, set, state, toast } from './state.js'

const granted = document.querySelector('meta[name=dsh-key]')?.getAttribute('content')
if (granted) localStorage.setItem('key', granted)
if (location.search) history.replaceState(null, '', location.pathname)
const key = () => localStorage.getItem('key') || 'none'

class SignedOut extends Error {}

/** @param {string} path @param {BodyInit} body */
async function post(path, body) {
  const response = await fetch(`/api/${path}`, { method: 'POST', headers: { 'X-Dsh-Key': key() }, body })
  if (response.status === 401) throw new SignedOut(await response.text())
  if (response.ok) return response.json()
  throw new Error(response.status === 400 ? said(await response.json()) : await response.text())
}

/** @type {<M extends keyof Methods>(method: M, request: Methods[M][0]) => Promise<Methods[M][1]>} */
export const call = (method, request) => post(method, JSON.stringify(request))

/** @type {(file: File) => Promise<{id: string}>} */
export const install = file => post(`install?name=${encodeURIComponent(file.name)}`, file)

/** @param {unknown} error */
export const messageOf = error => (error instanceof Error ? error.message : String(error))

/** @param {unknown} error @returns {undefined} */
export const report = error => void toast(messageOf(error), true)

/**
 * A call whose failure is shown to the person.
 * @type {<M extends keyof Methods>(method: M, request: Methods[M][0]) => Promise<Methods[M][1] | undefined>}
 */
export const act = (method, request) => call(method, request).catch(report)

/** The server speaks every two seconds, so a longer silence is a dead connection. */
const silenceMs = 6000
const wanted = { session: '', visit: 0, from: -1, trajectory: false, plugins: false }
/** @type {WebSocket | undefined} */
let socket

function tell() {
  if (socket?.readyState === WebSocket.OPEN) socket.send(JSON.stringify(wanted))
}

/** Asks for the open session's items from an index on. @param {number} from */
export function showFrom(from) {
  if (from === wanted.from) return
  wanted.from = from
  tell()
}

changes.addEventListener('route', () => {
  const { page, session, tab } = route()
  if (session !== wanted.session) {
    Object.assign(wanted, { session, visit: wanted.visit + 1, from: -1 })
    state.session = undefined
  }
  Object.assign(wanted, { trajectory: tab === 'trajectory', plugins: page === 'plugins' })
  set({ menu: false, dialog: undefined, toasts: state.toasts.filter(note => !note.failed) })
  tell()
})

export function connect() {
  const opened = socket = new WebSocket(`${location.origin.replace('http', 'ws')}/api/socket`, ['dsh', key()])
  let watchdog = setTimeout(lose, silenceMs)
  async function lose() {
    clearTimeout(watchdog)
    opened.onclose = opened.onmessage = null
    opened.close()
    if (state.connection !== 'signed-out') set({ connection: 'lost' })
    const refused = await Promise.race([call('ping', {}).catch(error => error), new Promise(done => setTimeout(done, 1000))])
    set({ connection: refused instanceof SignedOut ? 'signed-out' : 'lost' })
    setTimeout(connect, 500)
  }
  opened.onopen = tell
  opened.onclose = lose
  opened.onmessage = message => {
    clearTimeout(watchdog)
    watchdog = setTimeout(lose, silenceMs)
    receive(JSON.parse(message.data))
  }
}

/** @param {Frame} frame */
function receive({ overview, plugins, session }) {
  if (overview && state.overview) {
    const seen = state.overview.reloads.at(-1)?.time ?? 0
    for (const { time, changes, error } of overview.reloads) if (time > seen) toast(error ?? changes.join(', '), !!error)
  }
  Object.assign(state, { connection: 'open' }, overview && { overview }, plugins && { plugins })
  if (session?.visit === wanted.visit) apply(session)
  redraw()
}

/** Everything is put at its index, so a reconnection neither misses nor repeats. @param {Update} update */
function apply(update) {
  if (update.reset && update.status) {
    state.session = { id: wanted.session, from: 0, events: 0, items: [], spans: [], runs: [], draft: {}, status: update.status }
  }
  const session = state.session
  if (!session) return
  if (wanted.from < 0) wanted.from = update.from
  Object.assign(session, { from: update.from, events: update.events, draft: update.draft ?? session.draft, status: update.status ?? session.status })
  for (const item of update.items ?? []) session.items[item.at] = item
  if (update.spans?.length) session.spans = session.spans.slice()
  for (const { at, value } of update.spans ?? []) session.spans[at] = value
  for (const { changed, ...head } of update.runs ?? []) {
    const entries = session.runs[head.at]?.entries ?? []
    for (const { at, value } of changed) entries[at] = value
    session.runs[head.at] = { ...head, entries }
  }
}
