// The conversation, and how it scrolls.
import { h } from './vendor/preact.js'
import { showFrom } from './api.js'
import { t } from './i18n.js'
import { draftView, itemView, workingLine } from './items.js'
import { addressedPlace, highlight, itemAt } from './place.js'
import { runCard } from './runs.js'
import { changes, redraw, state } from './state.js'
import { button, memo } from './ui.js'

const pageItems = 80
/** How the list is scrolled: to its end, or to some distance from that. */
const scroll = { following: true, fromEnd: 0, from: 0, top: 0 }

/** Whether the list has yet to go to the place that the address names. */
let seeking = !!addressedPlace()

changes.addEventListener('route', () => {
  scroll.following = true
  seeking = !!addressedPlace()
})

/** @param {HTMLElement} list @param {Element} found */
function showPlace(list, found) {
  const { top } = highlight(found, addressedPlace()?.words ?? '') ?? found.getBoundingClientRect()
  scroll.following = false
  list.scrollTop += top - list.getBoundingClientRect().top - list.clientHeight / 3
  if (found instanceof HTMLDetailsElement && !found.open) {
    found.querySelector('summary')?.click()
    setTimeout(() => found.open && showPlace(list, found)) // The match may be inside.
  }
  redraw()
}

export const isFollowing = () => scroll.following

export function followEnd() {
  scroll.following = true
  redraw()
}

/** Keeps the end in view or, when a page has been added above, what was being read. */
export function afterDraw() {
  const list = document.getElementById('history'), session = state.session
  if (!list || !session) return
  const found = seeking && document.getElementById('place')?.nextElementSibling
  seeking = false
  if (found) {
    showPlace(list, found)
  } else if (scroll.following) {
    list.scrollTop = list.scrollHeight
    if (session.items.length - session.from > 5 * pageItems) showFrom(session.items.length - 2 * pageItems)
  } else if (session.from !== scroll.from) {
    list.scrollTop = list.scrollHeight - scroll.fromEnd
  }
  Object.assign(scroll, { from: session.from, top: list.scrollTop, fromEnd: list.scrollHeight - list.scrollTop })
}

/** @param {{session: Session}} props */
export function history({ session }) {
  const earlier = () => showFrom(Math.max(0, session.from - pageItems))
  /** @param {{currentTarget: HTMLElement}} event */
  function onscroll({ currentTarget: list }) {
    const fromEnd = list.scrollHeight - list.scrollTop
    const following = fromEnd - list.clientHeight < 8 || scroll.following && list.scrollTop >= scroll.top
    if (following !== scroll.following) redraw()
    Object.assign(scroll, { following, fromEnd, top: list.scrollTop })
    if (list.scrollTop < 600 && !following) earlier()
  }
  /** What a person unfolds must stay where it is. @param {MouseEvent} event */
  function onclick({ target }) {
    if (target instanceof Element && target.closest('summary') && !target.closest('button')) scroll.following = false
  }
  const runs = Map.groupBy(session.runs.filter(Boolean), run => run.item)
  const place = addressedPlace()
  const match = place && !place.run ? itemAt(session, place) : undefined
  /** What follows it is the place. @param {boolean} here */
  const mark = here => (here ? [h('span', { id: 'place', key: 'place' })] : [])
  const placedRun = session.runs.findLast(run => run && run.id === place?.run)
  /** @param {number} at */
  const cards = at => runs.get(at)?.flatMap(run => [...mark(run === placedRun), runCard(session.id, run)]) ?? []
  const { header, running, owed } = session.status, child = header.origin === 'subagent'
  const region = { id: 'history', key: session.id, tabindex: 0, role: 'region', 'aria-label': t('Chat') }
  return h('div', { ...region, onscroll, onclick },
    h('div', { class: 'column' },
      session.from > 0 ? button({ label: t('Show earlier'), onclick: earlier, kind: 'plain earlier' }) : cards(-1),
      session.items.slice(session.from).filter(item => !item.undoneAt).flatMap(item => [
        ...mark(item === match),
        memo({ key: item.at, deps: [item], view: () => itemView(session.id, item, child) }),
        ...cards(item.at),
      ]),
      memo({ key: 'draft', deps: [session.draft], view: () => draftView(session.draft) }),
      (running || owed) && !session.status.asks.length && workingLine(session)))
}
