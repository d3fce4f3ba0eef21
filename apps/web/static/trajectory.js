// Input, model and tool lanes over time, above the session's steps or its events.
import { h } from './vendor/preact.js'
import { act } from './api.js'
import { clock, duration, joined } from './format.js'
import { t, word } from './i18n.js'
import { code } from './markdown.js'
import { showRequest } from './request.js'
import { redraw } from './state.js'
import { stepList } from './steps.js'
import { icon, memo, openDialog, rows } from './ui.js'

const lanes = /** @type {const} */ (['input', 'model', 'tool'])
const pageEvents = 200
let zoom = 0
let showsEvents = false

/** The events that match the search, fetched a page at a time as they come into view. */
let list = { session: '', text: '', events: -1, total: 0, loading: false, rows: /** @type {EventRow[]} */ ([]) }

/** @param {number} start */
async function load(start) {
  const into = list
  if (into.loading) return
  into.loading = true
  const page = await act('events', { session: into.session, text: into.text, start })
  Object.assign(into, page ? { total: page.total } : { events: -1 })
  page?.rows.forEach((row, i) => { into.rows[start + i] = row })
  redraw()
  await new Promise(done => setTimeout(done, page ? 100 : 3000)) // a busy session must not keep the server searching
  into.loading = false
  redraw()
}

/** @param {string} session @param {string} text */
function search(session, text) {
  list = { session, text, events: -1, total: 0, loading: false, rows: [] }
  redraw()
}

/** @param {string} session @param {number} seq */
async function showEvent(session, seq) {
  const event = await act('event', { session, seq })
  if (event) openDialog({ title: t('Event {0}', seq), body: () => code(event.text, 'json') })
}

/** @param {Session} session */
function eventList({ id, events }) {
  if (list.events !== events && !list.loading) {
    list.events = events
    load(list.total)
  }
  /** @param {number} i */
  function eventLine(i) {
    const row = list.rows[i]
    if (!row) return void load(Math.max(0, i - pageEvents / 2))
    return h('button', { class: 'event', onclick: () => showEvent(id, row.seq) },
      h('span', null, row.seq), h('span', { class: 'wide' }, clock(row.time)),
      h('code', { class: 'clip' }, row.type), h('span', { class: 'clip' }, row.summary))
  }
  return rows({ key: list.text, count: list.total, row: eventLine, label: t('Events: {0}', list.total) })
}

/** @param {string} session */
const eventSearch = session => [
  h('label', { class: 'search grow' }, icon('search'), h('input', {
    type: 'search', value: list.text, placeholder: t('Search the events'), 'aria-label': t('Search the events'),
    oninput: event => search(session, event.currentTarget.value),
  })),
  h('span', { class: 'muted wide' }, t('Events: {0}', list.total)),
]

/** @param {{label: string, events: boolean}} props */
const listTab = ({ label, events }) => h('button', {
  'aria-pressed': events === showsEvents,
  onclick() {
    showsEvents = events
    redraw()
  },
}, label)

const zoomSlider = () => h('input', {
  type: 'range', min: 0, max: 8, value: zoom, 'aria-label': t('Zoom'), title: t('Zoom'),
  oninput(event) {
    zoom = +event.currentTarget.value
    redraw()
  },
})

/** @param {Session} session */
export function trajectory(session) {
  const { id, spans } = session
  if (list.session !== id) search(id, '')
  return h('div', { class: 'trajectory' },
    memo({ key: 'lanes', deps: [spans, zoom, spans.at(-1)?.end ?? Date.now()], view: () => chart(id, spans) }),
    h('div', { class: 'line toolbar' },
      h('div', { class: 'tabs' },
        listTab({ label: t('Steps'), events: false }), listTab({ label: t('Events'), events: true })),
      showsEvents ? eventSearch(id) : h('span', { class: 'grow' }),
      zoomSlider()),
    showsEvents ? eventList(session) : stepList({ session: id, spans }))
}

/** Lays the spans out with the idle time between turns left out. @param {string} session @param {Span[]} spans */
function chart(session, spans) {
  const now = Date.now()
  let idle = spans[0]?.start ?? 0, busyUntil = idle
  const placed = spans.map(span => {
    const end = span.end ?? now
    idle += Math.max(0, span.start - busyUntil)
    busyUntil = Math.max(busyUntil, end)
    return { span, x: span.start - idle, width: end - span.start }
  })
  const total = Math.max(1, busyUntil - idle)
  /** @param {number} ms */
  const share = ms => `${(100 * ms / total).toFixed(4)}%`
  /** @param {typeof placed[0]} place */
  const bar = ({ span: { lane, label, turn, step, seq, start, first, failed }, x, width }) => h('button', {
    class: failed ? 'span failed' : 'span', tabindex: lane === 'model' && spans.length < 200 ? 0 : -1,
    style: `left:${share(x)};width:${share(width)};--waiting:${first ? 100 * (first - start) / (width || 1) : 0}%`,
    title: joined(label, t('Turn {0}, step {1}', turn, step), lane !== 'input' && duration(width), first && t('first token {0}', duration(first - start))),
    onclick: () => lane === 'model' ? showRequest(session, turn, step) : showEvent(session, seq),
  }, width / total * 2 ** zoom > 0.04 && h('span', null, lane === 'model' ? `${turn}.${step}` : label))
  const ticks = 5 * 2 ** Math.min(zoom, 6)
  return h('div', { class: 'lanes' },
    h('div', { class: 'names' }, h('span'), lanes.map(lane => h('span', null, word(lane)))),
    h('div', { class: 'scroller' }, h('div', { style: `width:${100 * 2 ** zoom}%` },
      h('div', { class: 'axis' }, Array.from({ length: ticks }, (_, i) => h('span', null, duration(total * i / ticks)))),
      lanes.map(lane => h('div', { class: `lane ${lane}` }, placed.filter(({ span }) => span.lane === lane).map(bar))))))
}
