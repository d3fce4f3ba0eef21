// Calls to the server, and the socket on which it says what has changed.
import { reloadNote, said, t } from './i18n.js'
import { addressedPlace } from './place.js'
import { changes, redraw, route, set, state, toast } from './state.js'

const granted = document.querySelector('meta[name=dsh-key]')?.getAttribute('content')
if (granted) localStorage.setItem('key', granted)
if (location.search) history.replaceState(null, '', location.pathname)
const key = () => localStorage.getItem('key') || 'none'

class SignedOut extends Error {}

/** The server has answered, and said no. After any other error, the call may have taken effect. */
export class Refused extends Error {
  /** @param {Message} message */
  constructor(message) {
    super(said(message))
    this.code = message.code
  }
}

/** @returns {never} */
function unreachable() {
  throw new Error(t('dsh did not answer. Is it still running?'))
}

/** @param {string} path @param {BodyInit} body */
async function post(path, body) {
  const response = await fetch(`/api/${path}`, { method: 'POST', headers: { 'X-Dsh-Key': key() }, body })
    .catch(unreachable)
  if (response.status === 401) {
    throw new SignedOut(t('Signed out, because dsh has restarted. Open the link that it printed.'))
  }
  if (response.ok) return response.json().catch(unreachable)
  throw response.status === 400 ? new Refused(await response.json()) : new Error(await response.text())
}

/** @type {<M extends keyof Methods>(method: M, request: Methods[M][0]) => Promise<Methods[M][1]>} */
export const call = (method, request) => post(method, JSON.stringify(request))

/** @type {(file: File, grants?: string[]) => Promise<{id?: string, offer?: Offer}>} */
export const install = (file, grants) =>
  post(`install?${new URLSearchParams({ name: file.name, ...grants && { grants: JSON.stringify(grants) } })}`, file)

/** @type {(image: File) => Promise<{sha256: string}>} */
export const upload = image => post(`upload?name=${encodeURIComponent(image.name)}`, image)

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
const wanted = {
  session: '', visit: 0, from: -1, seq: 0, trajectory: false, plugins: false, row: '',
  panel: sessionStorage.getItem('panel') ?? '',
}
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

export const openPanel = () => wanted.panel

/** Opens a plugin's panel in this tab, or with '' closes it. @param {string} id */
export function showPanel(id) {
  wanted.panel = id
  sessionStorage.setItem('panel', id)
  set({ menu: false })
  tell()
}

changes.addEventListener('route', () => {
  const { page, id, session, tab } = route()
  const place = addressedPlace()
  if (session !== wanted.session || place) {
    Object.assign(wanted, { session, visit: wanted.visit + 1, from: -1, seq: place?.seq ?? 0 })
    state.session = undefined
  }
  Object.assign(wanted, { trajectory: tab === 'trajectory', plugins: page === 'plugins', row: page === 'plugins' ? id : '' })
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
function receive({ overview, plugins, session, slots }) {
  if (overview && state.overview) {
    const seen = state.overview.reloads.at(-1)?.time ?? 0
    for (const { time, changes, error } of overview.reloads) if (time > seen) toast(reloadNote({ changes, error }), !!error)
  }
  Object.assign(state, { connection: 'open' }, overview && { overview }, plugins && { plugins }, slots && { slots })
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
